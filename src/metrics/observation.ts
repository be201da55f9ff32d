// What a run measured of a threshold's metric, and how far our own trouble may have moved it.

import { sum } from "../core/numbers.ts";
import {
  counted,
  formatBytes,
  formatCount,
  formatMs,
  formatRate,
  formatShare,
} from "../core/units.ts";
import type { GeneratorHealth } from "./generator.ts";
import { Histogram, roundMs } from "./histogram.ts";
import { longestOutage, type Outage } from "./outages.ts";
import { toBytes } from "./sizes.ts";
import { countCalls, type Snapshot, type StepSnapshot } from "./snapshot.ts";
import { holds, type Metric, type Threshold } from "./threshold.ts";

export interface Measured {
  snapshot: Snapshot;
  /** The step that the threshold names, or all of them together. */
  calls: StepSnapshot;
  generator: GeneratorHealth;
  timeoutMs: number;
}

/** The calls on the wrong side of a threshold that allows a share of them. */
export interface Misses {
  missed: number;
  total: number;
  allowedShare: number;
}

interface Observation {
  value: number | undefined;
  words: string;
  /** What the value may have been but for us, and why. */
  least?: number;
  most?: number;
  why?: string;
  misses?: Misses | undefined;
}

export function observe(threshold: Threshold, measured: Measured): Observation {
  const { metric } = threshold;
  if (countCalls(measured.calls) === 0) return { value: undefined, words: "No call was measured" };
  switch (metric.kind) {
    case "time":
      return observeTime(threshold, metric, measured);
    case "errors":
      return observeErrors(threshold, metric, measured);
    case "size":
      return observeSize(threshold, metric.percent, measured.calls);
    case "outage":
      return observeOutage(measured);
    case "throughput":
      return observeThroughput(measured);
  }
}

export const perSecond = (
  { okInside, okOnTime }: StepSnapshot,
  { durationMs }: Snapshot,
): number => (durationMs > 0 ? ((okInside + okOnTime) * 1000) / durationMs : 0);

function observeThroughput({ calls, snapshot, generator }: Measured): Observation {
  const value = Number(perSecond(calls, snapshot).toFixed(3));
  const words = `Measured ${formatRate(value)}`;
  if (generator.isSaturated)
    return { value, words, most: Infinity, why: "the generator was the limit" };
  const { durationMs, fillingMs } = snapshot;
  return {
    ...{ value, words, most: (value * durationMs) / Math.max(0, durationMs - fillingMs) || value },
    why: `flows take ${formatMs(fillingMs)} more than the warm-up to reach their last call. Give a longer --warmup`,
  };
}

export function outageWords(outage: Outage | undefined): string {
  if (!outage?.unservedMs) return "No client or step had a stretch of failing or stalled calls";
  const { unservedMs, totalMs, step } = outage;
  // The whole has fewer successes to miss, so its stretch is at most a little shorter.
  if (unservedMs - totalMs < 0.1 * unservedMs)
    return `No call succeeded for ${formatMs(unservedMs)}`;
  return `${step === undefined ? "A client" : `The step ${step}`} went unserved for ${formatMs(unservedMs)}`;
}

function observeOutage({ snapshot: { outages, stalledMs }, calls }: Measured): Observation {
  const longest = longestOutage(outages);
  const value = roundMs(longest?.unservedMs ?? 0);
  const seen = { value, words: outageWords(longest) };
  if (outages.some((one) => one.recoveredMs === null && one.unservedMs > 0))
    return { ...seen, most: Infinity, why: "an outage had not ended when the run did" };
  // Our own delays were taken off every wait.
  const ownMs = calls.ownDelays?.maxMs ?? 0;
  const why =
    stalledMs > value + ownMs
      ? `calls stalled for ${formatMs(stalledMs)}, too soon to know their usual time`
      : `a stall of our own may hide ${formatMs(ownMs)} more`;
  return { ...seen, most: Math.max(value, stalledMs) + ownMs, why };
}

function observeErrors(
  { scope, value: limit, operator }: Threshold,
  { of, isShare }: Metric & { kind: "errors" },
  { calls, snapshot }: Measured,
): Observation {
  const total = countCalls(calls);
  const kinds = Object.entries(calls.failures).filter(([kind]) => kind === (of ?? kind));
  const failed = sum(kinds.map(([, { count }]) => count));
  const excused = of === "not-sent" ? 0 : sum(kinds.map(([, one]) => one.excused ?? 0));
  // A session that is lost between calls fails none of ours, but would fail a real client's next.
  const lost = of === "session-lost" && !scope ? snapshot.lostSessions.sessions : 0;
  const missed = Math.min(total, Math.max(failed, lost));
  const share = missed > 0 ? ` (${formatShare(missed / total)})` : "";
  const notSent = calls.failures["not-sent"]?.count ?? 0;
  const what =
    lost > failed
      ? `${counted(lost, "session")} ${lost === 1 ? "was" : "were"} lost in ${counted(total, "call")}`
      : `${formatCount(failed)} of ${counted(total, scope?.kind === "flow" ? "flow" : "call")} failed${of ? ` as ${of}` : ""}`;
  return {
    value: isShare ? missed / total : missed,
    words: what + share,
    least: (missed - excused) / (isShare ? Math.max(1, total - notSent) : 1),
    why:
      excused === notSent
        ? `the generator never sent ${formatCount(notSent)} of them`
        : `a stall of our own may explain ${formatCount(excused)} of them`,
    misses: isShare && operator[0] === "<" ? { missed, total, allowedShare: limit } : undefined,
  };
}

