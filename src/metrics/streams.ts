import { z } from "zod";
import { sum } from "../core/numbers.ts";
import { count, offsetMs } from "../core/saved.ts";
import { pointsSchema, Series } from "./series.ts";

/** A sample this large shows any pattern that a tenth of the streams share. */
const MAX_DROPS = 2000;

const dropSchema = z.object({ atMs: offsetMs, ageMs: offsetMs, silenceMs: offsetMs });
export type Drop = z.infer<typeof dropSchema>;

export const streamsSchema = z.object({
  wanted: count,
  peakOpen: count,
  dropped: count,
  drops: z.array(dropSchema).describe("All of them, or an even sample"),
  open: pointsSchema,
});
export type Streams = z.infer<typeof streamsSchema>;

/** What becomes of the quiet clients' streams. */
export class StreamRecorder {
  #open = 0;
  #peakOpen = 0;
  #dropped = 0;
  readonly #drops: Drop[] = [];
  readonly #series = new Series();

  get open(): number {
    return this.#open;
  }

  onOpen(): void {
    this.#peakOpen = Math.max(this.#peakOpen, ++this.#open);
  }

  /** A stream that the server ended as the protocol allows has no `drop`. */
  onEnd(drop: Drop | undefined): void {
    this.#open--;
    if (drop === undefined) return;
    // Reservoir sampling: every drop is as likely to be kept as any other.
    const slot =
      this.#dropped < MAX_DROPS ? this.#dropped : Math.floor(Math.random() * (this.#dropped + 1));
    if (slot < MAX_DROPS) this.#drops[slot] = drop;
    this.#dropped++;
  }

  sample(elapsedMs: number): void {
    this.#series.add(elapsedMs, this.#open);
  }

  /** Drops are timed on the clock of `performance.now`, since some come before the start is known. */
  snapshot(wanted: number, startMs: number): Streams {
    const drops = this.#drops.map(({ atMs, ageMs, silenceMs }) => ({
      atMs: Math.round(atMs - startMs),
      ageMs: Math.round(ageMs),
      silenceMs: Math.round(silenceMs),
    }));
    return {
      wanted,
      peakOpen: this.#peakOpen,
      dropped: this.#dropped,
      drops,
      open: structuredClone(this.#series.points),
    };
  }
}

/** `atOnce` gives what the parts amount to at one time. */
export function mergeStreams(
  parts: Streams[],
  atOnce: (counts: number[]) => number,
): Streams | undefined {
  if (parts.length === 0) return undefined;
  const openAt = (atMs: number, { open }: Streams) =>
    (open.findLast(([ms]) => ms <= atMs) ?? open[0])?.[1] ?? 0;
  const longest = parts.reduce((a, b) => (b.open.length > a.open.length ? b : a));
  const drops = parts.flatMap((part) => part.drops);
  return {
    wanted: atOnce(parts.map((part) => part.wanted)),
    peakOpen: atOnce(parts.map((part) => part.peakOpen)),
    dropped: sum(parts.map((part) => part.dropped)),
    drops: drops.filter((_, index) => index % Math.ceil(drops.length / MAX_DROPS) === 0),
    open: longest.open.map(([atMs]) => [atMs, atOnce(parts.map((part) => openAt(atMs, part)))]),
  };
}
