import { isMainThread } from "node:worker_threads";
import hdr from "hdr-histogram-js";
import { z } from "zod";
import { amount, count } from "../core/saved.ts";

/** Longer than any call may take. */
const HIGHEST_US = 2 * 86400e6;
const SIGNIFICANT_DIGITS = 3;

export const summarySchema = z
  .object({
    count,
    ...{ min: amount, mean: amount, p50: amount, p90: amount },
    ...{ p95: amount, p99: amount, p999: amount, max: amount },
  })
  .refine(({ min, p50, p90, p95, p99, p999, max }) =>
    [min, p50, p90, p95, p99, p999, max].every((ms, at, all) => ms >= (all[at - 1] ?? 0)),
  );
type Summary = z.infer<typeof summarySchema>;

/** A histogram as plain data. Null where there is no sample. */
export type Encoded = { minMs: number; maxMs: number; sumMs: number; hdrUs: string } | null;

/** The filled buckets of each encoded histogram, since judges read one many times and decoding is slow. */
const buckets = new WeakMap<object, [us: number, count: number][]>();

export const roundMs = (ms: number): number => Math.round(ms * 1000) / 1000;

/** The library finds a bucket with logarithms and powers; a small value needs only shifts. */
class Counts extends hdr.Float64Histogram {
  override countsArrayIndex(us: number): number {
    if (us >= 2 ** 31) return super.countsArrayIndex(us);
    const halfBits = this.subBucketHalfCountMagnitude;
    const bucket = Math.max(0, 31 - halfBits - Math.clz32(us));
    return (bucket << halfBits) + (us >> bucket);
  }
}

/** The end of each bucket that holds something, and how much. */
function bucketsOf(counts: hdr.JsHistogram): [us: number, count: number][] {
  const filled: [number, number][] = [];
  for (let index = 0, left = counts.totalCount; left > 0; index++) {
    const times = counts.getCountAtIndex(index);
    if (times > 0)
      filled.push([counts.highestEquivalentValue(counts.valueFromIndex(index)), times]);
    left -= times;
  }
  return filled;
}

const newCounts = () => new Counts(1, HIGHEST_US, SIGNIFICANT_DIGITS);
/** Counts take 240 KB, and many a histogram never gets a sample. */
const NO_COUNTS = newCounts();

/** Durations, to three digits and in fixed memory. The least, greatest and mean are exact. */
export class Histogram {
  minMs = Infinity;
  maxMs = 0;
  sumMs = 0;
  #counts = NO_COUNTS;

  /** The union of some encoded histograms. */
  static of(...parts: Encoded[]): Histogram {
    const all = new Histogram();
    for (const part of parts) {
      if (part === null) continue;
      const filled =
        buckets.get(part) ??
        bucketsOf(hdr.decodeFromCompressedBase64(part.hdrUs, 64) as hdr.JsHistogram);
      buckets.set(part, filled);
      for (const [us, times] of filled) all.#add(us, times);
      all.minMs = Math.min(all.minMs, part.minMs);
      all.maxMs = Math.max(all.maxMs, part.maxMs);
      all.sumMs += part.sumMs;
    }
    return all;
  }

  get count(): number {
    return this.#counts.totalCount;
  }

  record(ms: number, times = 1): void {
    // NaN would corrupt the counts silently.
    const value = Math.max(0, ms) || 0;
    this.#add(Math.min(HIGHEST_US, Math.round(value * 1000)), times);
    if (value < this.minMs) this.minMs = value;
    if (value > this.maxMs) this.maxMs = value;
    this.sumMs += value * times;
  }

  /** 0 where there is no sample. */
  percentileMs(percent: number): number {
    return this.#clamp(this.#counts.getValueAtPercentile(percent));
  }

  /** Each recorded value, rounded up to its bucket's end, with how often it occurred. */
  values(): [ms: number, count: number][] {
    return bucketsOf(this.#counts).map(([us, times]) => [this.#clamp(us), times]);
  }

  countWhere(isCounted: (ms: number) => boolean): number {
    return this.values().reduce((total, [ms, times]) => total + (isCounted(ms) ? times : 0), 0);
  }

  summary(): Summary | null {
    if (this.count === 0) return null;
    const at = (percent: number) => roundMs(this.percentileMs(percent));
    return {
      count: this.count,
      min: roundMs(this.minMs),
      mean: roundMs(this.sumMs / this.count),
      p50: at(50),
      p90: at(90),
      p95: at(95),
      p99: at(99),
      p999: at(99.9),
      max: roundMs(this.maxMs),
    };
  }

  encode(): Encoded {
    if (this.count === 0) return null;
    const { minMs, maxMs, sumMs } = this;
    const encoded = { minMs, maxMs, sumMs, hdrUs: hdr.encodeIntoCompressedBase64(this.#counts) };
    // What a worker encodes is read on another thread, and calls would wait for this in vain.
    if (isMainThread) buckets.set(encoded, bucketsOf(this.#counts));
    return encoded;
  }

  #add(us: number, times: number): void {
    if (this.#counts === NO_COUNTS) this.#counts = newCounts();
    this.#counts.recordValueWithCount(us, times);
  }

  #clamp(us: number): number {
    return Math.min(this.maxMs, Math.max(this.minMs, us / 1000));
  }
}
