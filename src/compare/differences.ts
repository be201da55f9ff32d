import type { RunResult } from "../result/schema.ts";
import { COMPARED, type Compared, type Difference, type Sample } from "../result/study-schemas.ts";
import { FIGURES, sampleOf } from "./figures.ts";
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

/** Every figure of sides 1, 2, ... against side 0, tested as one family. */
export function differencesOf(pairings: Pairing[]): Difference[] {
  const estimates = pairings.flatMap((pairing, index) =>
    COMPARED.flatMap((metric) => {
      const ratios = ratiosOf(pairing, metric);
      return ratios.length === 0 ? [] : { metric, side: index + 1, ...estimateRatio(ratios) };
    }),
  );
  const tested = estimates.filter(({ spread }) => spread !== undefined);
  const believed = holm(tested.map(({ spread }) => spread?.pValue ?? 1));
  return estimates.map((estimate) => {
    const { metric, side, ratio, spread } = estimate;
    const isLarge = Math.max(ratio, 1 / ratio) >= LEAST_EFFECT;
    return {
      ...{ metric, side, ratio, low: spread?.low ?? null, high: spread?.high ?? null },
      significant: spread ? isLarge && believed[tested.indexOf(estimate)] === true : null,
    };
  });
}

function ratiosOf({ base, other }: Pairing, metric: Compared): number[] {
  const pairs = base.flatMap((sample, round) => {
    const [under, over] = [sample.figures[metric], other[round]?.figures[metric]];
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

export const isWorse = ({ metric, ratio }: Difference): boolean =>
  ratio > 1 !== (FIGURES[metric].isHigherBetter ?? false);

/** The whole interval lies within what is too small to matter. */
export const isLevel = ({ low, high }: Difference): boolean =>
  low !== null && high !== null && low > 1 / LEAST_EFFECT && high < LEAST_EFFECT;
