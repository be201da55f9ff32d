// Sizes share the histograms of durations, in which a byte takes the place of a microsecond.
import { type Encoded, Histogram } from "./histogram.ts";

const BYTES_PER_UNIT = 1000;

export const toUnits = (bytes: number): number => bytes / BYTES_PER_UNIT;
export const toBytes = (units: number): number => Math.round(units * BYTES_PER_UNIT);

export function summariseSizes(sizes: Encoded = null): ReturnType<Histogram["summary"]> {
  const summary = Histogram.of(sizes).summary();
  if (summary === null) return null;
  const { count, ...figures } = summary;
  const inBytes = Object.entries(figures).map(([name, units]) => [name, toBytes(units)]);
  return { count, ...(Object.fromEntries(inBytes) as typeof figures) };
}
