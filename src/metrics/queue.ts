import { sum } from "../core/numbers.ts";
import { type Estimate, percentileOf, riseBetween } from "./estimate.ts";
import { COHORTS, type Cohort, type Timeline } from "./timeline.ts";

/** A target that falls behind by less than this share of the time counts as keeping up. */
export const KEEPING_UP_SHARE = 0.01;

/**
 * How much longer a step's last third of calls waited than its first, and how far apart those began.
 * A target that keeps up shows no rise, however slow its tool is. Undefined with too few calls.
 */
export function queueGrowth({ widthMs, windows }: Timeline<Cohort>) {
  const counts = windows.map(({ latency }) => sum(latency.counts));
  /** The window that holds the call which has this share of all calls before it. */
  const at = (share: number) => {
    let left = share * sum(counts);
    return counts.findIndex((count) => {
      left -= count;
      return left < 0;
    });
  };
  const [early, late] = [windows.slice(0, at(1 / 3) + 1), windows.slice(at(2 / 3))];
  if (at(1 / 3) === at(2 / 3)) return undefined;
  const median = (some: Cohort[]) => percentileOf(COHORTS.join(some), 50);
  const riseMs: Estimate = riseBetween(median(early), median(late));
  return { riseMs, apartMs: (at(5 / 6) - at(1 / 6)) * widthMs };
}

/** The time that the target lost for each unit of time that it was loaded. */
export function queueGrowthShare(cohorts: Timeline<Cohort>): number {
  const growth = queueGrowth(cohorts);
  // Where no trend can be read, as when all calls began at once, only what ended in time counts.
  if (growth === undefined) return Infinity;
  const share = growth.riseMs.value / growth.apartMs;
  return share > KEEPING_UP_SHARE ? share : 0;
}
