import { median, range, sum } from "../../core/numbers.ts";
import { type Estimate, riseBetween } from "../../metrics/estimate.ts";

/** Fewer blocks could not tell a trend from a spike. */
const BLOCKS = 12;
/**
 * How far a level is taken to wander, in multiples of the noise between neighbouring blocks. Noise
 * that is slow makes them differ little, so proof of a rise needs more. Set on simulated noise.
 */
const WANDER = { down: 11, up: 4, falls: 1.5 };
/** A rise of this many times the limit is too much to put down to slow noise. */
const GROSS = 4;
/** The quarters that are compared see three quarters of a steady climb, so this much of twice the limit. */
const TWICE_THE_LIMIT = 1.5;
/** The start of a run fills caches and compiles code, which is no trend. */
const WARM_UP = { mostShare: 0.2, usualShare: 0.05, leastMs: 60_000, mostMs: 300_000 };

export const warmUpMs = (loadMs: number): number =>
  Math.min(
    WARM_UP.mostShare * loadMs,
    WARM_UP.mostMs,
    Math.max(WARM_UP.leastMs, WARM_UP.usualShare * loadMs),
  );

/** How one figure is read from some samples in a row. */
export interface Measure<Sample> {
  read(samples: Sample[]): Estimate;
  /** The rise that counts, from this level. */
  limitFrom(level: number): number;
  /** The fewest samples that say anything. */
  leastSamples: number;
}

export interface Trend<Sample> {
  /** `late` is a rise in the last moments, which may yet be a spike. */
  kind: "steady" | "risen" | "late" | "unclear";
  /** The samples that show it. */
  early: Sample[];
  late: Sample[];
  limit: number;
  /** The most that it may have risen. */
  most: number;
}

/**
 * The one estimator of a trend, undefined with too few samples. It sets the last quarter against
 * the first. That has risen if it is over the limit and luck cannot explain half of the limit, and
 * is steady if it is within the limit and luck cannot hide twice the limit.
 */
export function trendOf<Sample>(
  samples: Sample[],
  gauge: Measure<Sample>,
): Trend<Sample> | undefined {
  if (samples.length < BLOCKS) return undefined;
  const edge = (block: number) => Math.round((block * samples.length) / BLOCKS);
  const levels = range(BLOCKS).map((at) => gauge.read(samples.slice(edge(at), edge(at + 1))).value);
  const [early, late] = [samples.slice(0, edge(BLOCKS / 4)), samples.slice(edge(0.75 * BLOCKS))];
  const [from, to] = [gauge.read(early), gauge.read(late)];
  const limit = gauge.limitFrom(from.value);
  const rise = riseBetween(from, to);
  const [noise, fall] = [noiseIn(levels), deepestFall(levels)];
  /** The least that a rise must have been. A bend or a staircase looks like noise, but never falls. */
  const leastOf = (risen: number) =>
    risen -
    Math.max(
      WANDER.falls * fall,
      WANDER.down * (risen > GROSS * limit ? Math.min(noise, fall) : noise),
    );
  // A spike comes down again, so it leaves one of the last blocks low.
  const lowestLate = Math.min(...levels.slice(-BLOCKS / 4));
  const least = Math.min(rise.low, leastOf(rise.value), lowestLate - from.value);
  // One deep reading can pull a whole quarter down, and not the middle one of its blocks.
  const byBlocks = median(levels.slice(-BLOCKS / 4)) - median(levels.slice(0, BLOCKS / 4));
  const most = Math.max(rise.high, Math.max(rise.value, byBlocks) + WANDER.up * noise);
  const trend = { early, late, limit, most };
  if (rise.value > limit && least > limit / 2) return { ...trend, kind: "risen" };

  const end = atEitherEnd(samples, gauge, from, to);
  if (end === undefined) {
    const isSteady = rise.value <= limit && most < TWICE_THE_LIMIT * limit;
    return { ...trend, kind: isSteady ? "steady" : "unclear" };
  }
  if (end.early === undefined) return { ...trend, ...end, kind: "late" };
  const risen = lowestLate - gauge.read(end.early).value;
  // A few samples wander further than a quarter does.
  const isProven = leastOf(risen) - WANDER.down * noise > limit / 2;
  return { ...trend, ...end, most: Math.max(most, risen), kind: isProven ? "risen" : "unclear" };
}

/** What quarters are too coarse to see: an opening below, or an ending above, all of the other half. */
function atEitherEnd<Sample>(
  samples: Sample[],
  { read, limitFrom, leastSamples }: Measure<Sample>,
  from: Estimate,
  to: Estimate,
): Partial<Trend<Sample>> | undefined {
  const half = Math.floor(samples.length / 2);
  for (let length = Math.floor(half / 2); length >= leastSamples; length = Math.floor(length / 2)) {
    const levelsFrom = (start: number) =>
      range(Math.floor(half / length)).map(
        (nth) => read(samples.slice(start + nth * length, start + (nth + 1) * length)).value,
      );
    const [early, late] = [samples.slice(0, length), samples.slice(-length)];
    const opening = read(early);
    const openingLimit = limitFrom(opening.value);
    const lowestLater = Math.min(...levelsFrom(half));
    if (opening.high < Math.min(to.low - openingLimit, lowestLater - openingLimit / 2))
      return { early, limit: openingLimit };
    const limit = limitFrom(from.value);
    const highestEarlier = Math.max(...levelsFrom(0));
    if (read(late).low > Math.max(from.high + limit, highestEarlier + limit / 2)) return { late };
  }
  return undefined;
}

/** The deepest drop that lasted, as at the end of a long saw tooth. A spike is smoothed away first. */
function deepestFall(levels: number[]): number {
  const smooth = levels.slice(2).map((_, at) => median(levels.slice(at, at + 3)));
  return Math.max(...smooth.map((level, at) => Math.max(...smooth.slice(0, at + 1)) - level));
}

/** Taken from the steps between neighbours, which a steady climb leaves alone. A spike makes two large ones. */
function noiseIn(levels: number[]): number {
  const steps = levels.slice(1).map((level, at) => level - (levels[at] ?? level));
  const squares = steps.map((step) => (step - median(steps)) ** 2).sort((a, b) => a - b);
  return Math.sqrt(sum(squares.slice(0, -2)) / (squares.length - 2));
}
