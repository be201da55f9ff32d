import type { Finding } from "../core/finding.ts";
import { formatMs, formatShare } from "../core/units.ts";
import { sketchPercentileMs } from "../metrics/sketch.ts";
import { mergeWindows, type Window } from "../metrics/timeline.ts";
import { inBlocks, roseLate, type Trend, trendOf } from "./trend.ts";

/** A tail is noisier than a median, so it has to move further. */
const WATCHED = [
  { percent: 50, leastShare: 0.25, leastMs: 2 },
  { percent: 95, leastShare: 1, leastMs: 20 },
];
const LEAST_ERROR_RISE = 0.005;
const LEAST_FAILURES_A_BLOCK = 3;

const blocksOf = (windows: Window[]) =>
  inBlocks(windows)?.map((block) => block.reduce((all, one) => mergeWindows(all, one)));

const untested = (id: string, summary: string): Finding => ({
  id,
  status: "not-tested",
  summary,
  evidence: {},
});
const TOO_SHORT = "The run was too short, or had too few calls, to show a trend.";

/** `windows` are those of a steady load. */
export function latencyDrift(windows: Window[]): Finding {
  const id = "latency-drift";
  const blocks = blocksOf(windows);
  if (!blocks?.every(({ latency }) => latency.counts.length > 0)) return untested(id, TOO_SHORT);
  const trends = WATCHED.map(({ percent, leastShare, leastMs }) => {
    const levels = blocks.map(({ latency }) => sketchPercentileMs(latency, percent));
    return { percent, ...trendOf(levels, (fromMs) => Math.max(leastMs, leastShare * fromMs)) };
  });
  const { percent, from, to, detectable, isRising, isInDoubt } =
    trends.find((one) => one.isRising) ??
    trends.find((one) => one.isInDoubt) ??
    (trends[0] as (typeof trends)[0]);
  const evidence = { percentile: percent, fromMs: from, toMs: to, detectableMs: detectable };
  const went = `p${percent} went from ${formatMs(from)} to ${formatMs(to)}`;
  if (isInDoubt) return roseLate(id, went, evidence);
  if (!isRising)
    return {
      id,
      status: "pass",
      summary: `${went}. A lasting rise of ${formatMs(detectable)} would have shown.`,
      evidence,
    };
  const fix =
    "Look for what grows with time on the server: a list that is scanned, a heap that is collected, a pool that empties.";
  return {
    id,
    status: "fail",
    summary: `${went}, up ${formatShare(to / from - 1)}, and stayed there.`,
    evidence,
    fix,
  };
}

export function errorDrift(windows: Window[]): Finding {
  const id = "error-drift";
  const blocks = blocksOf(windows);
  if (!blocks?.every(({ ok, failed }) => ok + failed > 0)) return untested(id, TOO_SHORT);
  const fewestCalls = Math.min(...blocks.map(({ ok, failed }) => ok + failed));
  const levels = blocks.map(({ ok, failed }) => failed / (ok + failed));
  const leastRise = (share: number) =>
    Math.max(LEAST_ERROR_RISE, Math.min(share, 0.1), LEAST_FAILURES_A_BLOCK / fewestCalls);
  const { from, to, detectable, isRising, isInDoubt }: Trend = trendOf(levels, leastRise);
  const evidence = { from, to, detectable };
  const went = `Errors went from ${formatShare(from)} to ${formatShare(to)}`;
  if (isInDoubt) return roseLate(id, went, evidence);
  if (isRising) return { id, status: "fail", summary: `${went}, and stayed there.`, evidence };
  return {
    id,
    status: "pass",
    summary: `${went}. A lasting rise by ${formatShare(detectable)} of the calls would have shown.`,
    evidence,
  };
}
