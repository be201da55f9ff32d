import type { Finding } from "../../core/finding.ts";
import { median, range } from "../../core/numbers.ts";

/** Fewer blocks could not tell a trend from a spike. */
export const BLOCKS = 12;
/** The start of a run fills caches and compiles code, which is no trend. */
export const WARM_UP_SHARE = 0.2;
/** Chosen on simulated noise, autocorrelated and not, for under one false alarm in a hundred. */
const NOISE_MULTIPLE = 8;
/** This many times the least rise is too much to put down to noise. */
export const GROSS_MULTIPLE = 4;

/** What is left after the warm-up, in equal blocks. Undefined where there is too little. */
export function inBlocks<T>(samples: T[]): T[][] | undefined {
  const judged = samples.slice(Math.floor(samples.length * WARM_UP_SHARE));
  if (judged.length < BLOCKS) return undefined;
  const edge = (block: number) => Math.round((block * judged.length) / BLOCKS);
  return range(BLOCKS).map((block) => judged.slice(edge(block), edge(block + 1)));
}

export interface Trend {
  from: number;
  to: number;
  /** The least rise that would have counted. */
  detectable: number;
  isRising: boolean;
  /** It ended too high to pass, but rose too late or too unevenly to fail. */
  isInDoubt: boolean;
}

/** `from` is the level around the second block, and `to` around the last but one. */
export const BLOCKS_APART = BLOCKS - 3;

export const steps = (levels: number[]): number[] =>
  levels.slice(1).map((level, index) => level - (levels[index] ?? level));

/**
 * Whether one level for each block has risen. All of the last three must lie above the first three,
 * so that no spike will do, and by more than the noise and than `leastRise`. Noise is taken from the
 * steps between neighbours, which a steady rise or a single jump leaves alone. A bend or a staircase
 * does not, so a gross rise need only dwarf the largest fall.
 */
export function trendOf(levels: number[], leastRise: (from: number) => number): Trend {
  const [first, last] = [levels.slice(0, 3), levels.slice(-3)];
  const from = median(first);
  const changes = steps(levels);
  const deviations = changes
    .map((change) => Math.abs(change - median(changes)))
    .sort((a, b) => a - b);
  // A spike makes two large steps, so those are left out.
  const usual = deviations.slice(0, -2);
  const noise = Math.sqrt(usual.reduce((total, one) => total + one ** 2, 0) / usual.length);
  const least = leastRise(from);
  const gross = GROSS_MULTIPLE * least;
  const fall = -Math.min(0, ...changes);
  const detectable = Math.min(
    Math.max(least, NOISE_MULTIPLE * noise),
    Math.max(gross, NOISE_MULTIPLE * fall),
  );
  const to = median(last);
  const isRising = Math.min(...last) - from > detectable;
  const isInDoubt = !isRising && to - from > Math.min(detectable, gross);
  return { from, to, detectable, isRising, isInDoubt };
}

export const untested = (id: string, summary: string, fix?: string): Finding => ({
  ...{ id, status: "not-tested", summary, evidence: {} },
  ...(fix && { fix }),
});

/** For a rise that is neither proved nor ruled out. `roseLate` keeps the verdict open. */
export const roseLate = (id: string, went: string, evidence: Finding["evidence"]): Finding => ({
  ...untested(
    id,
    `${went}, but rose too late or too unevenly to tell whether it lasts.`,
    "Run for longer.",
  ),
  evidence: { ...evidence, roseLate: true },
});
