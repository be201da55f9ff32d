import { sum } from "../core/numbers.ts";

/** The chance of a false claim that is accepted. */
const ALPHA = 0.05;
/** A first round is set aside if it lies this far from the others, and further than one in so many would by luck. */
const COLD = { oneIn: 100, leastRatio: 1.5, leastRounds: 4 };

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
  spread?: {
    low: number;
    high: number;
    /** How likely a ratio this far from the given one would be, if that were the truth. */
    chanceIf(ratio: number): number;
  };
}

const deviation = (values: number[]): number =>
  Math.sqrt(sum(values.map((one) => (one - mean(values)) ** 2)) / (values.length - 1));

/** A cold start would otherwise widen the interval until it hid any difference. */
function withoutColdStart(logs: number[]): number[] {
  const [first = 0, ...rest] = logs;
  if (logs.length < COLD.leastRounds) return logs;
  const t = (first - mean(rest)) / (deviation(rest) * Math.sqrt(1 + 1 / rest.length));
  const isFar = Math.abs(first - mean(rest)) > Math.log(COLD.leastRatio);
  return isFar && tTail(t, rest.length - 1) < 1 / COLD.oneIn ? rest : logs;
}

/** The geometric mean of paired ratios, with a t-interval on their logarithms. */
export function estimateRatio(ratios: number[]): Estimate {
  const logs = withoutColdStart(ratios.map(Math.log));
  const centre = mean(logs);
  const degrees = logs.length - 1;
  if (degrees === 0) return { ratio: Math.exp(centre) };
  const error = deviation(logs) / Math.sqrt(logs.length);
  const reach = tCritical(degrees) * error;
  return {
    ratio: Math.exp(centre),
    spread: {
      low: Math.exp(centre - reach),
      high: Math.exp(centre + reach),
      chanceIf: (ratio) => tTail((centre - Math.log(ratio)) / error || 0, degrees),
    },
  };
}

/** Holm's method: which tests to believe, so that the chance of any false claim is at most 5%. */
export function holm(pValues: number[]): boolean[] {
  const sorted = pValues.toSorted((a, b) => a - b);
  const firstDoubt = sorted.find((p, rank) => p > ALPHA / (sorted.length - rank)) ?? Infinity;
  return pValues.map((p) => p < firstDoubt);
}
