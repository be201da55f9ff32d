import { z } from "zod";
import type { Histogram } from "./histogram.ts";

const MAX_KEPT = 100;
const NOTABLE_GAP_MS = 100;
const LAST_CALLS_MS = 1000;
/** Calls have stalled once they have waited this long, and this many times as long as is usual. */
const STALL = { leastMs: 1000, multiple: 3 };
/** The percentiles that may count as usual, and how seldom luck may put every waiting call above it. */
const USUAL = { leastPercent: 5, mostPercent: 75, chance: 0.001 };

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
  /** The calls of each step that waited long for its end, by that step's latencies. */
  waiting: Map<Histogram, { sinceMs: number; calls: number }>;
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
      this.#gaps.push({ startMs: this.#sinceMs, endMs: atMs, failing, waiting: new Map() });
      if (this.#gaps.length > 4 * MAX_KEPT) this.#prune();
    }
    this.#sinceMs = atMs;
    this.#failing = undefined;
  }

  /** For the call that has just succeeded, with the latencies of its step. */
  waited(beganMs: number, latencies: Histogram): void {
    if (this.#sinceMs - beganMs < STALL.leastMs) return;
    const gap = this.#gapAt(beganMs);
    if (gap === undefined || gap.endMs - beganMs < STALL.leastMs) return;
    const { sinceMs = beganMs, calls = 0 } = gap.waiting.get(latencies) ?? {};
    gap.waiting.set(latencies, { sinceMs: Math.min(sinceMs, beganMs), calls: calls + 1 });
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

function outageIn({ endMs, failing, waiting }: Gap): Stretch[] {
  let span = failing;
  for (const [latencies, { sinceMs, calls }] of waiting) {
    if (latencies.count > 0 && endMs - sinceMs >= STALL.multiple * usualMs(latencies, calls))
      span = spanning(span, sinceMs, endMs);
  }
  return span ? [{ ...span, isStall: failing === undefined }] : [];
}

/**
 * How long the quickest of so many calls usually takes. One call may just be a slow one, while among
 * a hundred some would be quick. The waiting calls themselves are no guide.
 */
function usualMs(latencies: Histogram, calls: number): number {
  const percent = Math.min(USUAL.mostPercent, 100 * (1 - USUAL.chance ** (1 / calls)));
  const othersShare = 1 - calls / latencies.count;
  return latencies.percentileMs(Math.max(USUAL.leastPercent, percent * othersShare));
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
