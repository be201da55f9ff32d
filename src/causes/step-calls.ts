import { sum } from "../core/numbers.ts";
import type { RecentCall } from "../metrics/recent-calls.ts";

/** Latency counts by its logarithm, after adding this, so that the jitter of quick calls is no jump. */
const JITTER_MS = 5;
/** A change of under a tenth may be a trend, which rises more in a longer gap, as the count of calls does. */
const LEAST_JUMP = 0.1;
/** Calls that begin this close together may reach the server in either order. */
export const SAME_TIME_MS = 3;

export const percentile = (sorted: ArrayLike<number>, percent: number): number =>
  sorted[Math.floor((percent / 100) * (sorted.length - 1))] ?? Number.NaN;

export const ascending = (values: number[]) => Float64Array.from(values).sort();

/** How many of the sorted values are less than this one. */
export function countBelow(sorted: ArrayLike<number>, value: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] as number) < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** One step's marks over `spanMs`, ready to be either the cause or the one affected. */
export function stepCalls(name: string, marks: RecentCall[], spanMs: number) {
  const timed = marks.flatMap(([atMs, , latencyMs]) =>
    latencyMs === null ? [] : { atMs, latencyMs },
  );
  const latenciesMs = ascending(timed.map(({ latencyMs }) => latencyMs));
  const levels = timed.map(({ latencyMs }) => Math.log(latencyMs + JITTER_MS));
  return {
    ...{ name, marks, spanMs, timed },
    jumps: jumpsIn(levels),
    /** What a call takes when it waits for nothing. */
    ownMs: percentile(latenciesMs, 5),
    medianMs: percentile(latenciesMs, 50),
    /** How long after it began a call may still be at work. */
    reachMs: percentile(latenciesMs, 90),
    callsPerMs: sum(marks.map(([, calls]) => calls)) / spanMs,
  };
}
export type StepCalls = ReturnType<typeof stepCalls>;

/** How much higher each level is than the one before it foretold. */
function jumpsIn(levels: number[]): number[] {
  const jumps = unforetold(levels, carriedOver(levels));
  return offMean(jumps.map((jump) => (Math.abs(jump) < LEAST_JUMP ? 0 : jump)));
}

export const dot = (first: number[], second: number[]): number =>
  first.reduce((total, one, at) => total + one * (second[at] as number), 0);

export function offMean(values: number[]): number[] {
  const mean = sum(values) / values.length;
  return values.map((value) => value - mean);
}

/** The share of each value's distance from the mean that the next one keeps. */
export function carriedOver(values: number[]): number {
  const off = offMean(values);
  return Math.max(0, dot(off.slice(1), off) / dot(off, off) || 0);
}

export const unforetold = (values: number[], carried: number): number[] =>
  offMean(values.map((one, at) => one - carried * (values[at - 1] ?? one)));

/** For each of the victim's calls, how many of the step's were in flight as it began, and younger than `mostMs`. */
export function inFlightAt(step: StepCalls, { timed }: StepCalls, mostMs = Infinity): number[] {
  const instantsMs = timed.map(({ atMs }) => atMs + SAME_TIME_MS);
  const changes = Array<number>(instantsMs.length + 1).fill(0);
  const change = (atMs: number, by: number) => {
    const at = countBelow(instantsMs, atMs);
    changes[at] = (changes[at] as number) + by;
  };
  for (const [atMs, calls, latencyMs] of step.marks) {
    change(atMs, calls);
    change(atMs + Math.min(mostMs, latencyMs ?? step.medianMs), -calls);
  }
  let inFlight = 0;
  return instantsMs.map((_, at) => {
    inFlight += changes[at] as number;
    return inFlight;
  });
}
