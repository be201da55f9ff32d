import type { Point, Unit } from "../../metrics/series.ts";
import { duringLoad } from "./coverage.ts";
import { BLOCKS, BLOCKS_APART, GROSS_MULTIPLE, inBlocks, steps, trendOf } from "./trend.ts";

const HOUR_MS = 3600e3;
const MB = 2 ** 20;
/** Each process's heap finds its size in about this much, however sound the program. */
const SETTLING_BYTES = 40 * MB;
const LAST_READINGS = 3;

export interface Growth {
  kind: "growing" | "late" | "released" | "levelled" | "flat";
  from: number;
  to: number;
  perHour: number;
  detectablePerHour: number;
  /** The lowest reading after the load, where there was a cool-down. */
  afterCoolDown: number | undefined;
}

const valuesOf = (points: Point[]) => points.map(([, value]) => value);

/** How one process's readings moved during the load. Undefined where they are too few. */
export function growthOf(
  points: Point[],
  loadEndMs: number,
  unit: Unit,
  processCount = 1,
): Growth | undefined {
  const blocks = inBlocks(duringLoad(points, loadEndMs));
  if (blocks === undefined) return undefined;
  // Garbage collection makes saw teeth, and only their lowest points are memory in use.
  const floors = blocks.map((block) => Math.min(...valuesOf(block)));
  const spanMs =
    (((blocks.at(-1)?.at(-1)?.[0] ?? 0) - (blocks[0]?.[0]?.[0] ?? 0)) * BLOCKS_APART) / BLOCKS;
  // Teeth longer than a block show as a fall, and a rise must then beat a whole tooth.
  const tooth = -Math.min(0, ...steps(floors));
  const least = (from: number) =>
    Math.max(
      1.5 * tooth,
      unit === "bytes"
        ? Math.max(processCount * SETTLING_BYTES, 0.1 * from)
        : Math.max(10, 0.2 * from),
    );
  const { from, to, detectable, isRising, isInDoubt } = trendOf(floors, least);

  const lateRise = (floors.at(-1) ?? 0) - (floors.at(-5) ?? 0);
  const hasLevelled = lateRise / 4 < (0.3 * (to - from)) / BLOCKS_APART;
  const cooling = valuesOf(points.filter(([atMs]) => atMs > loadEndMs));
  const afterCoolDown = cooling.length > 1 ? Math.min(...cooling) : undefined;
  const wasReleased = afterCoolDown !== undefined && afterCoolDown < from + (to - from) / 4;
  // The floors miss a jump in the last blocks. It must clear every earlier peak, which no saw tooth does.
  const end = Math.min(...valuesOf(blocks.flat().slice(-LAST_READINGS)));
  const peak = Math.max(...valuesOf(blocks.slice(0, -2).flat()));
  const hasJumped = Math.min(end, afterCoolDown ?? end) - peak > 2 * least(to);

  let kind: Growth["kind"] = "flat";
  if (isRising && !hasLevelled) kind = wasReleased ? "released" : "growing";
  else if (hasJumped) kind = "late";
  else if (isRising || isInDoubt) {
    if (hasLevelled && lateRise < GROSS_MULTIPLE * least(from)) kind = "levelled";
    else kind = "late";
  }
  return {
    kind,
    from,
    to: kind === "late" && hasJumped ? end : to,
    perHour: ((to - from) * HOUR_MS) / spanMs,
    detectablePerHour: (detectable * HOUR_MS) / spanMs,
    afterCoolDown,
  };
}
