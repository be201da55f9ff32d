import type { Point, Unit } from "../../metrics/series.ts";
import { duringLoad } from "./coverage.ts";
import { type Measure, trendOf, warmUpMs } from "./trend.ts";

const HOUR_MS = 3600e3;
/** The rise that counts. Each process's heap finds its size in about 40 MB, however sound the program. */
const LIMITS = { bytes: { least: 40 * 2 ** 20, share: 0.1 }, count: { least: 10, share: 0.2 } };
/** Fewer readings may all have caught a peak. */
const LEAST_READINGS = 3;
/** More would take a steep leak for noise, and fewer noise for a floor. */
const NEXT_LOWEST = 4;
/** A steady leak puts a third of its rise between the last two quarters. With under half of that, it has stopped. */
const STILL_GROWING_SHARE = 1 / 6;
/** A program that warms up may take this many times its first size, limit included. */
const WARM_UP_MULTIPLE = 2;

/** From the gravest. */
export const GROWTH_KINDS = ["growing", "levelled", "late", "unclear", "released", "flat"] as const;

export interface Growth {
  kind: (typeof GROWTH_KINDS)[number];
  /** Two readings, as the chart has them. */
  from: Point;
  to: Point;
  perHour: number;
  limit: number;
  /** The most that it may have risen. */
  most: number;
  /** The lowest reading after the load, where there was a cool-down. */
  afterCoolDown: number | undefined;
}

/** Garbage collection makes saw teeth, and only their lowest points are memory in use. */
const lowest = (points: Point[]): Point => points.reduce((a, b) => (b[1] < a[1] ? b : a));

/** How one process's readings moved. Undefined where they are too few. */
export function growthOf(
  points: Point[],
  loadEndMs: number,
  unit: Unit,
  processCount = 1,
): Growth | undefined {
  const loaded = duringLoad(points, loadEndMs);
  const [first = [0, 0]] = loaded;
  const warmMs = first[0] + warmUpMs((loaded.at(-1)?.[0] ?? 0) - first[0]);
  const warm = loaded.filter(([atMs]) => atMs >= warmMs);
  const cooling = points.filter(([atMs]) => atMs > loadEndMs);
  const { least, share } = LIMITS[unit];
  const gauge: Measure<Point> = {
    read(some) {
      // The lowest reading is about as sure as the next few are near it.
      const [value = 0, ...next] = some.map(([, one]) => one).sort((a, b) => a - b);
      const reach = (next.slice(0, NEXT_LOWEST).at(-1) ?? value) - value;
      return { value, low: value - reach, high: value + reach };
    },
    limitFrom: (level) => Math.max((unit === "bytes" ? processCount : 1) * least, share * level),
    leastSamples: LEAST_READINGS,
  };
  const underLoad = trendOf(warm, gauge);
  if (underLoad === undefined) return undefined;
  const toTheEnd = trendOf([...warm, ...cooling.slice(-LEAST_READINGS)], gauge);
  const trend = underLoad.kind === "steady" && toTheEnd?.kind === "late" ? toTheEnd : underLoad;

  const [early, late] = [lowest(trend.early), lowest(trend.late)];
  const { limit, most } = trend;
  const hasSwollen =
    unit === "bytes" && late[1] > WARM_UP_MULTIPLE * (first[1] + limit) && trend.kind === "steady";
  const from = hasSwollen ? first : early;
  const before = lowest(warm.slice(Math.floor(warm.length / 2)));
  const isGrowing = late[1] - before[1] > STILL_GROWING_SHARE * (late[1] - early[1]);
  const afterCoolDown = cooling.length > 1 ? lowest(cooling)[1] : undefined;

  const kinds = { steady: "flat", risen: isGrowing ? "growing" : "levelled" } as const;
  const kind = hasSwollen
    ? "levelled"
    : ({ late: "late", unclear: "unclear", ...kinds } as const)[trend.kind];
  const cameBack =
    kind !== "flat" && kind !== "unclear" && (afterCoolDown ?? Infinity) <= from[1] + limit;
  return {
    kind: cameBack ? "released" : kind,
    from,
    to: trend.kind === "risen" ? lowest(trend.late.slice(-LEAST_READINGS)) : late,
    perHour: ((late[1] - early[1]) * HOUR_MS) / (late[0] - early[0]),
    ...{ limit, most, afterCoolDown },
  };
}
