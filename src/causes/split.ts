// The one test of a pattern: does some range of a trait hold the failures, and spare the other calls?
import { sum } from "../core/numbers.ts";
import type { Bin } from "../metrics/traits.ts";

/** A pattern holds this share of the failures, which leaves room for a background of others. */
const LEAST_HELD = 0.8;
/** Calls inside it fail at least this many times as often as the rest. */
const LEAST_RATIO = 5;
/** Luck gives this much evidence less than once in 100,000 tries, and we make a few hundred. */
const LEAST_EVIDENCE = 11;

/** One trait of one step's calls. Steps are weighed apart, since each has its own sizes and its own luck. */
export interface Sample {
  failed: Bin[];
  ok: Bin[];
  /** Its values lie evenly within a bin. Otherwise all of a bin's successes may be at one end of it. */
  isEven: boolean;
}

/** Any range, all from some value up, all up to some value, or a single value. */
export type Shape = "band" | "from" | "up-to" | "one";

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

export const countOf = (bins: Bin[]): number => sum(bins.map(([, , count]) => count));

export const countBetween = (bins: Bin[], from: number, to: number): number =>
  sum(
    bins.map(
      ([least, most, count]) =>
        (count * Math.max(0, Math.min(to, most) - Math.max(from, least) + 1)) / (most - least + 1),
    ),
  );

export const failedShare = ({ failed, ok }: Count): number => failed / (failed + ok) || 0;

/** Of the ranges that hold most failures, the one with the most evidence. */
export function bestSplit(samples: Sample[], shape: Shape): Split | undefined {
  const failed = samples.flatMap((sample) => sample.failed);
  const needed = LEAST_HELD * countOf(failed);
  const edges = (end: 0 | 1) => [...new Set(failed.map((bin) => bin[end]))].sort((a, b) => a - b);
  const [starts, ends] = [edges(0), edges(1)];
  const froms = starts.filter((from) => countBetween(failed, from, Infinity) >= needed);
  const tos = ends.filter((to) => countBetween(failed, 0, to) >= needed);
  const ranges = {
    band: () => thinned(froms).flatMap((from) => thinned(tos.toReversed()).map((to) => [from, to])),
    from: () => froms.map((from) => [from, Infinity]),
    "up-to": () => tos.map((to) => [0, to]),
    one: () => froms.map((value) => [value, value]),
  }[shape]();
  return ranges
    .filter(([from = 0, to = 0]) => countBetween(failed, from, to) >= needed)
    .map(([from = 0, to = 0]) => splitAt(samples, from, to))
    .sort((a, b) => b.evidence - a.evidence)[0];
}

/** Many steps bring many edges, and each pair of them would be tried. */
const MAX_EDGES = 16;
const thinned = (edges: number[]): number[] =>
  edges.filter(
    (_, at) => at % Math.ceil(edges.length / MAX_EDGES) === 0 || at === edges.length - 1,
  );

export function splitAt(samples: Sample[], from: number, to: number): Split {
  const touches = ([least, most]: Bin) => most >= from && least <= to;
  const sides = samples.map(({ failed, ok, isEven }) => {
    const okInside = isEven ? countBetween(ok, from, to) : countOf(ok.filter(touches));
    const inside = { failed: countBetween(failed, from, to), ok: okInside };
    const outside = { failed: countOf(failed) - inside.failed, ok: countOf(ok) - inside.ok };
    return { inside, outside };
  });
  const evidence = sum(
    sides
      .filter(({ inside, outside }) => failedShare(inside) > failedShare(outside))
      .map(({ inside, outside }) => fit(inside) + fit(outside) - fit(added([inside, outside]))),
  );
  const outside = added(sides.map((side) => side.outside));
  const ifAlike = sum(
    sides.map((side) => failedShare(side.inside) * (side.outside.failed + side.outside.ok)),
  );
  const held = samples.flatMap(({ failed }) => failed).filter(touches);
  return {
    least: Math.max(from, Math.min(...held.map(([least]) => least))),
    most: Math.min(to, Math.max(...held.map(([, most]) => most))),
    inside: added(sides.map((side) => side.inside)),
    ...{ outside, evidence },
    isExact: samples.every(({ ok }) =>
      ok.filter(touches).every(([least, most]) => least >= from && most <= to),
    ),
    isClear: evidence >= LEAST_EVIDENCE && ifAlike >= LEAST_RATIO * outside.failed,
  };
}

const added = (counts: Count[]): Count => ({
  failed: sum(counts.map(({ failed }) => failed)),
  ok: sum(counts.map(({ ok }) => ok)),
});

/** The log-likelihood of these outcomes, if all had the same chance to fail. */
const fit = ({ failed, ok }: Count): number =>
  sum([failed, ok].map((count) => (count > 0 ? count * Math.log(count / (failed + ok)) : 0)));
