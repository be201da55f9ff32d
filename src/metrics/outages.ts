import { z } from "zod";

const MAX_KEPT = 100;

export const stretchSchema = z.object({ startMs: z.number(), endMs: z.number() });
export type Stretch = z.infer<typeof stretchSchema>;

export const lengthMs = ({ startMs, endMs }: Stretch): number => endMs - startMs;

/** Finds the stretches in which calls or handshakes failed and no call succeeded. */
export class Outages {
  #finished: Stretch[] = [];
  #current: Stretch | undefined;
  #lastSuccessMs = 0;

  succeeded(atMs: number): void {
    this.#lastSuccessMs = atMs;
    if (this.#current === undefined) return;
    this.#finished.push(this.#current);
    this.#current = undefined;
    if (this.#finished.length > 2 * MAX_KEPT) this.#finished = longest(this.#finished);
  }

  /** A call that timed out was failing all along, but not while others still succeeded. */
  failed(sinceMs: number, atMs: number): void {
    const startMs = Math.min(atMs, Math.max(sinceMs, this.#lastSuccessMs));
    this.#current ??= { startMs, endMs: atMs };
    this.#current.startMs = Math.min(this.#current.startMs, startMs);
    this.#current.endMs = Math.max(this.#current.endMs, atMs);
  }

  list(): Stretch[] {
    return longest(this.#current ? [...this.#finished, { ...this.#current }] : this.#finished);
  }
}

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
