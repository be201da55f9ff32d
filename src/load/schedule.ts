import { randomAt } from "../core/random.ts";
import type { Load } from "../scenario/plan.ts";

/** One share of a run: part `index`, from 0, takes every `count`th flow and client. */
export interface Part {
  index: number;
  count: number;
}

export const WHOLE: Part = { index: 0, count: 1 };

/** How many of `total` things, numbered from 0, fall to a part. */
export const shareOf = (total: number, { index, count }: Part): number =>
  Math.max(0, Math.ceil((total - index) / count));

/** A stretch over which a level, the rate or the number of clients, changes steadily. */
export interface Ramp {
  durationMs: number;
  from: number;
  to: number;
}

export function rampsOf({ stages, durationMs = Infinity }: Load, from: number): Ramp[] {
  if (stages.length === 0) return [{ durationMs, from, to: from }];
  return stages.map((stage, index) => ({ ...stage, from: stages[index - 1]?.to ?? from }));
}

export function levelAt(ramps: Ramp[], elapsedMs: number): number {
  let leftMs = Math.max(0, elapsedMs);
  for (const { durationMs, from, to } of ramps) {
    if (leftMs < durationMs) return from + ((to - from) * leftMs) / durationMs;
    leftMs -= durationMs;
  }
  return ramps.at(-1)?.to ?? 0;
}

/** When the area under the rate reaches `flows`, in milliseconds; Infinity if it never does. */
function timeOfFlow(ramps: Ramp[], flows: number): number {
  let left = flows;
  let startMs = 0;
  for (const { durationMs, from, to } of ramps) {
    const area = ((from + to) * durationMs) / 2000;
    // The margin keeps rounding from adding a flow at the very end.
    if (left < area - 1e-6) {
      if (left <= 0) return startMs;
      // Solves left = from * t + slope * t^2 / 2, in the form that holds for a slope of zero.
      const slope = ((to - from) * 1000) / durationMs;
      return startMs + (2000 * left) / (from + Math.sqrt(from ** 2 + 2 * slope * left));
    }
    left -= area;
    startMs += durationMs;
  }
  return Infinity;
}

export interface Arrival {
  /** From 0. Warm-up flows count down from -1, so that warming up changes no measured flow. */
  flowNumber: number;
  /** After the start of the measured interval. */
  dueMs: number;
}

/** Steps draw their random numbers from 0 up, so this one is apart from them. */
const ARRIVAL_DRAW = -1;

/** A part's flows in order. Returns when the next flow would have been due, which ends the schedule. */
export function* arrivals(load: Load, part: Part): Generator<Arrival, number> {
  const ramps = rampsOf(load, load.rate ?? 0);
  const warmRate = [load.rate, ...ramps.map(({ to }) => to)].find(Boolean) ?? 0;
  const warmUp = [{ durationMs: load.warmupMs, from: warmRate, to: warmRate }];

  function* walk(ramps: Ramp[], limit: number, numbered: (n: number) => number, offsetMs: number) {
    for (let n = 0, position = 0; ; n++) {
      const dueMs = timeOfFlow(ramps, position) + offsetMs;
      if (n >= limit || dueMs === Infinity) return dueMs;
      const flowNumber = numbered(n);
      if (n % part.count === part.index) yield { flowNumber, dueMs };
      // Exponential gaps along the area make a Poisson process at any changing rate.
      position +=
        load.arrivals === "poisson"
          ? -Math.log(1 - randomAt(load.seed, flowNumber, ARRIVAL_DRAW))
          : 1;
    }
  }
  yield* walk(warmUp, Infinity, (n) => -1 - n, -load.warmupMs);
  const nextMs = yield* walk(ramps, load.count ?? Infinity, (n) => n, 0);
  return Math.min(nextMs, load.durationMs ?? Infinity);
}
