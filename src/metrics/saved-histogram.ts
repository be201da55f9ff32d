import { inflateSync } from "node:zlib";
import { z } from "zod";
import { amount } from "../core/saved.ts";
import { Histogram } from "./histogram.ts";

/** More than our range and precision need. */
const MAX_BUCKETS = 2 ** 15;
/** HdrHistogram's V2 encoding: a cookie and a length, then the same two, 32 bytes of settings and the counts. */
const [WRAPPER_BYTES, SETTINGS_AT, COUNTS_AT] = [8, 8, 40];
const MAX_BYTES = COUNTS_AT + 9 * MAX_BUCKETS;

const unpack = (packed: Buffer): Buffer =>
  inflateSync(packed.subarray(WRAPPER_BYTES), { maxOutputLength: MAX_BYTES });

export const encodedSchema = z
  .object({
    ...{ minMs: amount, maxMs: amount, sumMs: amount },
    hdrUs: z.string().refine((text) => countIn(text) > 0, { abort: true }),
  })
  .nullable()
  .describe("A compressed HdrHistogram of microseconds in base64; null where there is no sample");

let ourSettings: Buffer | undefined;

function settingsOfOurs(): Buffer {
  const sample = new Histogram();
  sample.record(1);
  return unpack(Buffer.from(sample.encode()?.hdrUs ?? "", "base64")).subarray(
    SETTINGS_AT,
    COUNTS_AT,
  );
}

/**
 * How many values a saved histogram holds, or NaN unless it is like those that we write. The
 * library trusts its input, and a few bytes can make it take any amount of time and memory.
 */
export function countIn(hdrUs: string): number {
  try {
    const bytes = unpack(Buffer.from(hdrUs, "base64"));
    ourSettings ??= settingsOfOurs();
    const isOurs =
      bytes.readUInt32BE(4) === bytes.length - COUNTS_AT &&
      bytes.subarray(SETTINGS_AT, COUNTS_AT).equals(ourSettings) &&
      bucketsIn(bytes.subarray(COUNTS_AT)) <= MAX_BUCKETS;
    return isOurs ? Histogram.of({ hdrUs, minMs: 0, maxMs: 0, sumMs: 0 }).count : Number.NaN;
  } catch {
    return Number.NaN;
  }
}

/** Each number is in 7-bit groups, the lowest first. An odd one stands for a run of empty buckets. */
function bucketsIn(counts: Buffer): number {
  let [buckets, value, scale] = [0, 0, 1];
  for (const byte of counts) {
    value += (byte & 0x7f) * scale;
    scale *= 0x80;
    if (value > Number.MAX_SAFE_INTEGER || scale > 2 ** 56) return Infinity;
    if (byte & 0x80) continue;
    buckets += value % 2 === 1 ? (value + 1) / 2 : 1;
    [value, scale] = [0, 1];
  }
  return scale === 1 ? buckets : Infinity;
}
