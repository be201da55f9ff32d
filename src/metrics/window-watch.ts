import type { Finding } from "../core/finding.ts";
import { sum } from "../core/numbers.ts";
import {
  counted,
  formatBytes,
  formatCount,
  formatMs,
  formatRate,
  formatShare,
  parseDurationMs,
} from "../core/units.ts";
import { toBytes } from "./sizes.ts";
import { newSketch, type Sketch, sketchPercentileMs } from "./sketch.ts";
import type { WindowTally } from "./snapshot.ts";
import { holds, parseThresholds, type Threshold } from "./threshold.ts";
import { callsIn, TICK_MS, WINDOWS, type Window } from "./timeline.ts";

/** Holds one threshold against each window as it ends, before the timeline merges it with others. */
export class WindowWatch {
  readonly tally: WindowTally;
  readonly #threshold: Threshold;
  readonly #widthMs: number;
  #open: { startMs: number; window: Window } | undefined;

  constructor(threshold: Threshold) {
    this.#threshold = threshold;
    this.#widthMs = parseDurationMs(threshold.scope?.name ?? "") ?? TICK_MS;
    this.tally = { id: threshold.id, judged: 0, missed: 0, excused: 0 };
  }

  /** `loadEndMs` is when the load stops, after which a low throughput means nothing. */
  add(tickStartMs: number, tick: Window, loadEndMs: number): void {
    const startMs = tickStartMs - (tickStartMs % this.#widthMs);
    if (this.#open?.startMs !== startMs) this.close(false);
    this.#open = { startMs, window: WINDOWS.join([this.#open?.window, tick]) };
    const endMs = startMs + this.#widthMs;
    if (tickStartMs + TICK_MS >= endMs) this.close(endMs <= loadEndMs);
  }

  close(isWhole: boolean): void {
    if (this.#open === undefined) return;
    const { startMs, window } = this.#open;
    this.#open = undefined;
    const threshold = this.#threshold;
    const value = this.#valueOf(window, isWhole);
    if (Number.isNaN(value)) return;
    const { tally } = this;
    tally.judged++;
    const isOurs = holds(threshold, this.#withoutOurTrouble(value, window));
    if (!holds(threshold, value)) tally[isOurs ? "excused" : "missed"]++;
    if (tally.worst === undefined || !holds({ ...threshold, value: tally.worst.value }, value))
      tally.worst = { value, startMs };
  }

  #valueOf(
    { ok, failed, latency, firstEvent, sizes = newSketch() }: Window,
    isWhole: boolean,
  ): number {
    const { metric } = this.#threshold;
    if (metric.kind === "errors") return metric.isShare ? failed / (ok + failed) : failed;
    if (metric.kind === "size") return toBytes(statisticOf(sizes, metric.percent));
    if (metric.kind !== "time") return isWhole ? (ok * 1000) / this.#widthMs : Number.NaN;
    return statisticOf(metric.figure === "latencyMs" ? latency : firstEvent, metric.percent);
  }

  #withoutOurTrouble(value: number, window: Window): number {
    const { metric } = this.#threshold;
    const { ownDelayMs, excused } = window;
    if (metric.kind === "size") return value;
    if (metric.kind === "errors") return value - excused / (metric.isShare ? callsIn(window) : 1);
    return metric.kind === "time"
      ? value - ownDelayMs
      : (value * this.#widthMs) / Math.max(1, this.#widthMs - ownDelayMs);
  }
}

const statisticOf = (sketch: Sketch, percent: number | "mean"): number =>
  percent === "mean" ? sketch.sumMs / sum(sketch.counts) : sketchPercentileMs(sketch, percent);

function joined({ id, operator }: Threshold, tallies: WindowTally[]): WindowTally {
  const total = (key: "judged" | "missed" | "excused") => sum(tallies.map((tally) => tally[key]));
  const direction = operator.startsWith("<") ? -1 : 1;
  const [worst] = tallies
    .flatMap((tally) => tally.worst ?? [])
    .sort((a, b) => direction * (a.value - b.value));
  return { id, judged: total("judged"), missed: total("missed"), excused: total("excused"), worst };
}

/** One tally for each threshold, of rounds that ran in turn. */
export const joinTallies = (all: WindowTally[]): WindowTally[] =>
  parseThresholds([...new Set(all.map(({ id }) => id))]).map((threshold) =>
    joined(
      threshold,
      all.filter(({ id }) => id === threshold.id),
    ),
  );

/** A split run has one tally from each shard, which saw only its own calls. */
export function judgeWindows(threshold: Threshold, all: WindowTally[]): Finding {
  const { id, metric } = threshold;
  const tallies = all.filter((tally) => tally.id === id);
  const { judged, missed, excused, worst } = joined(threshold, tallies);
  const isAbsolute = metric.kind === "throughput" || (metric.kind === "errors" && !metric.isShare);
  if (worst === undefined || (isAbsolute && tallies.length > 1)) {
    const summary = worst
      ? "Each shard saw only its own calls, so a count in each window cannot be judged."
      : "No window could be judged.";
    return { id, status: "not-tested", summary, evidence: { observed: null } };
  }
  const errors = isAbsolute ? formatCount : formatShare;
  const formats = { time: formatMs, outage: formatMs, size: formatBytes, throughput: formatRate };
  const format = { ...formats, errors }[metric.kind];
  const doubt = excused > 0 ? ` Our own delays may explain ${excused} more.` : "";
  return {
    id,
    status: missed > 0 ? "fail" : excused > 0 ? "not-tested" : "pass",
    summary: `${formatCount(missed)} of ${counted(judged, "window")} missed it. The worst was ${format(worst.value)}, from ${formatMs(worst.startMs)}.${doubt}`,
    evidence: { judged, missed, excused, worst },
  };
}
