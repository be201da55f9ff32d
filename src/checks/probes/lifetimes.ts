import type { Recording } from "../../http/recording.ts";
import type { Lifetime } from "../judges/cuts.ts";

/** A stream that ends sooner has met no time limit. */
export const AT_ONCE_MS = 250;
/** A proxy's error page, or bytes that it lets go as it cuts, are not the stream's traffic. */
const LAST_GASP_MS = 20;

/** A share of the hold, within bounds that suit a hold of a second as well as one of hours. */
const partOfHold =
  (share: number, leastMs: number, mostMs: number) =>
  (holdMs: number): number =>
    Math.round(Math.min(mostMs, Math.max(leastMs, share * holdMs)));

/** Between the messages of a busy stream: often enough to time a cut, and no more. */
export const beatMs = partOfHold(1 / 50, 100, 1000);

/** How much later the second of two quiet streams begins, so that a limit cuts them apart. */
export const staggerMs = partOfHold(1 / 20, 300, 2000);

/** A stream's state at `atMs`, counting from `startMs`. */
export function lifetimeOf(
  stream: Recording | undefined,
  fate: Lifetime["fate"],
  atMs: number,
  startMs = stream?.startMs ?? atMs,
): Lifetime {
  const trafficMs =
    fate === "cut" && stream?.isWhole
      ? stream.reads.findLast((read) => read.atMs < atMs - LAST_GASP_MS)?.atMs
      : stream?.lastByteMs;
  const lastMs = Math.max(startMs, trafficMs ?? 0);
  return {
    fate,
    startMs,
    ageMs: atMs - startMs,
    silenceMs: Math.max(0, atMs - lastMs),
    longestSilenceMs: Math.min(stream?.longestSilenceMs ?? 0, lastMs - startMs),
  };
}

/** The server asks to be polled: it set a retry time and ended the response cleanly. */
export const endedOnPurpose = ({ end, text }: Recording): boolean =>
  end !== undefined && end.failure === undefined && /^retry: ?\d/m.test(text) && /^id:/m.test(text);
