import { z } from "zod";
import type { Histogram } from "./histogram.ts";

const MAX_KEPT = 100;
const NOTABLE_GAP_MS = 100;
const LAST_CALLS_MS = 1000;
/** A call has stalled once it has waited this long, and this many times as long as its step's quick calls take. */
const STALL = { leastMs: 1000, multiple: 10, quickPercent: 5 };

export const stretchSchema = z.object({
  startMs: z.number(),
  endMs: z.number(),
  isStall: z.boolean().describe("Calls only waited, and none failed").default(false),
});
export type Stretch = z.infer<typeof stretchSchema>;
type Span = Omit<Stretch, "isStall">;

export const lengthMs = ({ startMs, endMs }: Span): number => endMs - startMs;

export const overlapOf = (a: Span, b: Span): Span => ({
  startMs: Math.max(a.startMs, b.startMs),
  endMs: Math.min(a.endMs, b.endMs),
});

/** The time between two successes, and what became of the calls that began in it. */
interface Gap extends Span {
  failing: Span | undefined;
  /** When the first call of each step began that outlasted the gap, by that step's latencies. */
  waitingSinceMs: Map<Histogram, number>;
}

/**
 * Finds the stretches in which no call succeeded, while calls or handshakes failed or calls stalled.
 * A call counts only in the gap where it began: if a success came after that, the target was up.
 */
export class Outages {
  /** Kept even with no failure yet, since a call sent into a black hole fails only at its timeout. */
  #gaps: Gap[] = [];
  #sinceMs = 0;
  #failing: Span | undefined;

  succeeded(atMs: number): void {
    const failing = this.#failing;
    if (failing !== undefined || atMs - this.#sinceMs > NOTABLE_GAP_MS) {
      this.#gaps.push({ startMs: this.#sinceMs, endMs: atMs, failing, waitingSinceMs: new Map() });
      if (this.#gaps.length > 4 * MAX_KEPT) this.#prune();
    }
    this.#sinceMs = atMs;
    this.#failing = undefined;
  }

  /** For the call that has just succeeded, with the latencies of its step. */
  waited(beganMs: number, latencies: Histogram): void {
    if (this.#sinceMs - beganMs < STALL.leastMs) return;
    const waits = this.#gapAt(beganMs)?.waitingSinceMs;
    waits?.set(latencies, Math.min(beganMs, waits.get(latencies) ?? beganMs));
  }

  failed(beganMs: number, atMs: number): void {
    if (beganMs >= this.#sinceMs) this.#failing = spanning(this.#failing, beganMs, atMs);
    else {
      const gap = this.#gapAt(beganMs);
      if (gap) gap.failing = spanning(gap.failing, beganMs, gap.endMs);
    }
  }

  list(endOfLoadMs = Infinity): Stretch[] {
    const open = this.#failing ? [{ ...this.#failing, isStall: false }] : [];
    // Once the load has stopped, the lack of successes means something only if it began well before.
    const clipped = [...this.#gaps.flatMap(outageIn), ...open].map((one) =>
      one.startMs > endOfLoadMs - LAST_CALLS_MS
        ? { ...one, endMs: Math.max(one.startMs, Math.min(one.endMs, endOfLoadMs)) }
        : one,
    );
    return longest(clipped.filter((one) => !one.isStall || lengthMs(one) >= STALL.leastMs));
  }

  #gapAt(atMs: number): Gap | undefined {
    const gap = this.#gaps.findLast(({ startMs }) => startMs <= atMs);
    return gap && atMs < gap.endMs ? gap : undefined;
  }

  #prune(): void {
    const failing = new Set(longest(this.#gaps.flatMap((gap) => gap.failing ?? [])));
    const widest = new Set(longest(this.#gaps));
    this.#gaps = this.#gaps.filter(
      (gap) => widest.has(gap) || (gap.failing && failing.has(gap.failing)),
    );
  }
}

function outageIn({ endMs, failing, waitingSinceMs }: Gap): Stretch[] {
  let span = failing;
  for (const [latencies, sinceMs] of waitingSinceMs) {
    const waitedMs = endMs - sinceMs;
    if (waitedMs < STALL.leastMs || latencies.count === 0) continue;
    if (waitedMs >= STALL.multiple * latencies.percentileMs(STALL.quickPercent))
      span = spanning(span, sinceMs, endMs);
  }
  return span ? [{ ...span, isStall: failing === undefined }] : [];
}

const spanning = (known: Span | undefined, startMs: number, endMs: number): Span => ({
  startMs: Math.min(known?.startMs ?? startMs, startMs),
  endMs: Math.max(known?.endMs ?? endMs, endMs),
});

function longest<T extends Span>(spans: T[]): T[] {
  const kept = spans.toSorted((a, b) => lengthMs(b) - lengthMs(a)).slice(0, MAX_KEPT);
  return kept.sort((a, b) => a.startMs - b.startMs);
}

/** An outage of a split run is total only while it is total in every part. */
export const commonStretches = ([first = [], ...others]: Stretch[][]): Stretch[] =>
  others.reduce(
    (common, part) =>
      common
        .flatMap((a) => part.map((b) => ({ ...overlapOf(a, b), isStall: a.isStall && b.isStall })))
        .filter((overlap) => lengthMs(overlap) >= 0),
    first,
  );
