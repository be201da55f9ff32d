import type { Finding } from "../../core/finding.ts";
import { median } from "../../core/numbers.ts";
import { formatMs, formatShare } from "../../core/units.ts";
import { sketchPercentileMs } from "../../metrics/sketch.ts";
import { mergeWindows, type Timeline, type Window } from "../../metrics/timeline.ts";
import {
  GROSS_MULTIPLE,
  inBlocks,
  roseLate,
  type Trend,
  trendOf,
  untested,
  WARM_UP_SHARE,
} from "./trend.ts";

/** A tail is noisier than a median, so it has to move further. */
const WATCHED = [
  { percent: 50, leastShare: 0.25, leastMs: 2 },
  { percent: 95, leastShare: 1, leastMs: 20 },
];
/** How far luck is taken to move the rank of a percentile. */
const STANDARD_ERRORS = 3;
const LEAST_ERROR_RISE = 0.005;
/** This many failures in a stretch can be luck. */
const FEW_FAILURES = 3;
const OPENING = { fromMs: 60e3, toMs: 300e3, leastCalls: 500 };
const ENDING_CALLS = 30;
const TOO_SHORT = "The run was too short, or had too few calls, to show a trend.";

/** The stretches of a steady load that a drift is read from. */
interface Stretches {
  blocks: Window[];
  /** A long run's first minutes, which the blocks leave out with hours of "warm-up". */
  opening: Window | undefined;
  /** The last moments of the load, with the calls that ended after it. */
  ending: Window;
  /** How long the ending is, in blocks. */
  endingLength: number;
}

/** How one figure is read from a stretch. */
interface Gauge {
  levelOf(window: Window): number;
  /** Its level, less whatever may not be the target's doing. */
  floorOf(window: Window): number;
  /** What the ending could read if the load had stopped at this block, leaving only its slow calls. */
  stragglersOf(block: Window): number;
  /** The least rise that counts from a level, which was read from these stretches. */
  leastRise(level: number, stretches: Window[]): number;
}

const callsIn = ({ ok, failed }: Window) => ok + failed;
const joined = (windows: Window[]) => windows.reduce(mergeWindows, mergeWindows());

function stretchesOf({ widthMs, windows }: Timeline, loadEndMs: number): Stretches | undefined {
  const at = (ms: number) => Math.floor(ms / widthMs);
  const blocks = inBlocks(windows.slice(0, at(loadEndMs)));
  if (blocks === undefined) return undefined;
  const first = Math.ceil(OPENING.fromMs / widthMs);
  const openingMs = Math.min(OPENING.toMs, WARM_UP_SHARE * loadEndMs) - OPENING.fromMs;
  const opening = joined(windows.slice(first, first + Math.ceil(Math.max(0, openingMs) / widthMs)));
  let endingAt = at(loadEndMs) - 1;
  let ending = joined(windows.slice(endingAt));
  while (endingAt > 0 && callsIn(ending) < ENDING_CALLS)
    ending = mergeWindows(ending, windows[--endingAt]);
  return {
    blocks: blocks.map(joined),
    opening: callsIn(opening) < OPENING.leastCalls ? undefined : opening,
    ending,
    endingLength: (windows.length - endingAt) / median(blocks.map(({ length }) => length)),
  };
}

/** The trend of the blocks, and what they are too coarse to see at either end. */
function driftOf({ blocks, opening, ending }: Stretches, gauge: Gauge): Trend {
  const { levelOf, floorOf, stragglersOf, leastRise } = gauge;
  const levels = blocks.map(levelOf);
  const early = blocks.slice(0, 3);
  const trend = trendOf(levels, (level) => leastRise(level, early));
  const { from, detectable } = trend;
  if (trend.isRising) return trend;

  if (opening) {
    const first = levelOf(opening);
    const least = leastRise(first, [opening]);
    const bar = Math.max(GROSS_MULTIPLE * least, trendOf(levels, () => least).detectable);
    if (Math.min(...levels.slice(-3)) - first > bar)
      return { ...trend, from: first, detectable: bar, isRising: true, isInDoubt: false };
  }

  // A spike comes down again. This either fills the last block, or towers over all before it.
  const [last = 0, ...earlier] = levels.toReversed();
  const end = floorOf(ending);
  const gross = GROSS_MULTIPLE * leastRise(from, early);
  const isStillUp =
    Math.min(end, last) - from > Math.min(detectable, gross) ||
    end - Math.max(...earlier, median(blocks.map(stragglersOf))) > gross;
  return isStillUp ? { ...trend, to: levelOf(ending), isInDoubt: true } : trend;
}

