import { formatMs } from "../../core/units.ts";
import type { Point, Resource } from "../../metrics/series.ts";

/** How much of the load may go unread, at its end and anywhere else. A slow reply is no gap. */
const GAP = { endShare: 0.05, share: 0.1, leastMs: 3000 };

export const duringLoad = (points: Point[], loadEndMs: number): Point[] =>
  points.filter(([atMs]) => atMs >= 0 && atMs <= loadEndMs);

/** The first long stretch of the load without a reading, in words. */
export function unreadStretch(points: Point[], loadEndMs: number): string | undefined {
  const readMs = duringLoad(points, loadEndMs)
    .map(([atMs]) => atMs)
    .sort((a, b) => a - b);
  let fromMs = 0;
  for (const [index, toMs] of [...readMs, loadEndMs].entries()) {
    const isEnd = index === readMs.length;
    if (toMs - fromMs > Math.max(GAP.leastMs, loadEndMs * (isEnd ? GAP.endShare : GAP.share)))
      return `from ${fromMs === 0 ? "the start" : formatMs(fromMs)} to ${isEnd ? "the end of the load" : formatMs(toMs)}`;
    fromMs = toMs;
  }
  return undefined;
}

/** Shards that read one URL all see the same processes, so only the first of them counts. */
export const withoutCopies = (resources: Resource[]): Resource[] =>
  resources.filter(
    ({ source }, at) =>
      !/^https?:/.test(source) || resources.findIndex((one) => one.source === source) === at,
  );
