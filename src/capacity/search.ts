export interface Trial {
  rate: number;
  held: boolean;
  /** A long run, to confirm an answer. */
  isSustained: boolean;
}

export interface JudgedTrial extends Trial {
  /** Where it broke by turning calls away: whether it said 429, and the rate that it served once its allowance was spent. */
  refusal?: { servedRate: number | undefined; isRateLimit: boolean } | undefined;
}

export interface Bounds {
  startRate: number;
  minRate: number;
  maxRate: number;
}

/** Short steps end when the rate that broke is within this factor of the rate that held. */
const RESOLUTION = 1.05;
/** Sustained runs cost minutes each, so they end at this. */
const SUSTAINED_RESOLUTION = 1.08;
/** Another failure within this factor shows that the first was no accident. */
const NEARBY = 1.15;
/** A limiter is tried a little under what it let through, since its windows do not begin with ours. */
const HEADROOM = 0.97;
/** One that lets less than this share through also counts the calls that it refuses, and gives no measure. */
const LEAST_SERVED_SHARE = 0.1;

/** The lowest rate that broke and the highest below it that held, going by each rate's last trial. */
export function bracketOf<T extends Trial>(trials: T[]): { held?: T; broken?: T } {
  // A sustained run overrules a short step.
  const sustainedRate = Math.max(
    0,
    ...trials.map((one) => (one.isSustained && one.held ? one.rate : 0)),
  );
  const latest = [...new Map(trials.map((trial) => [trial.rate, trial])).values()]
    .filter(({ rate, held }) => held || rate > sustainedRate)
    .sort((a, b) => a.rate - b.rate);
  const broken = latest.find(({ held }) => !held);
  const below = latest.filter(({ rate }) => rate < (broken?.rate ?? Infinity));
  const held = below.findLast(({ isSustained }) => isSustained) ?? below.at(-1);
  return { ...(held && { held }), ...(broken && { broken }) };
}

/** What to try next. Short steps find the edge, and sustained runs settle the answer. Undefined ends the search. */
export function nextTrial(trials: JudgedTrial[], bounds: Bounds): Omit<Trial, "held"> | undefined {
  const last = trials.at(-1);
  const sustained = trials.filter(({ isSustained }) => isSustained);
  if (sustained.length > 0) {
    // The first was asked for by a limiter's refusal, and not by short steps that found an edge.
    const isEdgeKnown =
      !trials[trials.indexOf(sustained[0] as JudgedTrial) - 1]?.refusal?.isRateLimit;
    const rate = nextSustainedRate(sustained, bounds, isEdgeKnown);
    return rate === undefined ? undefined : { rate, isSustained: true };
  }
  // Short steps share a limiter's allowance, so they can say no more of it.
  if (last?.refusal?.isRateLimit) return { rate: last.rate, isSustained: true };
  const rate = nextShortRate(trials, bounds);
  if (rate !== undefined) return { rate, isSustained: false };
  const { held } = bracketOf(trials);
  return held && { rate: held.rate, isSustained: true };
}

/** Doubles until a rate breaks, and bisects. */
function nextShortRate(
  trials: Trial[],
  { startRate, minRate, maxRate }: Bounds,
): number | undefined {
  const { held, broken } = bracketOf(trials);
  if (held === undefined) {
    if (broken === undefined) return Math.min(startRate, maxRate);
    return broken.rate > minRate ? Math.max(minRate, rounded(broken.rate / 2)) : undefined;
  }
  if (broken === undefined)
    return held.rate < maxRate ? Math.min(maxRate, rounded(held.rate * 2)) : undefined;
  if (broken.rate / held.rate > RESOLUTION) return between(held.rate, broken.rate);
  // One hiccup would otherwise cap the answer far below the truth.
  const witnesses = trials.filter(
    ({ held, rate }) => !held && rate >= broken.rate && rate <= broken.rate * NEARBY,
  );
  const tries = trials.filter(({ rate }) => rate === broken.rate);
  return witnesses.length === 1 && tries.length === 1 ? broken.rate : undefined;
}

/** Comes down in ever longer strides until a rate holds, and bisects. What a limiter served is a short cut. */
function nextSustainedRate(
  trials: JudgedTrial[],
  { minRate, maxRate }: Bounds,
  isEdgeKnown: boolean,
): number | undefined {
  const { held, broken } = bracketOf(trials);
  if (broken === undefined) {
    const canRise = held && !isEdgeKnown && held.rate < maxRate;
    return canRise ? Math.min(maxRate, rounded(2 * held.rate)) : undefined;
  }
  // It took this rate for a while and then refused it, so the same rate again will measure a limiter.
  if (broken.refusal && broken.refusal.servedRate === undefined) return broken.rate;
  const { servedRate = 0 } = broken.refusal ?? {};
  const ceiling =
    servedRate > LEAST_SERVED_SHARE * broken.rate ? Math.min(servedRate, broken.rate) : undefined;
  if (held) {
    const top = ceiling ?? broken.rate;
    return top / held.rate > SUSTAINED_RESOLUTION ? between(held.rate, top) : undefined;
  }
  if (broken.rate <= minRate) return undefined;
  const stride =
    broken.refusal && !ceiling
      ? 2
      : RESOLUTION ** (2 ** (new Set(trials.map(({ rate }) => rate)).size - 1));
  return Math.max(
    minRate,
    rounded(Math.min(broken.rate / stride, HEADROOM * (ceiling ?? Infinity))),
  );
}

const between = (low: number, high: number): number => rounded(Math.sqrt(low * high));

const rounded = (rate: number): number => Number(rate.toPrecision(3));
