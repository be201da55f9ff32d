import { z } from "zod";
import { sum } from "../core/numbers.ts";
import { amount, count } from "../core/saved.ts";
import { roundMs } from "./histogram.ts";

/** Each bucket is 4.4% wider than the last, so a value is read back within 2.2%. */
const BUCKETS_PER_DOUBLING = 16;
/** From a microsecond to three days. */
const BUCKETS = 38 * BUCKETS_PER_DOUBLING;

export const sketchSchema = z
  .object({
    first: count.max(BUCKETS),
    counts: z.array(count).max(BUCKETS),
    maxMs: amount,
    sumMs: amount,
  })
  .describe("counts[i] is the number of values near 2^((first + i + 0.5) / 16) microseconds");

/**
 * A coarse histogram as plain numbers. Hundreds can be merged in mid-run without the pause that
 * decoding as many HdrHistograms would add to the calls in flight.
 */
export type Sketch = z.infer<typeof sketchSchema>;

export const newSketch = (): Sketch => ({ first: 0, counts: [], maxMs: 0, sumMs: 0 });

export function addSample(sketch: Sketch, ms: number): void {
  const exact = Math.log2(Math.max(1, ms * 1000)) * BUCKETS_PER_DOUBLING;
  addCount(sketch, Math.min(BUCKETS - 1, Math.floor(exact)), 1);
  if (ms > sketch.maxMs) sketch.maxMs = ms;
  sketch.sumMs += ms;
}

export function addSketch(sketch: Sketch, { first, counts, maxMs, sumMs }: Sketch): void {
  for (let index = 0; index < counts.length; index++)
    addCount(sketch, first + index, counts[index] as number);
  sketch.maxMs = Math.max(sketch.maxMs, maxMs);
  sketch.sumMs += sumMs;
}

function addCount(sketch: Sketch, bucket: number, added: number): void {
  const { counts } = sketch;
  if (counts.length === 0) sketch.first = bucket;
  for (; sketch.first > bucket; sketch.first--) counts.unshift(0);
  const index = bucket - sketch.first;
  while (counts.length <= index) counts.push(0);
  counts[index] = (counts[index] as number) + added;
}

const middleMs = ({ first, maxMs }: Sketch, index: number): number =>
  Math.min(maxMs, 2 ** ((first + index + 0.5) / BUCKETS_PER_DOUBLING) / 1000);

export const sketchValues = (sketch: Sketch): [ms: number, count: number][] =>
  sketch.counts.map((one, index) => [middleMs(sketch, index), one]);

/** NaN where there is no sample. A percent outside 0 to 100 gives the least or the greatest. */
export function sketchPercentileMs(sketch: Sketch, percent: number): number {
  const { counts, maxMs } = sketch;
  if (counts.length === 0) return Number.NaN;
  if (percent >= 100) return roundMs(maxMs);
  let left = Math.ceil((sum(counts) * percent) / 100);
  const index = counts.findIndex((one) => {
    left -= one;
    return left <= 0;
  });
  return roundMs(middleMs(sketch, index));
}

export function summariseSketch(sketch: Sketch) {
  const at = (percent: number) => sketchPercentileMs(sketch, percent);
  return sketch.counts.length === 0 ? null : { p50: at(50), p99: at(99), max: at(100) };
}
