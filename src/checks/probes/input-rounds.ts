import { range } from "../../core/numbers.ts";
import { inLanes } from "../../core/waiting.ts";
import type { Call } from "../../mcp/call.ts";
import { ping } from "../../mcp/listen.ts";
import { isModern } from "../../mcp/protocol.ts";
import type { CheckContext } from "../harness/context.ts";
import {
  couldNotProbe,
  fail,
  type Judgement,
  notTested,
  pass,
  wasTurnedAway,
} from "../harness/judgement.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { LEAST_CLIENTS as CALLS, LANES } from "./sample-size.ts";
import { callTool } from "./tool-call.ts";

/** Whether any instance accepts the `requestState` that another gave out. */
export async function inputRounds(
  context: CheckContext,
  variant: ProtocolVariant,
): Promise<Judgement | undefined> {
  const { quick, echo, slow } = context.tools;
  if (!isModern(variant.protocol) || context.isBuiltIn) return undefined;
  const { value: client } = await context.connect(variant, { freshConnections: true });
  for (const use of [quick, echo, slow]) {
    if (!client || !use || (await callTool(context, client, use)).call.rounds === 0) continue;
    const calls: Pick<Call, "rounds" | "failure">[] = [];
    await inLanes(LANES, range(CALLS), async (index) => {
      const made = callTool(context, client, use);
      if (index % 2 === 0) await ping(client);
      const { rounds, failure } = (await made).call;
      calls.push({ rounds, failure });
    });
    return judgeRounds(context, calls);
  }
  return undefined;
}

function judgeRounds(context: CheckContext, calls: Pick<Call, "rounds" | "failure">[]): Judgement {
  const asked = calls.filter(({ rounds }) => rounds > 0);
  const failures = asked.flatMap(({ failure }) => failure ?? []);
  const refused = failures.filter((one) => one.kind !== "stream-cut" && !wasTurnedAway(one));
  const accepted = asked.length - failures.length;
  const [example] = refused;
  if (example === undefined) {
    if (accepted > CALLS / 2)
      return pass(`${accepted} calls that needed input went on when it was given.`);
    const failure = calls.find((call) => call.failure)?.failure;
    return failure
      ? couldNotProbe(context, failure)
      : notTested("Too few calls needed input.", "Name a tool that always asks with --tool.");
  }
  const seen = `${refused.length} of ${asked.length} calls that needed input failed when it was given: ${context.describe(example)}.`;
  // A tool may fail, or ask for ever, simply because we decline what it asks.
  if (accepted === 0 && (example.kind === "tool-error" || example.kind === "protocol"))
    return notTested(seen, "Name a tool that succeeds when its question is declined.");
  return fail(
    seen,
    { pattern: "request-state" },
    "Sign or encrypt requestState with a key that all instances share, and keep nothing for it in memory.",
  );
}