function latencyGauge({ percent, leastShare, leastMs }: (typeof WATCHED)[number]): Gauge {
  const levelOf = ({ latency }: Window) => sketchPercentileMs(latency, percent);
  // Where calls are either quick or slow, a few more slow ones take a percentile from one to the other.
  const luckMs = (window: Window) => {
    const slack = STANDARD_ERRORS * Math.sqrt((percent * (100 - percent)) / callsIn(window));
    return sketchPercentileMs(window.latency, Math.min(100, percent + slack)) - levelOf(window);
  };
  return {
    levelOf,
    floorOf: (window) => levelOf(window) - 2 * window.ownDelayMs,
    stragglersOf: ({ latency }) => latency.maxMs,
    leastRise: (fromMs, stretches) =>
      Math.max(leastMs, leastShare * fromMs, median(stretches.map(luckMs))),
  };
}

export function latencyDrift(timeline: Timeline, loadEndMs: number): Finding {
  const id = "latency-drift";
  const stretches = stretchesOf(timeline, loadEndMs);
  if (!stretches?.blocks.every(({ latency }) => latency.counts.length > 0))
    return untested(id, TOO_SHORT);
  const trends = WATCHED.map((one) => ({ ...one, ...driftOf(stretches, latencyGauge(one)) }));
  const gravity = ({ isRising, isInDoubt }: Trend) => (isRising ? 2 : Number(isInDoubt));
  const { percent, from, to, detectable, isRising, isInDoubt } = trends.reduce((a, b) =>
    gravity(b) > gravity(a) ? b : a,
  );
  const evidence = { percentile: percent, fromMs: from, toMs: to, detectableMs: detectable };
  const went = `p${percent} went from ${formatMs(from)} to ${formatMs(to)}`;
  if (isInDoubt) return roseLate(id, went, evidence);
  if (!isRising) {
    const summary = `${went}. A lasting rise of ${formatMs(detectable)} would have shown.`;
    return { id, status: "pass", summary, evidence };
  }
  const summary = `${went}, up ${formatShare(to / from - 1)}, and stayed there.`;
  const fix =
    "Look for what grows with time on the server: a list that is scanned, a heap that is collected, a pool that empties.";
  return { id, status: "fail", summary, evidence, fix };
}

export function errorDrift(timeline: Timeline, loadEndMs: number): Finding {
  const id = "error-drift";
  const stretches = stretchesOf(timeline, loadEndMs);
  if (!stretches?.blocks.every(callsIn)) return untested(id, TOO_SHORT);
  const { blocks, ending, endingLength } = stretches;
  const fewestCalls = Math.min(...blocks.map(callsIn));
  const { from, to, detectable, isRising, isInDoubt } = driftOf(stretches, {
    levelOf: (window) => window.failed / callsIn(window),
    floorOf: (window) => (window.failed - FEW_FAILURES) / callsIn(window),
    // Timeouts keep their pace after the load, and twice as many can be luck.
    stragglersOf: ({ failed }) => (2 * failed * endingLength) / callsIn(ending),
    leastRise: (share) =>
      Math.max(LEAST_ERROR_RISE, Math.min(share, 0.1), FEW_FAILURES / fewestCalls),
  });
  const evidence = { from, to, detectable };
  const went = `Errors went from ${formatShare(from)} to ${formatShare(to)}`;
  if (isInDoubt) return roseLate(id, went, evidence);
  if (isRising) return { id, status: "fail", summary: `${went}, and stayed there.`, evidence };
  const summary = `${went}. A lasting rise by ${formatShare(detectable)} of the calls would have shown.`;
  return { id, status: "pass", summary, evidence };
}
