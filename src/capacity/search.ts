export interface Trial {
  rate: number;
  held: boolean;
}

interface Bounds {
  startRate: number;
  minRate: number;
  maxRate: number;
}

/** The search ends when the rate that broke is within this factor of the rate that held. */
const RESOLUTION = 1.05;
/** Another failure within this factor shows that the first was no accident. */
const NEARBY = 1.15;

/** The lowest rate that broke and the highest below it that held, going by each rate's last trial. */
export function bracketOf<T extends Trial>(trials: T[]): { held?: T; broken?: T } {
  const latest = [...new Map(trials.map((trial) => [trial.rate, trial])).values()];
  latest.sort((a, b) => a.rate - b.rate);
  const broken = latest.find(({ held }) => !held);
  const held = latest.findLast(({ rate }) => rate < (broken?.rate ?? Infinity));
  return { ...(held && { held }), ...(broken && { broken }) };
}

/** Doubles until a rate breaks, bisects, and repeats the answer. Undefined ends the search. */
export function nextRate(trials: Trial[], bounds: Bounds): number | undefined {
  const { startRate, minRate, maxRate } = bounds;
  const { held, broken } = bracketOf(trials);
  const at = (rate: number) => trials.filter((trial) => trial.rate === rate);
  if (held === undefined) {
    if (broken === undefined) return Math.min(startRate, maxRate);
    return broken.rate > minRate ? Math.max(minRate, rounded(broken.rate / 2)) : undefined;
  }
  if (broken === undefined) {
    if (held.rate < maxRate) return Math.min(maxRate, rounded(held.rate * 2));
  } else {
    if (broken.rate / held.rate > RESOLUTION) return rounded(Math.sqrt(held.rate * broken.rate));
    // One hiccup would otherwise cap the answer far below the truth.
    const witnesses = trials.filter(
      (trial) => !trial.held && trial.rate >= broken.rate && trial.rate <= broken.rate * NEARBY,
    );
    if (witnesses.length === 1 && at(broken.rate).length === 1) return broken.rate;
  }
  return at(held.rate).at(-2)?.held ? undefined : held.rate;
}

const rounded = (rate: number): number => Number(rate.toPrecision(3));
