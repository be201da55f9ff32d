import { sum } from "../core/numbers.ts";
import { sketchPercentileMs } from "./sketch.ts";
import type { Cohort } from "./timeline.ts";

/** How far luck is taken to reach, in standard errors: once in two thousand it goes further. */
export const REACH = 3.3;

/** A quantity as it was measured, and the bounds within which the truth lies. */
export interface Estimate {
  value: number;
  low: number;
  high: number;
}

/** Two errors seldom both go to their limit, so they add as the sides of a right angle do. */
export function riseBetween(early: Estimate, late: Estimate): Estimate {
  const value = late.value - early.value;
  return {
    value,
    low: value - Math.hypot(late.value - late.low, early.high - early.value),
    high: value + Math.hypot(late.high - late.value, early.value - early.low),
  };
}

/** Luck moves a percentile's rank alike in any distribution. The calls that we delayed may all have been quick. */
export function percentileOf({ latency, delayed }: Cohort, percent: number): Estimate {
  const count = sum(latency.counts);
  const luck = REACH * Math.sqrt((percent * (100 - percent)) / count);
  const at = (rank: number) => (rank > 0 ? sketchPercentileMs(latency, rank) : 0);
  return {
    value: at(percent),
    low: at(percent - luck - (100 * delayed) / count),
    high: at(percent + luck),
  };
}
