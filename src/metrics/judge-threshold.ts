import type { Finding } from "../core/finding.ts";
import { counted, formatCount, formatMs, formatRate, formatShare } from "../core/units.ts";
import type { GeneratorHealth } from "./generator.ts";
import { Histogram, roundMs } from "./histogram.ts";
import { lengthMs } from "./outages.ts";
import { countCalls, countFailures, type Snapshot, type StepSnapshot } from "./snapshot.ts";
import { holds, type Metric, type Threshold } from "./threshold.ts";

export interface Measured {
  snapshot: Snapshot;
  /** The step that the threshold names, or all of them together. */
  calls: StepSnapshot;
  generator: GeneratorHealth;
  timeoutMs: number;
}

/** A value, in words too, and any reason that comparing it with the threshold proves nothing. */
type Observation = { value: number | undefined; words: string; doubt?: string | false };

const NO_CALLS: Observation = { value: undefined, words: "No call was measured" };

export function judgeThreshold(threshold: Threshold, measured: Measured): Finding {
  const { value, words, doubt } = observe(threshold, measured);
  const { id } = threshold;
  const evidence = { observed: value ?? null, limit: threshold.value };
  if (value === undefined || doubt) {
    return {
      id,
      status: "not-tested",
      summary: doubt ? `${words}, but ${doubt}.` : `${words}.`,
      evidence,
    };
  }
  return { id, status: holds(threshold, value) ? "pass" : "fail", summary: `${words}.`, evidence };
}

function observe(threshold: Threshold, measured: Measured): Observation {
  const { metric } = threshold;
  const { calls, snapshot, generator } = measured;
  if (countCalls(calls) === 0) return NO_CALLS;
  switch (metric.kind) {
    case "time":
      return observeTime(threshold, metric, measured);
    case "errors":
      return observeErrors(threshold, metric, calls);
    case "outage": {
      const value = roundMs(longestOutageMs(snapshot));
      return { value, words: outageWords(value) };
    }
    case "throughput": {
      const value = perSecond(calls, snapshot);
      const late = calls.ok - calls.okInside;
      const isOurs = value <= threshold.value && !holds(threshold, value) && generator.isSaturated;
      return {
        value,
        words: `Measured ${formatRate(value)}${late > calls.ok / 20 ? `; ${counted(late, "call")} ended after the interval, which --warmup makes up for` : ""}`,
        doubt: isOurs && "the generator was the limit",
      };
    }
  }
}

export const perSecond = ({ okInside }: StepSnapshot, { durationMs }: Snapshot): number =>
  durationMs > 0 ? (okInside * 1000) / durationMs : 0;

export const longestOutageMs = ({ outages }: Snapshot): number =>
  Math.max(0, ...outages.map(lengthMs));

export const outageWords = (longestMs: number): string =>
  longestMs > 0
    ? `The longest stretch of failing or stalled calls was ${formatMs(longestMs)}`
    : "There was no stretch of failing or stalled calls";

function observeErrors(
  threshold: Threshold,
  { of, isShare }: Metric & { kind: "errors" },
  calls: StepSnapshot,
) {
  const allFailed = countFailures(calls.failures);
  const total = calls.ok + allFailed;
  const failed = of === undefined ? allFailed : (calls.failures[of]?.count ?? 0);
  const notSent = of === undefined ? (calls.failures["not-sent"]?.count ?? 0) : 0;
  const value = isShare ? failed / total : failed;
  const withoutOurs = (failed - notSent) / (isShare ? Math.max(1, total - notSent) : 1);
  const share = failed > 0 ? ` (${formatShare(failed / total)})` : "";
  return {
    value,
    words: `${formatCount(failed)} of ${counted(total, threshold.scope?.kind === "flow" ? "flow" : "call")} failed${of ? ` as ${of}` : ""}${share}`,
    doubt:
      !holds(threshold, value) &&
      holds(threshold, withoutOurs) &&
      `the generator never sent ${formatCount(notSent)} of them`,
  } satisfies Observation;
}

function observeTime(
  threshold: Threshold,
  metric: Metric & { kind: "time" },
  measured: Measured,
): Observation {
  const { figure, percent } = metric;
  const { calls, snapshot, generator, timeoutMs } = measured;
  const isOfCalls = figure !== "handshakeMs";
  const durations = Histogram.of(isOfCalls ? calls.figures[figure] : snapshot.handshakes.durations);
  const isCeiling = threshold.operator.startsWith("<");
  const read = () =>
    roundMs(
      percent === "mean" ? durations.sumMs / durations.count : durations.percentileMs(percent),
    );

  // Failures cannot flatter: the quick ones stay out, and the slow ones count.
  const before = durations.count;
  const ofFailures = isOfCalls ? calls.failedFigures[figure] : snapshot.handshakes.failedDurations;
  const failed = Histogram.of(isCeiling ? ofFailures : null);
  for (const [ms, count] of failed.values()) if (!holds(threshold, ms)) durations.record(ms, count);
  if (durations.count === 0)
    return { value: undefined, words: "There is no sample of this figure" };

  const value = read();
  const added = durations.count - before;
  const words = `Measured ${formatMs(value)}${added > 0 ? `, counting ${counted(added, "slow failure")}` : ""}`;
  if (!isCeiling) return { value, words };

  if (!holds(threshold, value)) {
    const isTheirs =
      percent === "mean"
        ? generator.blamesTargetForMean(value - threshold.value)
        : generator.blamesTarget(durations, threshold.value, 1 - Math.max(percent, 1e-6) / 100);
    return { value, words, doubt: !isTheirs && "our own event loop was late enough to explain it" };
  }

  // How long these would have taken is unknown, so a pass must hold even if all were slow.
  const cutShort = holds(threshold, timeoutMs) ? (calls.failures.timeout?.count ?? 0) : 0;
  const unknown = isOfCalls ? cutShort + (calls.failures["not-sent"]?.count ?? 0) : 0;
  if (unknown === 0) return { value, words };
  const slowShare =
    (durations.countFrom(threshold.value) + unknown) / (durations.count + unknown - cutShort);
  const mayFlip = percent === "mean" ? slowShare > 0.01 : slowShare > 1 - percent / 100;
  return {
    value,
    words,
    doubt:
      mayFlip && `${counted(unknown, "call")} never went out, or timed out sooner than the limit`,
  };
}
