import { z } from "zod";

const MAX_KEPT = 100;
const NOTABLE_GAP_MS = 100;
const LAST_CALLS_MS = 1000;

export const stretchSchema = z.object({ startMs: z.number(), endMs: z.number() });
export type Stretch = z.infer<typeof stretchSchema>;

export const lengthMs = ({ startMs, endMs }: Stretch): number => endMs - startMs;

/** The time between two successes, and the part of it in which calls were failing. */
interface Gap extends Stretch {
  failing?: Stretch;
}

/** Finds the stretches in which calls or handshakes failed and no call succeeded. */
export class Outages {
  /** Kept even with no failure yet, since a call sent into a black hole fails only at its timeout. */
  #gaps: Gap[] = [];
  #sinceMs = 0;
  #failing: Stretch | undefined;

  succeeded(atMs: number): void {
    const failing = this.#failing;
    if (failing !== undefined || atMs - this.#sinceMs > NOTABLE_GAP_MS) {
      this.#gaps.push({ startMs: this.#sinceMs, endMs: atMs, ...(failing && { failing }) });
      if (this.#gaps.length > 4 * MAX_KEPT) this.#prune();
    }
    this.#sinceMs = atMs;
    this.#failing = undefined;
  }

  /** A failed call counts in the gap where it began, until it ended or the gap did. */
  failed(beganMs: number, atMs: number): void {
    if (beganMs >= this.#sinceMs) {
      this.#failing = spanning(this.#failing, beganMs, atMs);
      return;
    }
    this.#failing = spanning(this.#failing, atMs, atMs);
    const gap = this.#gaps.findLast(({ startMs }) => startMs <= beganMs);
    if (gap && beganMs < gap.endMs) gap.failing = spanning(gap.failing, beganMs, gap.endMs);
  }

  /** Once the load has stopped, the lack of successes means something only if it began well before. */
  list(endOfLoadMs = Infinity): Stretch[] {
    const failing = this.#failing;
    const isLate = failing !== undefined && failing.startMs > endOfLoadMs - LAST_CALLS_MS;
    const last = failing
      ? [
          {
            ...failing,
            endMs: isLate
              ? Math.max(failing.startMs, Math.min(failing.endMs, endOfLoadMs))
              : failing.endMs,
          },
        ]
      : [];
    return longest([...this.#gaps.flatMap(({ failing }) => failing ?? []), ...last]);
  }

  #prune(): void {
    const failing = new Set(longest(this.#gaps.flatMap((gap) => gap.failing ?? [])));
    const widest = new Set(longest(this.#gaps));
    this.#gaps = this.#gaps.filter(
      (gap) => widest.has(gap) || (gap.failing && failing.has(gap.failing)),
    );
  }
}

const spanning = (known: Stretch | undefined, startMs: number, endMs: number): Stretch => ({
  startMs: Math.min(known?.startMs ?? startMs, startMs),
  endMs: Math.max(known?.endMs ?? endMs, endMs),
});

function longest(stretches: Stretch[]): Stretch[] {
  const kept = stretches.toSorted((a, b) => lengthMs(b) - lengthMs(a)).slice(0, MAX_KEPT);
  return kept.sort((a, b) => a.startMs - b.startMs);
}

/** An outage of a split run is total only while it is total in every part. */
export const commonStretches = (parts: Stretch[][]): Stretch[] =>
  parts.reduce((common, part) =>
    common
      .flatMap((a) =>
        part.map((b) => ({
          startMs: Math.max(a.startMs, b.startMs),
          endMs: Math.min(a.endMs, b.endMs),
        })),
      )
      .filter((overlap) => lengthMs(overlap) >= 0),
  );
