import type { RunResult } from "../result/schema.ts";
import { COMPARED, type Compared, type Difference, type Sample } from "../result/study-schemas.ts";
import { FIGURES, partOf, sampleOf } from "./figures.ts";
import { estimateRatio, holm } from "./statistics.ts";

/** Counts barely vary between rounds, so a longer port number would otherwise be a finding. */
const LEAST_EFFECT = 1.02;

/** One side and side 0 in the same rounds or, where they share none, as whole runs. */
export interface Pairing {
  base: Sample[];
  other: Sample[];
}

export function pairingOf(sides: RunResult[], rounds: Sample[][], side: number): Pairing {
  const [base = [], other = []] = [rounds[0], rounds[side]];
  const shared = Math.min(base.length, other.length);
  if (shared > 0) return { base: base.slice(0, shared), other: other.slice(0, shared) };
  const whole = (index: number) => sides.slice(index, index + 1).map(sampleOf);
  return { base: whole(0), other: whole(side) };
}

/** Every figure of sides 1, 2, ... against side 0, of all calls and of each step. */
export const estimatesOf = (pairings: Pairing[]) =>
  pairings.flatMap((pairing, index) =>
    [undefined, ...(pairing.base[0]?.steps ?? []).map(({ name }) => name)].flatMap((step) =>
      COMPARED.flatMap((metric) => {
        const ratios = ratiosOf(pairing, metric, step);
        if (ratios.length === 0) return [];
        return { metric, ...(step && { step }), side: index + 1, ...estimateRatio(ratios) };
      }),
    ),
  );

/** They are tested as one family. */
export function differencesOf(pairings: Pairing[]): Difference[] {
  const estimates = estimatesOf(pairings);
  const tested = estimates.filter(({ spread }) => spread !== undefined);
  const believed = holm(tested.map(({ spread }) => spread?.chanceIf(1) ?? 1));
  return estimates.map((estimate) => {
    const { spread, ...named } = estimate;
    const isLarge = Math.max(named.ratio, 1 / named.ratio) >= LEAST_EFFECT;
    return {
      ...{ ...named, low: spread?.low ?? null, high: spread?.high ?? null },
      significant: spread ? isLarge && believed[tested.indexOf(estimate)] === true : null,
    };
  });
}

function ratiosOf({ base, other }: Pairing, metric: Compared, step: string | undefined): number[] {
  const pairs = base.flatMap((whole, round) => {
    const [sample, theirs] = [partOf(whole, step), other[round] && partOf(other[round], step)];
    const [under, over] = [sample.figures[metric], theirs?.figures[metric]];
    return under === undefined || over === undefined ? [] : { under, over, sample };
  });
  if (pairs.every(({ under, over }) => under === 0 && over === 0)) return [];
  const hasZero = pairs.some(({ under, over }) => under === 0 || over === 0);
  return pairs
    .map(({ under, over, sample }) => {
      const padding = hasZero ? (FIGURES[metric].halfCall?.(sample) ?? 0) : 0;
      return (over + padding) / (under + padding);
    })
    .filter((ratio) => ratio > 0 && ratio < Infinity);
}

export const isWorse = ({ metric, ratio }: Pick<Difference, "metric" | "ratio">): boolean =>
  ratio > 1 !== (FIGURES[metric].isHigherBetter ?? false);

/** The whole interval lies on one side of 1, whether or not that is enough for a claim. */
export const leans = ({ low, high }: Difference): boolean => (low ?? 1) > 1 || (high ?? 1) < 1;

/** The whole interval lies within what is too small to matter. */
export const isLevel = ({ low, high }: Difference): boolean =>
  low !== null && high !== null && low > 1 / LEAST_EFFECT && high < LEAST_EFFECT;
