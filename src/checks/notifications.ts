import type { Failure } from "../core/failure.ts";
import { range } from "../core/numbers.ts";
import { counted, formatMs } from "../core/units.ts";
import { within } from "../core/waiting.ts";
import { listAll } from "../mcp/lists.ts";
import type { Check, CheckContext } from "./harness/context.ts";
import {
  acrossVariants,
  couldNotProbe,
  fail,
  type Judgement,
  notTested,
  pass,
} from "./harness/judgement.ts";
import type { ToolUse } from "./harness/plan.ts";
import type { ProtocolVariant } from "./harness/variants.ts";
import { openListener, wasRefused } from "./probes/listener.ts";
import { CLIENTS_PER_INSTANCE } from "./probes/sample-size.ts";
import { makeChange } from "./probes/tool-call.ts";

/** For a change to reach every instance's listeners. */
const WAIT_MS = 2500;
/** With two backends, all of this many listeners share one once in 500. */
const LEAST_LISTENERS = 10;
/** Between their handshakes, so that round robin spreads them. */
const SPACING_MS = 10;
/** Each costs every listener a request. */
const MAX_SUBSCRIPTIONS = 20;
const ALL_ENDED: Failure = {
  kind: "stream-cut",
  reason: "every listener's stream ended before the change",
};
const LATE: Failure = { kind: "timeout", reason: "the change was not made within --timeout" };

export const check: Check = async (context) => {
  const { variants, tools, harness } = context;
  if (tools.notify === undefined && variants.length > 0) {
    return notTested(
      "No tool that makes a change was named.",
      "Name one that changes a resource, or the list of tools, prompts or resources, with --notify-tool.",
    );
  }
  // One change at a time, or two could reach two instances and hide that they share nothing.
  const judgements: (Judgement | undefined)[] = [];
  const listeners = context.isHttp
    ? Math.max(LEAST_LISTENERS, CLIENTS_PER_INSTANCE * (harness.plan.expectInstances ?? 0))
    : 1;
  for (const variant of variants)
    judgements.push(tools.notify && (await reach(context, variant, tools.notify, listeners)));
  return acrossVariants(
    variants,
    judgements,
    notTested("The server offers no stream to listen on."),
  );
};

/** A resource's changes go only to its subscribers. Any URI among the tool's arguments comes first. */
async function resourcesToWatch(
  { capabilities, session }: ProtocolVariant,
  { args }: ToolUse,
): Promise<string[]> {
  if (capabilities?.resources === undefined) return [];
  const { value: listed = [] } = await listAll(session, "resources/list");
  const uris = [...Object.values(args), ...listed.map(({ uri }) => uri)].filter(
    (one): one is string => typeof one === "string" && URL.canParse(one),
  );
  return [...new Set(uris)].slice(0, MAX_SUBSCRIPTIONS);
}

async function reach(
  context: CheckContext,
  variant: ProtocolVariant,
  use: ToolUse,
  count: number,
): Promise<Judgement | undefined> {
  const { harness } = context;
  const uris = await resourcesToWatch(variant, use);
  const opened = await Promise.all(
    range(count).map((index) =>
      harness.until(SPACING_MS * index).then(() => openListener(context, variant, { uris })),
    ),
  );
  const refusal = opened.find(({ failure }) => failure)?.failure;
  if (refusal !== undefined) return couldNotProbe(context, refusal);
  const listeners = opened.flatMap(({ value }) => value ?? []);
  if (listeners[0] === undefined) return undefined;

  const deaf = () =>
    listeners.filter(({ changesHeard, stream }) => changesHeard === 0 && !stream?.end).length;
  // A stream that was slow to open misses the first change, so only missing the second counts.
  for (let changes = 0; changes === 0 || (changes === 1 && deaf() > 0); changes++) {
    for (const listener of listeners) listener.changesHeard = 0;
    const made = await within(harness.plan.timeoutMs, makeChange(context, listeners[0], use));
    const failure = made ? made.call.failure : LATE;
    if (failure !== undefined) return couldNotProbe(context, failure);
    await harness.until(WAIT_MS, () => deaf() === 0);
  }
  const missed = deaf();
  const reached = listeners.filter(({ changesHeard }) => changesHeard > 0).length;
  await Promise.all(listeners.map(({ detector }) => detector.close()));

  const evidence = { listeners: reached + missed, reached };
  if (listeners.every(wasRefused)) return undefined;
  if (reached + missed === 0) return couldNotProbe(context, ALL_ENDED);
  if (missed === 0)
    return pass(
      `A change reached ${reached === 1 ? "the" : "all"} ${counted(reached, "listening client")}.`,
      evidence,
    );
  const fix =
    reached === 0
      ? "Check that the tool sends a `list_changed` or `resources/updated` notification to every session, and that `buffering` passes."
      : "Publish changes to every session and instance, through a shared bus such as Redis.";
  return fail(
    `A change reached ${reached} of ${counted(reached + missed, "listening client")} within ${formatMs(WAIT_MS)}.`,
    evidence,
    fix,
  );
}
