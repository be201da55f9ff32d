// The one test of a pattern: does some range of a trait hold the failures, and spare the other calls?
import { sum } from "../core/numbers.ts";
import { type Bin, pooled } from "../metrics/traits.ts";

/** A pattern holds this share of the failures, which leaves room for a background of others. */
const LEAST_HELD = 0.8;
/** Calls inside it fail at least this many times as often as the rest. */
const LEAST_RATIO = 5;
/** Luck gives this much evidence less than once in 100,000 tries, and we make a few hundred. */
const LEAST_EVIDENCE = 11;
/** What luck lends a step on average, and half as much again for our choice of the best range. */
const STEP_TOLL = 0.75;

/** One trait of one step's calls. Steps are weighed apart, since each has its own sizes and its own luck. */
export interface TraitCounts {
  failed: Bin[];
  ok: Bin[];
  /** Its values lie evenly within a bin. Otherwise all of a bin's successes may be at one end of it. */
  isEven: boolean;
}

/** Any range, all from some value up, all up to some value, or a single value. */
export type RangeKind = "band" | "from" | "up-to" | "one";

export interface Count {
  failed: number;
  ok: number;
}

export interface Split {
  /** Of the failures inside. */
  least: number;
  most: number;
  inside: Count;
  outside: Count;
  /** The log of how much likelier the outcomes are with the split than without it. */
  evidence: number;
  isClear: boolean;
  /** No bin of successes lies across the range's edge. */
  isExact: boolean;
}

export const countOf = (bins: Bin[]): number => countBetween(bins, 0, Infinity);

/** Unless `isEven`, a bin that lies across an edge counts in full. */
export function countBetween(bins: Bin[], from: number, to: number, isEven = true): number {
  let total = 0;
  for (const bin of bins) {
    const overlap = Math.min(to, bin[1]) - Math.max(from, bin[0]) + 1;
    if (overlap > 0) total += isEven ? (bin[2] * overlap) / (bin[1] - bin[0] + 1) : bin[2];
  }
  return total;
}

export const failedShare = ({ failed, ok }: Count): number => failed / (failed + ok) || 0;

/** Of the ranges that hold most failures, the one with the most evidence. */
export function bestSplit(samples: TraitCounts[], shape: RangeKind): Split | undefined {
  const failed = pooled(samples.flatMap((sample) => sample.failed));
  const needed = LEAST_HELD * countOf(failed);
  const [froms, tos] = [failed.map(([least]) => least), failed.map(([, most]) => most)];
  const ranges = {
    band: () => froms.flatMap((from) => tos.map((to) => ({ from, to }))),
    from: () => froms.map((from) => ({ from, to: Infinity })),
    "up-to": () => tos.map((to) => ({ from: 0, to })),
    one: () => froms.map((from) => ({ from, to: from })),
  }[shape]();
  const [best] = ranges
    .filter(({ from, to }) => countBetween(failed, from, to) >= needed)
    .map(({ from, to }) => ({ from, to, evidence: evidenceOf(sidesAt(samples, from, to)) }))
    .sort((a, b) => b.evidence - a.evidence);
  return best && splitAt(samples, best.from, best.to);
}

export function splitAt(samples: TraitCounts[], from: number, to: number): Split {
  const sides = sidesAt(samples, from, to);
  const evidence = evidenceOf(sides);
  const outside = added(sides.map((side) => side.outside));
  const ifAlike = sum(
    sides.map((side) => failedShare(side.inside) * (side.outside.failed + side.outside.ok)),
  );
  const touches = ([least, most]: Bin) => most >= from && least <= to;
  const held = pooled(samples.flatMap(({ failed }) => failed.filter(touches)));
  return {
    least: Math.max(from, held[0]?.[0] ?? from),
    most: Math.min(to, held.at(-1)?.[1] ?? from),
    inside: added(sides.map((side) => side.inside)),
    ...{ outside, evidence },
    isExact: samples.every(({ ok }) =>
      ok.filter(touches).every(([least, most]) => least >= from && most <= to),
    ),
    isClear: evidence >= LEAST_EVIDENCE && ifAlike >= LEAST_RATIO * outside.failed,
  };
}

type Sides = Record<"inside" | "outside", Count>;

const sidesAt = (samples: TraitCounts[], from: number, to: number): Sides[] =>
  samples.map(({ failed, ok, isEven }) => {
    const inside = {
      failed: countBetween(failed, from, to),
      ok: countBetween(ok, from, to, isEven),
    };
    const outside = { failed: countOf(failed) - inside.failed, ok: countOf(ok) - inside.ok };
    return { inside, outside };
  });

/** Each step would lend some by luck, so all but the first pay for their say. */
function evidenceOf(steps: Sides[]): number {
  let evidence = STEP_TOLL;
  for (const { inside, outside } of steps) {
    if (failedShare(inside) <= failedShare(outside)) continue;
    const gain =
      fit(inside.failed, inside.ok) +
      fit(outside.failed, outside.ok) -
      fit(inside.failed + outside.failed, inside.ok + outside.ok);
    evidence += gain - STEP_TOLL;
  }
  return evidence;
}

const added = (counts: Count[]): Count => ({
  failed: sum(counts.map(({ failed }) => failed)),
  ok: sum(counts.map(({ ok }) => ok)),
});

/** The log-likelihood of these outcomes, if all had the same chance to fail. */
const fit = (failed: number, ok: number): number =>
  failed > 0 && ok > 0
    ? failed * Math.log(failed / (failed + ok)) + ok * Math.log(ok / (failed + ok))
    : 0;
