import { counted, formatMs } from "../core/units.ts";
import type { Check, CheckContext } from "./harness/context.ts";
import {
  acrossVariants,
  couldNotProbe,
  gravest,
  type Judgement,
  notTested,
  pass,
  seeFinding,
  THROTTLED,
  UNREACHED,
} from "./harness/judgement.ts";
import type { ToolUse } from "./harness/plan.ts";
import type { ProtocolVariant } from "./harness/variants.ts";
import { type Coexistence, judgeBurst, judgeCoexistence } from "./judges/company.ts";
import { testSlowTool } from "./probes/blocking.ts";
import { callAtOnce } from "./probes/burst.ts";
import { gather } from "./probes/coexistence.ts";
import { ifRepeated } from "./probes/repeated.ts";
import { callTool } from "./probes/tool-call.ts";

/** Any server must bear this many. On stdio each is a process. */
const FEW_CLIENTS = { http: 8, stdio: 2 };
/** Past the usual limits on requests at once, of which Cloud Run's 80 is the highest. */
const MANY_CLIENTS = 90;
/** The many clients come after every check but these, since they may stall the server for a moment. */
const LATER: string[] = ["concurrency", "recovery", "interop"];

/** Clients that cannot coexist, or a tool that blocks, would give every other check a false fault. */
export async function prepare(context: CheckContext): Promise<void> {
  if ((await context.once(gatherFew)).fault)
    context.withoutCompany = seeFinding("concurrency", "The server cannot serve several clients.");
  else await context.once(testSlowTool).mayGoOn;
}

export const check: Check = async (context) => {
  const { variants } = context;
  if (variants.length === 0) return UNREACHED;
  const few = await context.once(gatherFew);
  if (few.fault) return few.fault;
  const { judgement: beside, callMs } = await context.once(testSlowTool).outcome;
  if (beside?.status === "fail") return beside;
  const together = await Promise.all(variants.map((variant) => bursts(context, variant, callMs)));

  await context.after((id) => !LATER.includes(id));
  const many = few.streaming && (await gather(context, few.streaming, MANY_CLIENTS));
  const clients = Math.max(few.clients, many?.clients ?? 0);
  const everywhere = [beside, many && judgeMany(context, many)];
  const faults = together.map((some) => [...everywhere, ...some]);
  return acrossVariants(variants, faults, allClear(clients, callMs));
};

function allClear(clients: number, callMs: number | undefined): Judgement {
  const coexist = `${counted(clients, "client")} can be connected at once`;
  if (callMs === undefined)
    return notTested(
      `${coexist}, but no slow tool was named that could hold them up.`,
      "Name a tool that takes a few seconds with --slow-tool.",
    );
  return pass(
    `${coexist}, calls overlap, and a ${formatMs(callMs)} call holds up no other request.`,
    {
      clients,
    },
  );
}

/** A cap this high may be meant. */
function judgeMany({ describe }: CheckContext, crowd: Coexistence): Judgement | undefined {
  const judged = judgeCoexistence(crowd, true, describe);
  return judged && crowd.fault !== "crowded-out" ? { ...judged, status: "warn" } : judged;
}

async function gatherFew(context: CheckContext) {
  const { isHttp, variants, describe } = context;
  const crowds = new Map<ProtocolVariant, Coexistence>();
  const faults = await Promise.all(
    (isHttp ? variants : variants.slice(0, 1)).map((variant) =>
      ifRepeated(async () => {
        const crowd = await gather(context, variant, FEW_CLIENTS[isHttp ? "http" : "stdio"]);
        crowds.set(variant, crowd);
        return judgeCoexistence(crowd, isHttp, describe);
      }),
    ),
  );
  return {
    fault: gravest(faults),
    clients: Math.min(...[...crowds.values()].map(({ clients }) => clients)),
    streaming: variants.find((variant) => crowds.get(variant)?.hasStreams),
  };
}

function bursts(context: CheckContext, variant: ProtocolVariant, slowMs: number | undefined) {
  const { echo, quick, slow } = context.tools;
  const burst = async (use: ToolUse, aloneMs: number) => {
    const { value, failure } = await callAtOnce(context, variant, use, aloneMs);
    if (failure !== undefined) return couldNotProbe(context, failure);
    const judged = judgeBurst(value, use.name, context.describe);
    return judged ?? (value.failures.length > 0 ? THROTTLED : undefined);
  };
  const aloneThenBurst = async (use: ToolUse) => {
    const { value: client, failure } = await context.connect(variant);
    if (failure !== undefined) return couldNotProbe(context, failure);
    const { call } = await callTool(context, client, use);
    await client.detector.close();
    if (call.failure !== undefined) return couldNotProbe(context, call.failure);
    return ifRepeated(() => burst(use, call.endMs - call.releasedMs));
  };
  return Promise.all([
    ...[echo, quick].map((use) => use && aloneThenBurst(use)),
    slow && slowMs !== undefined ? ifRepeated(() => burst(slow, slowMs)) : undefined,
  ]);
}
