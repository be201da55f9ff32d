import { sum } from "../core/numbers.ts";
import { summariseSketch } from "../metrics/sketch.ts";
import type { Threshold } from "../metrics/threshold.ts";
import { TICK_MS, type Window } from "../metrics/timeline.ts";
import { QUEUE } from "./step.ts";

/** A miss is plain once it has this many calls, and this many times what the whole step allows. */
const PLAIN = { calls: 10, multiple: 2 };
/** A second's median is right to within this. */
const SKETCH_MARGIN = 1.1;

/**
 * Watches a step's seconds, and names what it has plainly missed, so that the target is spared the
 * rest. `watchesQueue` is for an open loop whose warm-up is known to outlast a call; until then calls pile up anyway.
 */
export function watchForPlainMiss(
  thresholds: Threshold[],
  durationMs: number,
  watchesQueue: boolean,
) {
  const ceilings = thresholds.filter(({ scope, operator }) => !scope && operator.startsWith("<"));
  const ticks: { calls: number; failed: number; p50: number; inFlight: number }[] = [];

  return (startMs: number, { ok, failed, excused, latency }: Window, inFlight: number) => {
    ticks.push({
      calls: ok + failed,
      failed: failed - excused,
      p50: summariseSketch(latency)?.p50 ?? 0,
      inFlight,
    });
    const begun = sum(ticks.map(({ calls }) => calls)) + inFlight;
    const wholeStep = (begun * durationMs) / (startMs + TICK_MS);
    const exceeds = (count: number, allowed: number) =>
      count >= PLAIN.calls && count > PLAIN.multiple * allowed;
    const missed = ceilings.find(({ metric, value }) => {
      if (metric.kind === "errors" && !metric.of)
        return exceeds(
          sum(ticks.map((tick) => tick.failed)),
          value * (metric.isShare ? wholeStep : 1),
        );
      if (metric.kind !== "time" || metric.figure !== "latencyMs" || metric.percent === "mean")
        return false;
      const slow = sum(
        ticks.filter(({ p50 }) => p50 > SKETCH_MARGIN * value).map(({ calls }) => calls / 2),
      );
      return exceeds(slow, wholeStep * (1 - metric.percent / 100));
    });
    // A queue that has grown by two seconds' work is past anything that chance does.
    const endedPerSecond = (begun - inFlight) / ticks.length;
    const isPilingUp = exceeds(inFlight - (ticks[0]?.inFlight ?? 0), endedPerSecond);
    return missed?.id ?? (watchesQueue && isPilingUp ? QUEUE : undefined);
  };
}
