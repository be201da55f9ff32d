export interface Trial {
  /** Flows a second, or users. */
  level: number;
  held: boolean;
  /** A long run, to confirm an answer. */
  isSustained: boolean;
}

export interface JudgedTrial extends Trial {
  /** Where it broke by turning calls away: whether it said 429, and the level that it served once its allowance was spent. */
  refusal?: { servedLevel: number | undefined; isRateLimit: boolean } | undefined;
}

export interface Bounds {
  start: number;
  least: number;
  most: number;
  /** Levels are whole numbers. */
  isWhole?: boolean;
}

/** Short steps end when the level that broke is within this factor of the level that held. */
const RESOLUTION = 1.05;
/** Sustained runs cost minutes each, so they end at this. */
const SUSTAINED_RESOLUTION = 1.08;
/** Another failure within this factor shows that the first was no accident. */
export const NEARBY = 1.15;
/** A limiter is tried a little under what it let through, since its windows do not begin with ours. */
const HEADROOM = 0.97;
/** One that lets less than this share through also counts the calls that it refuses, and gives no measure. */
const LEAST_SERVED_SHARE = 0.1;

/** The lowest level that broke and the highest below it that held, going by each level's last trial. */
export function bracketOf<T extends Trial>(trials: T[]): { held?: T; broken?: T } {
  // A sustained run overrules a short step.
  const sustainedLevel = Math.max(
    0,
    ...trials.map((one) => (one.isSustained && one.held ? one.level : 0)),
  );
  const latest = [...new Map(trials.map((trial) => [trial.level, trial])).values()]
    .filter(({ level, held }) => held || level > sustainedLevel)
    .sort((a, b) => a.level - b.level);
  const broken = latest.find(({ held }) => !held);
  const below = latest.filter(({ level }) => level < (broken?.level ?? Infinity));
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
    const level = nextSustainedLevel(sustained, bounds, isEdgeKnown);
    return level === undefined ? undefined : { level, isSustained: true };
  }
  // Short steps share a limiter's allowance, so they can say no more of it.
  if (last?.refusal?.isRateLimit) return { level: last.level, isSustained: true };
  const level = nextShortLevel(trials, bounds);
  if (level !== undefined) return { level, isSustained: false };
  const { held } = bracketOf(trials);
  return held && { level: held.level, isSustained: true };
}

/** Doubles until a level breaks, and bisects. */
function nextShortLevel(trials: Trial[], bounds: Bounds): number | undefined {
  const { start, least, most } = bounds;
  const { held, broken } = bracketOf(trials);
  if (held === undefined) {
    if (broken === undefined) return Math.min(start, most);
    return broken.level > least ? Math.max(least, rounded(broken.level / 2, bounds)) : undefined;
  }
  if (broken === undefined)
    return held.level < most ? Math.min(most, rounded(held.level * 2, bounds)) : undefined;
  const middle = between(held.level, broken.level, RESOLUTION, bounds);
  if (middle !== undefined) return middle;
  // One hiccup would otherwise cap the answer far below the truth.
  const witnesses = trials.filter(
    ({ held, level }) => !held && level >= broken.level && level <= broken.level * NEARBY,
  );
  const tries = trials.filter(({ level }) => level === broken.level);
  return witnesses.length === 1 && tries.length === 1 ? broken.level : undefined;
}

/** Comes down in ever longer strides until a level holds, and bisects. What a limiter served is a short cut. */
function nextSustainedLevel(
  trials: JudgedTrial[],
  bounds: Bounds,
  isEdgeKnown: boolean,
): number | undefined {
  const { least, most } = bounds;
  const { held, broken } = bracketOf(trials);
  if (broken === undefined) {
    const canRise = held && !isEdgeKnown && held.level < most;
    return canRise ? Math.min(most, rounded(2 * held.level, bounds)) : undefined;
  }
  // It took this level for a while and then refused it, so the same level again will measure a limiter.
  if (broken.refusal && broken.refusal.servedLevel === undefined) return broken.level;
  const { servedLevel = 0 } = broken.refusal ?? {};
  const ceiling =
    servedLevel > LEAST_SERVED_SHARE * broken.level
      ? Math.min(servedLevel, broken.level)
      : undefined;
  if (held) return between(held.level, ceiling ?? broken.level, SUSTAINED_RESOLUTION, bounds);
  if (broken.level <= least) return undefined;
  const stride =
    broken.refusal && !ceiling
      ? 2
      : RESOLUTION ** (2 ** (new Set(trials.map(({ level }) => level)).size - 1));
  return Math.max(
    least,
    rounded(Math.min(broken.level / stride, HEADROOM * (ceiling ?? Infinity)), bounds),
  );
}

/** Undefined if the two are close enough, or have no level between them. */
function between(low: number, high: number, resolution: number, bounds: Bounds) {
  const middle = Math.max(rounded(Math.sqrt(low * high), bounds), bounds.isWhole ? low + 1 : 0);
  return high / low > resolution && middle < high ? middle : undefined;
}

function rounded(level: number, { isWhole }: Bounds): number {
  const short = Number(level.toPrecision(3));
  return isWhole ? Math.floor(short) : short;
}
