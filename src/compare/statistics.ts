import { sum } from "../core/numbers.ts";

const ALPHA = 0.05;

export const mean = (values: number[]): number => sum(values) / values.length;

/** P(|T| > t) for Student's t. With whole degrees of freedom it is a finite series in one angle. */
export function tTail(t: number, degrees: number): number {
  const angle = Math.atan(Math.abs(t) / Math.sqrt(degrees));
  const cosine = Math.cos(angle);
  const isOdd = degrees % 2 === 1;
  let series = 0;
  for (let power = degrees % 2, term = isOdd ? cosine : 1; power <= degrees - 2; power += 2) {
    series += term;
    term *= (cosine ** 2 * (power + 1)) / (power + 2);
  }
  const inside = Math.sin(angle) * series;
  return Math.max(0, 1 - (isOdd ? (2 / Math.PI) * (angle + inside) : inside));
}

/** The t that a 95% interval reaches to. */
export function tCritical(degrees: number): number {
  let [low, high] = [0, 20];
  while (high - low > 1e-9) {
    const middle = (low + high) / 2;
    if (tTail(middle, degrees) > ALPHA) low = middle;
    else high = middle;
  }
  return high;
}

interface Estimate {
  ratio: number;
  /** Absent with a single ratio, which says nothing about noise. */
  spread?: { low: number; high: number; pValue: number };
}

/** The geometric mean of paired ratios, with a t-interval on their logarithms. */
export function estimateRatio(ratios: number[]): Estimate {
  const logs = ratios.map(Math.log);
  const centre = mean(logs);
  const degrees = logs.length - 1;
  if (degrees === 0) return { ratio: Math.exp(centre) };
  const error = Math.sqrt(sum(logs.map((one) => (one - centre) ** 2)) / degrees / logs.length);
  const reach = tCritical(degrees) * error;
  return {
    ratio: Math.exp(centre),
    spread: {
      low: Math.exp(centre - reach),
      high: Math.exp(centre + reach),
      pValue: centre === 0 ? 1 : tTail(centre / error, degrees),
    },
  };
}

/** Holm's method: which tests to believe, so that the chance of any false claim is at most 5%. */
export function holm(pValues: number[]): boolean[] {
  const sorted = pValues.toSorted((a, b) => a - b);
  const firstDoubt = sorted.find((p, rank) => p > ALPHA / (sorted.length - rank)) ?? Infinity;
  return pValues.map((p) => p < firstDoubt);
}
