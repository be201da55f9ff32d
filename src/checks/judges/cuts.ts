import { median } from "../../core/numbers.ts";

/** How one long stream or call fared. */
export interface Hold {
  /** We made, or asked for, traffic on it. */
  isBusy: boolean;
  /** At its cut, or when we stopped watching. */
  ageMs: number;
  /** Since its last byte. */
  silenceMs: number;
  /** The longest silence that a byte ended. */
  longestSilenceMs: number;
  /** `silent`: it stayed open and stopped delivering. `unproven`: it stayed open, and nothing could be sent on it. */
  fate: "delivers" | "unproven" | "cut" | "silent";
}

export interface Cut {
  limit: "idle" | "total" | "unknown";
  /** Of silence for an idle limit, and of age for a total one. */
  cutAfterMs: number;
  /** Found only afterwards, so `cutAfterMs` is an upper bound. */
  isUpperBound: boolean;
  /** One cut alone may be a deploy. */
  isRepeated: boolean;
}

export const isLost = ({ fate }: Hold): boolean => fate === "cut" || fate === "silent";

/** What limit the lost holds met, if any. `witnesses` are other streams on the same path. */
export function cutOf(holds: Hold[], witnesses: Hold[] = []): Cut | undefined {
  const lost = holds.filter(isLost);
  if (lost.length === 0) return undefined;
  const isRepeated = lost.length > 1;
  const all = [...holds, ...witnesses];

  // Cut in a silence no longer than ones that it had lived through: its age is what counted.
  const inTraffic = all.filter(
    (one) =>
      isLost(one) &&
      one.longestSilenceMs * 1.25 + 50 < one.ageMs &&
      (one.fate === "silent" ? one.isBusy : one.silenceMs < one.longestSilenceMs * 1.25 + 50),
  );
  const timed = lost.filter(({ fate }) => fate === "cut");
  const quietMs = median((timed.length > 0 ? timed : lost).map(({ silenceMs }) => silenceMs));
  const ageMs = median(lost.map((one) => one.ageMs));
  const outlived = all.some(
    (one) =>
      one.isBusy &&
      one.ageMs - one.silenceMs >
        Math.min(ageMs * 1.2, ageMs + 2000) - (timed.length > 0 ? 0 : ageMs * 0.4),
  );

  if (inTraffic.length > 0 && !(outlived && timed.some((one) => !inTraffic.includes(one)))) {
    // The limit lies between the last byte that got through and the cut.
    const agesMs = [...inTraffic, ...timed].map((one) =>
      one.fate === "cut" ? one.ageMs : one.ageMs - one.silenceMs,
    );
    return { limit: "total", cutAfterMs: Math.min(...agesMs), isUpperBound: false, isRepeated };
  }
  return {
    limit: outlived ? "idle" : "unknown",
    cutAfterMs: quietMs,
    isUpperBound: timed.length === 0,
    isRepeated,
  };
}

/**
 * Decides the fate of calls that were still open when we gave up. One whose twin finished long
 * before, or whose steady traffic stopped, has gone silent. One whose traffic still flows delivers.
 */
export function settleFates(holds: Hold[]): Hold[] {
  const finishedMs = Math.min(
    ...holds.filter(({ fate }) => fate === "delivers").map(({ ageMs }) => ageMs),
  );
  return holds.map((hold) => {
    const { fate, ageMs, silenceMs, longestSilenceMs } = hold;
    if (fate !== "unproven") return hold;
    const hadTraffic = ageMs - silenceMs > 2 * longestSilenceMs + 200;
    if (hadTraffic && silenceMs < 1.5 * longestSilenceMs + 500)
      return { ...hold, fate: "delivers" };
    if (hadTraffic && silenceMs > 5 * longestSilenceMs + 2000) return { ...hold, fate: "silent" };
    if (ageMs < finishedMs * 1.05 + 2000) return hold;
    return {
      ...hold,
      fate: "silent",
      ageMs: finishedMs,
      silenceMs: Math.max(0, finishedMs - (ageMs - silenceMs)),
    };
  });
}
