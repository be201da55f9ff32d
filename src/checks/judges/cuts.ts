import { median } from "../../core/numbers.ts";

/** How one long stream or call fared during the hold. */
export interface Lifetime {
  startMs: number;
  /** At its cut, or when we stopped watching. */
  ageMs: number;
  /** Since its last byte. */
  silenceMs: number;
  /** The longest silence that a byte ended. */
  longestSilenceMs: number;
  /** `silent`: it stayed open and stopped delivering. `unproven`: it stayed open, and nothing was due on it. */
  fate: "delivers" | "unproven" | "cut" | "silent";
}

export interface Cut {
  limit: "idle" | "total" | "unknown";
  /** Of silence for an idle limit, and of age for a total one. */
  cutAfterMs: number;
  /** Found only afterwards, so `cutAfterMs` is an upper bound. */
  isUpperBound: boolean;
  /** One cut alone may be chance. */
  isRepeated: boolean;
}

/** Traffic has to outlast two of its own longest gaps, and the opening events. */
const TRAFFIC = { gaps: 2, openingMs: 200 };
/** How much longer than its longest so far a silence may be, and still be part of the usual rhythm. */
const USUAL_SILENCE = { times: 1.25, plusMs: 50 };
/** The same for a call that is still open, whose tool may be uneven. */
const FLOWING_SILENCE = { times: 1.5, plusMs: 500 };
/** No tool that has reported steadily pauses this long. */
const DEAD_SILENCE = { times: 5, plusMs: 2000 };
/** How much longer than its twin a call may take. */
const OVERDUE = { times: 1.05, plusMs: 2000 };
/** A busy stream outlived a cut if it lasted this much longer, by either measure. */
const OUTLIVED = { times: 1.2, plusMs: 2000 };
/** Traffic for this share of a hold rules out a limit on the total length. */
const NEARLY_ALL = 0.8;
/** Streams that began closer together than this cannot tell a limit from a restart. */
const APART_MS = 200;
/** A proxy's timers are at least this exact. */
const AGREEMENT_MS = 300;
/** Reads this close are one write, not two keep-alives. */
const SAME_WRITE_MS = 50;
/** A comment that comes this soon greets the client, and says nothing of later ones. */
const GREETING_MS = 1000;

const stretched = (ms: number, by: { times: number; plusMs: number }): number =>
  ms * by.times + by.plusMs;

export const isLost = ({ fate }: Lifetime): boolean => fate === "cut" || fate === "silent";

const lastByteMs = ({ ageMs, silenceMs }: Lifetime): number => ageMs - silenceMs;

/** Bytes kept coming for a while, which an opening event alone does not show. */
const hadTraffic = (lifetime: Lifetime): boolean =>
  lastByteMs(lifetime) > TRAFFIC.gaps * lifetime.longestSilenceMs + TRAFFIC.openingMs;

/** No idle limit explains the loss of a stream that had lived through as long a silence. */
function wasLostInTraffic(lifetime: Lifetime): boolean {
  if (lifetime.fate !== "cut") return lifetime.fate === "silent" && hadTraffic(lifetime);
  // A write deadline fires only at the next write, one whole silence later.
  const usualSilenceMs = stretched(lifetime.longestSilenceMs, USUAL_SILENCE);
  return lifetime.silenceMs < usualSilenceMs && usualSilenceMs < lifetime.ageMs;
}

