import hdr from "hdr-histogram-js";
import { z } from "zod";

/** Longer than any call may take. */
const HIGHEST_US = 2 * 86400e6;
const SIGNIFICANT_DIGITS = 3;

export const summarySchema = z.object({
  count: z.number(),
  min: z.number(),
  mean: z.number(),
  p50: z.number(),
  p90: z.number(),
  p95: z.number(),
  p99: z.number(),
  p999: z.number(),
  max: z.number(),
});
type Summary = z.infer<typeof summarySchema>;

export const encodedSchema = z
  .object({ minMs: z.number(), maxMs: z.number(), sumMs: z.number(), hdrUs: z.string() })
  .nullable()
  .describe("A compressed HdrHistogram of microseconds in base64; null where there is no sample");
export type Encoded = z.infer<typeof encodedSchema>;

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

/** Durations, to three digits and in fixed memory. The least, greatest and mean are exact. */
export class Histogram {
  minMs = Infinity;
  maxMs = 0;
  sumMs = 0;
  readonly #counts = new Counts(1, HIGHEST_US, SIGNIFICANT_DIGITS);

  /** The union of some encoded histograms. */
  static of(...parts: Encoded[]): Histogram {
    const all = new Histogram();
    for (const part of parts) {
      if (part === null) continue;
      all.#counts.add(hdr.decodeFromCompressedBase64(part.hdrUs, 64) as hdr.JsHistogram);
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
    this.#counts.recordValueWithCount(Math.min(HIGHEST_US, Math.round(value * 1000)), times);
    if (value < this.minMs) this.minMs = value;
    if (value > this.maxMs) this.maxMs = value;
    this.sumMs += value * times;
  }

  percentileMs(percent: number): number {
    return this.#clamp(this.#counts.getValueAtPercentile(percent));
  }

  /** Each recorded value, rounded up to its bucket's end, with how often it occurred. */
  *values(): Generator<[ms: number, count: number]> {
    const counts = this.#counts;
    for (let index = 0; index < counts.countsArrayLength; index++) {
      const count = counts.getCountAtIndex(index);
      if (count > 0)
        yield [this.#clamp(counts.highestEquivalentValue(counts.valueFromIndex(index))), count];
    }
  }

  countFrom(leastMs: number): number {
    let total = 0;
    for (const [ms, count] of this.values()) if (ms >= leastMs) total += count;
    return total;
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
    return { minMs, maxMs, sumMs, hdrUs: hdr.encodeIntoCompressedBase64(this.#counts) };
  }

  #clamp(us: number): number {
    return Math.min(this.maxMs, Math.max(this.minMs, us / 1000));
  }
}
