import { z } from "zod";
import { sum } from "../core/numbers.ts";
import { roundMs } from "./histogram.ts";

/** Each bucket is 4.4% wider than the last, so a value is read back within 2.2%. */
const BUCKETS_PER_DOUBLING = 16;
const BUCKETS = 38 * BUCKETS_PER_DOUBLING;

export const sketchSchema = z
  .object({
    first: z.int().min(0).max(BUCKETS),
    counts: z.array(z.number()).max(BUCKETS),
    maxMs: z.number(),
    sumMs: z.number(),
  })
  .describe("counts[i] is the number of values near 2^((first + i + 0.5) / 16) microseconds");

/**
 * A coarse histogram as plain numbers. Hundreds can be merged in mid-run without the pause that
 * decoding as many HdrHistograms would add to the calls in flight.
 */
type Sketch = z.infer<typeof sketchSchema>;

/** Fills one sketch after another. */
export class SketchBuilder {
  readonly #counts = new Float64Array(BUCKETS);
  #maxMs = 0;
  #sumMs = 0;

  record(ms: number): void {
    const exact = Math.log2(Math.max(1, ms * 1000)) * BUCKETS_PER_DOUBLING;
    const bucket = Math.min(BUCKETS - 1, Math.floor(exact));
    this.#counts[bucket] = (this.#counts[bucket] ?? 0) + 1;
    if (ms > this.#maxMs) this.#maxMs = ms;
    this.#sumMs += ms;
  }

  take(): Sketch {
    const first = Math.max(0, this.#counts.findIndex(Boolean));
    const counts = Array.from(
      this.#counts.subarray(first, this.#counts.findLastIndex(Boolean) + 1),
    );
    const sketch = { first, counts, maxMs: this.#maxMs, sumMs: this.#sumMs };
    this.#counts.fill(0);
    this.#maxMs = 0;
    this.#sumMs = 0;
    return sketch;
  }
}

export function mergeSketches(a: Sketch, b: Sketch): Sketch {
  if (a.counts.length === 0 || b.counts.length === 0) return a.counts.length === 0 ? b : a;
  const first = Math.min(a.first, b.first);
  const length = Math.max(a.first + a.counts.length, b.first + b.counts.length) - first;
  const countAt = (sketch: Sketch, index: number) =>
    sketch.counts[first + index - sketch.first] ?? 0;
  const counts = Array.from({ length }, (_, index) => countAt(a, index) + countAt(b, index));
  return { first, counts, maxMs: Math.max(a.maxMs, b.maxMs), sumMs: a.sumMs + b.sumMs };
}

/** NaN where there is no sample. */
export function sketchPercentileMs({ first, counts, maxMs }: Sketch, percent: number): number {
  if (counts.length === 0) return Number.NaN;
  let left = Math.ceil((sum(counts) * percent) / 100);
  const index = counts.findIndex((count) => {
    left -= count;
    return left <= 0;
  });
  return roundMs(
    percent === 100
      ? maxMs
      : Math.min(maxMs, 2 ** ((first + index + 0.5) / BUCKETS_PER_DOUBLING) / 1000),
  );
}

export function summariseSketch(sketch: Sketch) {
  const at = (percent: number) => sketchPercentileMs(sketch, percent);
  return sketch.counts.length === 0 ? null : { p50: at(50), p99: at(99), max: at(100) };
}
