import type { Failure } from "../core/failure.ts";
import { range } from "../core/numbers.ts";
import { counted, formatMs } from "../core/units.ts";
import { within } from "../core/waiting.ts";
import {
  acrossWays,
  type Check,
  couldNotProbe,
  fail,
  type Judgement,
  notTested,
  pass,
} from "./check.ts";
import type { ToolUse } from "./plan.ts";
import { openListener } from "./probes/listener.ts";
import { makeChange } from "./probes/tool-call.ts";
import type { Subject } from "./subject.ts";
import type { Way } from "./ways.ts";

const WAIT_MS = 2500;
const LATE: Failure = { kind: "timeout", reason: "the change was not made within --timeout" };

export const check: Check = async (subject) => {
  const { ways, tools, lab } = subject;
  if (tools.notify === undefined && ways.length > 0) {
    return notTested(
      "No tool that makes a change was named.",
      "Name one that changes the list of tools, prompts or resources with --notify-tool.",
    );
  }
  // One change at a time, or two could reach two instances and hide that they share nothing.
  const judgements: (Judgement | undefined)[] = [];
  const listeners = subject.isHttp ? Math.max(10, 4 * (lab.plan.expectInstances ?? 0)) : 1;
  for (const way of ways)
    judgements.push(tools.notify && (await reach(subject, way, tools.notify, listeners)));
  return acrossWays(ways, judgements, notTested("The server offers no stream to listen on."));
};

async function reach(
  subject: Subject,
  way: Way,
  use: ToolUse,
  count: number,
): Promise<Judgement | undefined> {
  const { lab } = subject;
  // Staggered, so that round robin spreads them.
  const opened = await Promise.all(
    range(count).map((index) => lab.until(10 * index).then(() => openListener(subject, way))),
  );
  const refusal = opened.find(({ failure }) => failure)?.failure;
  if (refusal !== undefined) return couldNotProbe(subject, refusal);
  const listeners = opened.flatMap(({ value }) => value ?? []);
  if (listeners[0] === undefined) return undefined;

  const deaf = () =>
    listeners.filter(({ changesHeard, stream }) => changesHeard === 0 && !stream?.end).length;
  // A stream that was slow to open misses the first change, so only missing the second counts.
  for (let changes = 0; changes === 0 || (changes === 1 && deaf() > 0); changes++) {
    for (const listener of listeners) listener.changesHeard = 0;
    const made = await within(lab.plan.timeoutMs, makeChange(subject, listeners[0], use));
    const failure = made ? made.call.failure : LATE;
    if (failure !== undefined) return couldNotProbe(subject, failure);
    await lab.until(WAIT_MS, () => deaf() === 0);
  }
  const missed = deaf();
  const reached = listeners.filter(({ changesHeard }) => changesHeard > 0).length;
  await Promise.all(listeners.map(({ detector }) => detector.close()));

  const evidence = { listeners: reached + missed, reached };
  if (reached + missed === 0)
    return notTested(
      "Every listener's stream ended before the change.",
      "Mend `idle-stream` first.",
    );
  if (missed === 0)
    return pass(
      `A change reached ${reached === 1 ? "the" : "all"} ${counted(reached, "listening client")}.`,
      evidence,
    );
  const fix =
    reached === 0
      ? "Check that the tool sends a `list_changed` notification, and that `buffering` passes."
      : "Publish changes to every session and instance, through a shared bus such as Redis.";
  return fail(
    `A change reached ${reached} of ${counted(reached + missed, "listening client")} within ${formatMs(WAIT_MS)}.`,
    evidence,
    fix,
  );
}