/** What limit the lost streams met, if any. `witnesses` are busy streams on the same path. */
export function cutOf(lifetimes: Lifetime[], witnesses: Lifetime[] = []): Cut | undefined {
  const lost = lifetimes.filter(isLost);
  if (lost.length === 0) return undefined;
  const isRepeated = lost.length > 1;
  const all = [...lifetimes, ...witnesses];
  const inTraffic = all.filter(wasLostInTraffic);
  const timed = lost.filter((one) => one.fate === "cut" && !inTraffic.includes(one));
  const flowedUntilMs = Math.max(...all.map(lastByteMs));
  const quietMs = (some: Lifetime[]) => median(some.map(({ silenceMs }) => silenceMs));

  const wasOutlived = timed.some(
    ({ ageMs }) => flowedUntilMs > Math.min(ageMs * OUTLIVED.times, ageMs + OUTLIVED.plusMs),
  );
  if (wasOutlived)
    return { limit: "idle", cutAfterMs: quietMs(timed), isUpperBound: false, isRepeated };
  if (inTraffic.length > 0) {
    const endsMs = [...inTraffic, ...timed].map((one) =>
      one.fate === "cut" ? one.ageMs : lastByteMs(one),
    );
    return { limit: "total", cutAfterMs: Math.min(...endsMs), isUpperBound: false, isRepeated };
  }
  if (timed.length > 0)
    return { limit: "unknown", cutAfterMs: quietMs(timed), isUpperBound: false, isRepeated };
  // They fell silent at some time in the hold, so traffic has to have lasted for nearly all of it.
  const limit = lost.some(({ ageMs }) => flowedUntilMs > ageMs * NEARLY_ALL) ? "idle" : "unknown";
  return { limit, cutAfterMs: quietMs(lost), isUpperBound: true, isRepeated };
}

/**
 * Whether two streams that began at different times were cut at the same age, or after the same
 * silence. A limit does that. A restart, of all instances at once or in turn, does not.
 */
export function cutsAgree(lifetimes: Lifetime[], { limit }: Cut): boolean {
  const cut = lifetimes.filter(({ fate }) => fate === "cut");
  // A restart closes its connections, so streams that only fell silent met something else.
  if (cut.length === 0) return true;
  const measureOf = (one: Lifetime) => (limit === "total" ? one.ageMs : one.silenceMs);
  return cut.some((one) =>
    cut.some((other) => {
      const apartMs = one.startMs - other.startMs;
      const offMs = Math.abs(measureOf(one) - measureOf(other));
      return apartMs > APART_MS && offMs < Math.min(apartMs / 2, AGREEMENT_MS);
    }),
  );
}

/** When a call is overdue, if an equal one took `tookMs`. */
export const overdueMs = (tookMs: number): number => stretched(tookMs, OVERDUE);

/** Decides the fate of equal calls, some of which were still open when we gave up. */
export function settleFates(lifetimes: Lifetime[]): Lifetime[] {
  const finished = lifetimes.filter(({ fate }) => fate === "delivers");
  // Where a quiet one got through, silence is not to blame: the server may take calls in turn.
  const dueMs = finished.every(hadTraffic)
    ? Math.min(...finished.map(({ ageMs }) => ageMs))
    : Infinity;
  return lifetimes.map((lifetime) => {
    const { fate, ageMs, silenceMs, longestSilenceMs } = lifetime;
    if (fate !== "unproven") return lifetime;
    const stillFlows = silenceMs < stretched(longestSilenceMs, FLOWING_SILENCE);
    const hasStopped = silenceMs > stretched(longestSilenceMs, DEAD_SILENCE);
    if (hadTraffic(lifetime) && (stillFlows || hasStopped))
      return { ...lifetime, fate: stillFlows ? "delivers" : "silent" };
    if (ageMs < overdueMs(dueMs)) return lifetime;
    // Its twin finished long ago, so its own result was lost at about that time.
    return {
      ...lifetime,
      fate: "silent",
      ageMs: dueMs,
      silenceMs: Math.max(0, dueMs - lastByteMs(lifetime)),
    };
  });
}

const KEEP_ALIVE = /^(:|event: ?(ping|heartbeat))|"ping"/m;

/** The interval of what a server sends only to keep a stream open. Times count from its start. */
export function keepAliveMsOf(
  reads: { atMs: number; text: string }[],
  ageMs: number,
): number | undefined {
  const gapsMs = reads
    .flatMap(({ atMs, text }, index) =>
      KEEP_ALIVE.test(text) ? atMs - (reads[index - 1]?.atMs ?? 0) : [],
    )
    .filter((gapMs) => gapMs > SAME_WRITE_MS);
  const [firstMs = 0] = gapsMs;
  // A lone comment is a greeting, unless it came late and the next one is not yet due.
  return gapsMs.length > 1 || firstMs > Math.max(GREETING_MS, ageMs / 2)
    ? median(gapsMs)
    : undefined;
}
