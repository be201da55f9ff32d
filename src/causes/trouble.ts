import { sketchPercentileMs } from "../metrics/sketch.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import { callsIn } from "../metrics/timeline.ts";
import { ascending, percentile } from "./step-calls.ts";

/** A window is slow when its median is this far above that of the run's best tenth. */
const SLOW = { multiple: 3, leastMs: 50, bestPercent: 10 };
/** A window fails when this share of its calls do. */
const FAILING_SHARE = 0.05;
/** The median of fewer calls tells only which steps they were. */
const LEAST_CALLS = 5;
/** Less trouble than this is a blip, and has too few readings. */
const LEAST_TROUBLE = { windows: 3, share: 0.1 };

/** Says of an instant whether calls were slow or failing then. Undefined where no such time stands out. */
export function troubleIn({ timeline, durationMs }: Snapshot, hasFailed: boolean) {
  const { widthMs } = timeline;
  const windows = timeline.windows.slice(0, Math.ceil(durationMs / widthMs));
  const mediansMs = windows.map((one) =>
    callsIn(one) < LEAST_CALLS ? Number.NaN : sketchPercentileMs(one.latency, 50),
  );
  const bestMs = percentile(ascending(mediansMs.filter(Number.isFinite)), SLOW.bestPercent);
  const slowMs = Math.max(SLOW.multiple * bestMs, bestMs + SLOW.leastMs);
  const areTroubled = windows.map(
    (one, at) =>
      (mediansMs[at] as number) - one.ownDelayMs > slowMs ||
      (hasFailed && one.failed - one.excused > FAILING_SHARE * callsIn(one)),
  );
  const troubled = areTroubled.filter(Boolean).length;
  if (
    troubled < Math.max(LEAST_TROUBLE.windows, hasFailed ? 0 : LEAST_TROUBLE.share * windows.length)
  )
    return undefined;
  return (atMs: number): boolean => areTroubled[Math.floor(atMs / widthMs)] === true;
}