function observeSize(
  threshold: Threshold,
  percent: number | "mean",
  calls: StepSnapshot,
): Observation {
  const sizes = Histogram.of(calls.sizes ?? null);
  const total = sizes.count;
  if (total === 0) return { value: undefined, words: "No result was measured" };
  const value = toBytes(percent === "mean" ? sizes.sumMs / total : sizes.percentileMs(percent));
  const words = `Measured ${formatBytes(value)}`;
  if (threshold.operator[0] !== "<") return { value, words };
  const missed = sizes.countWhere((units) => !holds(threshold, toBytes(units)));
  const isShare = percent !== "mean" && percent > 0;
  const misses = isShare ? { missed, total, allowedShare: 1 - percent / 100 } : undefined;
  const unread = calls.ok + (calls.failures["too-large"]?.count ?? 0) - total;
  const mayFlip = unread > 0 && (missed + unread) / (total + unread) > (misses?.allowedShare ?? 0);
  const why = `${counted(unread, "result")} went past --max-message, and could not be measured`;
  return { value, words, most: mayFlip ? Infinity : value, misses, why };
}

function observeTime(
  threshold: Threshold,
  { figure, percent }: Metric & { kind: "time" },
  { calls, snapshot: { handshakes }, generator, timeoutMs }: Measured,
): Observation {
  const isOfCalls = figure !== "handshakeMs";
  const durations = Histogram.of(isOfCalls ? calls.figures[figure] : handshakes.durations);
  const isCeiling = threshold.operator[0] === "<";

  // Failures cannot flatter: the quick ones stay out, and the slow ones count.
  const before = durations.count;
  const failed = isOfCalls ? calls.failedFigures[figure] : handshakes.failedDurations;
  for (const [ms, count] of Histogram.of(isCeiling ? failed : null).values())
    if (!holds(threshold, ms)) durations.record(ms, count);
  const total = durations.count;
  if (total === 0) return { value: undefined, words: "No call gave a value for this figure" };

  const value = roundMs(
    percent === "mean" ? durations.sumMs / total : durations.percentileMs(percent),
  );
  const slow = total > before ? `, counting ${counted(total - before, "slow failure")}` : "";
  const words = `Measured ${formatMs(value)}${slow}`;
  if (!isCeiling) return { value, words };
  const isShare = percent !== "mean" && percent > 0;
  const missed = durations.countWhere((ms) => !holds(threshold, ms));
  const misses = isShare ? { missed, total, allowedShare: 1 - percent / 100 } : undefined;

  if (!holds(threshold, value)) {
    const ownDelays = Histogram.of((isOfCalls ? calls : handshakes).ownDelays);
    const least = withoutOwnDelays(durations, percent, ownDelays) - generator.turnsMs;
    return { value, words, least, misses, why: "mcp-soak's own delay could explain it" };
  }
  // How long these would have taken is unknown, so a pass must hold even if all were slow.
  const cutShort = holds(threshold, timeoutMs) ? (calls.failures.timeout?.count ?? 0) : 0;
  const unknown = isOfCalls ? cutShort + (calls.failures["not-sent"]?.count ?? 0) : 0;
  const mayFlip =
    unknown > 0 && (missed + unknown) / (total + unknown - cutShort) > (misses?.allowedShare ?? 0);
  const why = `${counted(unknown, "call")} never went out, or timed out sooner than the limit`;
  return { value, words, most: mayFlip ? Infinity : value, misses, why };
}

/**
 * The least that a figure would have been without us. For any delay, the calls that we delayed by
 * more may all have been quick, and the rest were quicker by at most that.
 */
function withoutOwnDelays(durations: Histogram, percent: number | "mean", own: Histogram): number {
  if (percent === "mean") return (durations.sumMs - own.sumMs) / durations.count;
  const delaysMs = [0, ...[50, 90, 99, 100].map((rank) => own.percentileMs(rank))];
  return Math.max(
    ...delaysMs.map((delayMs) => {
      const rank = percent - (100 * own.countWhere((ms) => ms > delayMs)) / durations.count;
      return rank < 0 ? 0 : durations.percentileMs(rank) - delayMs;
    }),
  );
}
