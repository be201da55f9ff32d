import { median } from "../../core/numbers.ts";

/** How one long stream or call fared. */
export interface Hold {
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

export const isLost = ({ fate }: Hold): boolean => fate === "cut" || fate === "silent";

const lastByteMs = ({ ageMs, silenceMs }: Hold): number => ageMs - silenceMs;

/** Bytes kept coming for a while, which an opening event alone does not show. */
const hadTraffic = (hold: Hold): boolean => lastByteMs(hold) > 2 * hold.longestSilenceMs + 200;

/** No idle limit explains the loss of a stream that had lived through as long a silence. */
function wasLostInTraffic(hold: Hold): boolean {
  if (hold.fate !== "cut") return hold.fate === "silent" && hadTraffic(hold);
  // A write deadline fires only at the next write, one whole silence later.
  const usualSilenceMs = hold.longestSilenceMs * 1.25 + 50;
  return hold.silenceMs < usualSilenceMs && usualSilenceMs < hold.ageMs;
}

/** What limit the lost holds met, if any. `witnesses` are busy streams on the same path. */
export function cutOf(holds: Hold[], witnesses: Hold[] = []): Cut | undefined {
  const lost = holds.filter(isLost);
  if (lost.length === 0) return undefined;
  const isRepeated = lost.length > 1;
  const all = [...holds, ...witnesses];
  const inTraffic = all.filter(wasLostInTraffic);
  const timed = lost.filter((one) => one.fate === "cut" && !inTraffic.includes(one));
  const flowedUntilMs = Math.max(...all.map(lastByteMs));
  const quietMs = (some: Hold[]) => median(some.map(({ silenceMs }) => silenceMs));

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
export function wereCutTogether(holds: Hold[]): boolean {
  const cut = holds.filter(({ fate }) => fate === "cut");
  const spreadMs = (timeOf: (hold: Hold) => number) =>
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
export function settleFates(holds: Hold[]): Hold[] {
  const finished = holds.filter(({ fate }) => fate === "delivers");
  // Where a quiet one got through, silence is not to blame: the server may take calls in turn.
  const dueMs = finished.every(hadTraffic)
    ? Math.min(...finished.map(({ ageMs }) => ageMs))
    : Infinity;
  return holds.map((hold) => {
    const { fate, ageMs, silenceMs, longestSilenceMs } = hold;
    if (fate !== "unproven") return hold;
    const stillFlows = silenceMs < 1.5 * longestSilenceMs + 500;
    const hasStopped = silenceMs > 5 * longestSilenceMs + 2000;
    if (hadTraffic(hold) && (stillFlows || hasStopped))
      return { ...hold, fate: stillFlows ? "delivers" : "silent" };
    if (ageMs < overdueMs(dueMs)) return hold;
    // Its twin finished long ago, so its own result was lost at about that time.
    return {
      ...hold,
      fate: "silent",
      ageMs: dueMs,
      silenceMs: Math.max(0, dueMs - lastByteMs(hold)),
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
