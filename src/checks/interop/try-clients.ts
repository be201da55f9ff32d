import { abilitiesOf } from "../../transport/all.ts";
import { reproduction } from "../advice/curl.ts";
import type { CheckContext } from "../harness/context.ts";
import type { Fix } from "../harness/judgement.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { lossyRedirect } from "../probes/redirect.ts";
import type { Breakage } from "./breakage.ts";
import { settleIn } from "./courtesies.ts";
import { tryHabits } from "./other-clients.ts";
import { neededVariables } from "./shell-variables.ts";
import { httpBreakages } from "./statuses.ts";
import { type Errand, type Stop, visit } from "./visit.ts";

/** Two in a row do not both meet the one bad instance of a rotation. */
const RETRIES = 2;

/** What came of visiting one variant, first as ourselves and then as other clients. */
export interface ClientsTried {
  breakages: Breakage[];
  /** How many habits of other clients were tried. */
  habits: number;
  /** Where it had to end. `isOurs` says that our own client has failed there every time. */
  stop?: (Stop & { isOurs: boolean }) | undefined;
  fix?: Fix;
}

export async function tryClients(
  context: CheckContext,
  variant: ProtocolVariant,
  limitMs: number,
): Promise<ClientsTried> {
  const { harness, tools } = context;
  const breakages: Breakage[] = [];
  const quick = [tools.echo, tools.quick].filter((use) => use !== undefined);
  // In a full check, others call the slow tool, and their messages are seen too.
  const slow = harness.plan.only && tools.slow ? [tools.slow] : [];
  const lists = Object.keys(variant.capabilities ?? {}).map((kind) => `${kind}/list`);
  const own = await visit(context, variant, {
    lists,
    uses: [...quick, ...slow],
    limitMs,
    onOpen: async (client) => void breakages.push(...(await settleIn(context, client))),
  });
  const show = (recording: Parameters<typeof reproduction>[2]) =>
    reproduction(harness, own.probe, recording);
  for (const [breakage, recording] of httpBreakages(own.probe.recordings, variant.protocol))
    breakages.push({ ...breakage, fix: [breakage.fix, show(recording)] });
  breakages.push(
    ...own.circular.map(circular),
    ...(await redirected(context, variant)),
    ...chokedOnDiscovery(context, variant),
  );
  if (own.stop) {
    const last = own.probe.recordings.findLast(({ request }) => request.method === "POST");
    return { breakages, habits: 0, stop: { ...own.stop, isOurs: true }, fix: show(last) };
  }

  const errand: Errand = {
    lists: lists.filter((method) => method === "tools/list"),
    uses: quick.filter((use) => own.unaided.includes(use)).slice(0, 1),
    limitMs,
  };
  const { tried, refused, unexplained } = await tryHabits(context, variant, errand);
  const isFirst = variant === context.variants[0];
  const needed = isFirst && !unexplained && (await neededVariables(context, variant, errand));
  return {
    breakages: [...breakages, ...refused, ...(needed ? [needed] : [])],
    habits: tried,
    stop: unexplained && { ...unexplained, isOurs: false },
  };
}

/** For when the server is left alone, so that what fails again is no other check's doing. */
export async function retried(
  context: CheckContext,
  variant: ProtocolVariant,
  first: ClientsTried,
): Promise<ClientsTried> {
  let trial = first;
  for (let tries = 0; trial.stop && tries < RETRIES; tries++) {
    const { step, isOurs } = trial.stop;
    trial = await tryClients(context, variant, context.harness.plan.timeoutMs);
    if (trial.stop) trial.stop.isOurs &&= isOurs && trial.stop.step === step;
    if (!trial.stop?.isOurs || trial.stop.failure.kind === "timeout") break;
  }
  return trial;
}

const circular = (method: string): Breakage => ({
  fault: "cursor",
  clients: ["vscode"],
  words: `${method} never ends: its \`nextCursor\` leads back to the same page.`,
  fix: "Leave `nextCursor` out of the last page. An empty one is a cursor like any other.",
});

async function redirected(context: CheckContext, variant: ProtocolVariant): Promise<Breakage[]> {
  const recording = abilitiesOf(variant.protocol).hasReplyStreams && (await lossyRedirect(context));
  if (!recording) return [];
  const { first } = context.detection;
  return [
    {
      fault: "redirect",
      clients: ["typescript-sdk", "python-sdk"],
      words: `A POST is redirected with HTTP ${recording.end?.failure?.status}, from ${context.harness.secrets.excerpt(first.notices.redirect?.example ?? "")}, and clients repeat it only after 307 or 308.`,
      fix: [
        "Give clients the final URL, or redirect with 308. nginx sends 301 for `/mcp` under `location /mcp/`.",
        reproduction(context.harness, first, recording),
      ],
    },
  ];
}

/** Our own client went on to `initialize`. One that is set to negotiate takes the status for an outage. */
function chokedOnDiscovery(
  { detection, harness }: CheckContext,
  { protocol }: ProtocolVariant,
): Breakage[] {
  const [opening] = detection.first.recordings;
  const { status = 0 } = opening ?? {};
  if (status < 500 || !abilitiesOf(protocol).hasReplyStreams) return [];
  return [
    {
      fault: "discovery-status",
      clients: [],
      words: `\`server/discover\` gets HTTP ${status}, which stops typescript-sdk 2.x when it is set to negotiate the revision.`,
      fix: [
        "Answer a method that you do not know with the error -32601, and a status below 500.",
        reproduction(harness, detection.first, opening),
      ],
    },
  ];
}
