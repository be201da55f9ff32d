import { median } from "../../core/numbers.ts";

/** How one long stream or call fared. */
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

export const isLost = ({ fate }: Lifetime): boolean => fate === "cut" || fate === "silent";

const lastByteMs = ({ ageMs, silenceMs }: Lifetime): number => ageMs - silenceMs;

/** Bytes kept coming for a while, which an opening event alone does not show. */
const hadTraffic = (lifetime: Lifetime): boolean =>
  lastByteMs(lifetime) > 2 * lifetime.longestSilenceMs + 200;

/** No idle limit explains the loss of a stream that had lived through as long a silence. */
function wasLostInTraffic(lifetime: Lifetime): boolean {
  if (lifetime.fate !== "cut") return lifetime.fate === "silent" && hadTraffic(lifetime);
  // A write deadline fires only at the next write, one whole silence later.
  const usualSilenceMs = lifetime.longestSilenceMs * 1.25 + 50;
  return lifetime.silenceMs < usualSilenceMs && usualSilenceMs < lifetime.ageMs;
}

/** What limit the lost holds met, if any. `witnesses` are busy streams on the same path. */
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
    ({ ageMs }) => flowedUntilMs > Math.min(ageMs * 1.2, ageMs + 2000),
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
  const limit = lost.some(({ ageMs }) => flowedUntilMs > ageMs * 0.8) ? "idle" : "unknown";
  return { limit, cutAfterMs: quietMs(lost), isUpperBound: true, isRepeated };
}

/** A limit cuts each stream at its own time. A restart cuts them at one moment, whenever they began. */
export function wereCutTogether(lifetimes: Lifetime[]): boolean {
  const cut = lifetimes.filter(({ fate }) => fate === "cut");
  const spreadMs = (timeOf: (lifetime: Lifetime) => number) =>
    Math.max(...cut.map(timeOf)) - Math.min(...cut.map(timeOf));
  const [beganMs, endedMs] = [
    spreadMs((one) => one.startMs),
    spreadMs((one) => one.startMs + one.ageMs),
  ];
  return cut.length > 1 && endedMs < beganMs / 2;
}

/** When a call is overdue, if an equal one took `tookMs`. */
export const overdueMs = (tookMs: number): number => tookMs * 1.05 + 2000;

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
    const stillFlows = silenceMs < 1.5 * longestSilenceMs + 500;
    const hasStopped = silenceMs > 5 * longestSilenceMs + 2000;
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
    .filter((gapMs) => gapMs > 50);
  const [firstMs = 0] = gapsMs;
  // A lone comment is a greeting, unless it came late and the next one is not yet due.
  return gapsMs.length > 1 || firstMs > Math.max(1000, ageMs / 2) ? median(gapsMs) : undefined;
}
