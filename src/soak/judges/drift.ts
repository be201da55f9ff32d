import type { Finding } from "../../core/finding.ts";
import { sum } from "../../core/numbers.ts";
import { formatMs, formatShare } from "../../core/units.ts";
import { percentileOf, REACH } from "../../metrics/estimate.ts";
import type { StepSnapshot } from "../../metrics/snapshot.ts";
import { COHORTS, type Cohort, callsIn } from "../../metrics/timeline.ts";
import { type Measure, type Trend, trendOf, warmUpMs } from "./trend.ts";
import { notAskedFor, untested } from "./untested.ts";

/**
 * A tail is noisier than a median, so it has to move further. Where calls are either quick or slow,
 * a percentile on the border jumps between the two, and then one `beside` it is believed.
 */
const WATCHED = [
  { percent: 50, beside: [70], leastShare: 0.25, leastMs: 2 },
  { percent: 95, beside: [98.5, 99.5], leastShare: 1, leastMs: 20 },
];
/** The share of errors has to double, within these bounds, and by this many calls in a quarter of the run. */
const ERROR_RISE = { leastShare: 0.005, mostShare: 0.1, leastCalls: 20 };
/** A shorter run is a trial of the set-up, and nobody asks it for a trend. */
const LEAST_LOAD_MS = 15_000;
/** With fewer calls, their p95 is just the slowest of them. */
const LEAST_QUOTED_CALLS = 20;
const GRAVITY = ["risen", "late", "unclear", "steady"];

/** One figure of one step. */
interface Drift extends Trend<Cohort> {
  step: string;
  figure: string;
  from: number;
  to: number;
  percentile?: number;
}

type Judge = (cohorts: Cohort[]) => (Omit<Drift, "step"> | undefined)[];

function driftOf(figure: string, cohorts: Cohort[], gauge: Measure<Cohort>) {
  const trend = trendOf(cohorts, gauge);
  if (trend === undefined) return undefined;
  // A reader holds the sentence against the two ends of the chart.
  const count = Math.ceil(cohorts.length / 12);
  const isRise = trend.kind === "risen";
  const quoted = (end: Cohort[], quarter: Cohort[]) =>
    isRise && sum(end.map(callsIn)) >= LEAST_QUOTED_CALLS ? end : quarter;
  const from = quoted(trend.early.slice(0, count), trend.early);
  const to = quoted(trend.late.slice(-count), trend.late);
  return { ...trend, figure, from: gauge.read(from).value, to: gauge.read(to).value };
}

const judgeLatency: Judge = (all) =>
  WATCHED.map(({ percent, beside, leastShare, leastMs }) => {
    const cohorts = all.filter(({ latency }) => latency.counts.length > 0);
    const at = (percentile: number) => {
      const drift = driftOf(`p${percentile}`, cohorts, {
        read: (some) => percentileOf(COHORTS.join(some), percentile),
        limitFrom: (ms) => Math.max(leastMs, leastShare * ms),
        leastSamples: 1,
      });
      return drift && { ...drift, percentile };
    };
    const drift = at(percent);
    if (drift?.kind !== "unclear") return drift;
    return beside.map(at).find((one) => one?.kind === "steady") ?? drift;
  });

const judgeErrors: Judge = (all) => {
  const cohorts = all.filter(callsIn);
  const fewShare = (4 * ERROR_RISE.leastCalls) / sum(cohorts.map(callsIn));
  const read = (some: Cohort[]) => {
    const calls = sum(some.map(callsIn));
    const failed = sum(some.map((one) => one.failed));
    const theirs = failed - sum(some.map(({ excused }) => excused));
    const luck = (count: number) => REACH * Math.sqrt(count * (1 - count / calls));
    const [low, high] = [theirs - luck(theirs), failed + luck(failed)];
    return { value: failed / calls, low: low / calls, high: high / calls };
  };
  const limitFrom = (share: number) =>
    Math.max(ERROR_RISE.leastShare, Math.min(share, ERROR_RISE.mostShare), fewShare);
  return [driftOf("The share of errors", cohorts, { read, limitFrom, leastSamples: 1 })];
};

const KINDS = {
  "latency-drift": {
    judge: judgeLatency,
    format: formatMs,
    evidenceOf: ({ percentile, from, to }: Drift, detectableMs: number) => ({
      ...{ percentile, fromMs: from, toMs: to, detectableMs },
    }),
    fix: "Look for what grows with time on the server: a list that is scanned, a heap that is collected, a pool that empties.",
  },
  "error-drift": {
    judge: judgeErrors,
    format: formatShare,
    evidenceOf: ({ from, to }: Drift, detectable: number) => ({ from, to, detectable }),
    fix: "See the failures below, and look for what runs out with time on the server.",
  },
};
export const DRIFT_IDS = Object.keys(KINDS) as (keyof typeof KINDS)[];

/** In doubt, a step that was seen to pass its limit is a better lead than one that is only noisy. */
const excessOf = ({ kind, from, to, limit }: Drift): number =>
  kind === "unclear" ? Math.max(1, (to - from) / limit) : 1;

/** Judges each step by itself, and speaks of the worst. Calls count where they began, so stragglers do no harm. */
export function driftFinding(
  id: keyof typeof KINDS,
  steps: StepSnapshot[],
  loadMs: number,
): Finding {
  if (loadMs < LEAST_LOAD_MS) return notAskedFor(id, "The run was too short to show a trend.");
  const { judge, format, evidenceOf, fix } = KINDS[id];
  const judged = steps.flatMap(({ name, cohorts: { widthMs, windows } = COHORTS.create() }) =>
    judge(windows.slice(Math.ceil(warmUpMs(loadMs) / widthMs))).map((drift) => ({ name, drift })),
  );
  const [worst] = judged
    .flatMap(({ name, drift }): Drift[] => (drift ? [{ ...drift, step: name }] : []))
    .sort(
      (a, b) =>
        GRAVITY.indexOf(a.kind) - GRAVITY.indexOf(b.kind) ||
        excessOf(b) - excessOf(a) ||
        b.most / b.limit - a.most / a.limit,
    );
  const rare = judged.find(({ drift }) => drift === undefined);
  if (worst === undefined || (rare && worst.kind === "steady"))
    return untested(id, `${rare?.name} had too few calls to show a trend.`, "Run for longer.");

  const { kind, step, figure, from, to, limit, most } = worst;
  const went = `${figure}${steps.length > 1 ? ` of ${step}` : ""} went from ${format(from)} to ${format(to)}`;
  const evidence = { step, ...evidenceOf(worst, limit) };
  if (kind === "risen")
    return { id, status: "fail", summary: `${went}, and stayed there.`, evidence, fix };
  if (kind === "steady") {
    const summary = `${went}. A lasting rise of ${format(limit)} would have failed.`;
    return { id, status: "pass", summary, evidence };
  }
  const doubt =
    kind === "late"
      ? "in the last moments, too late to tell whether it lasts"
      : `amid noise that could hide a rise of ${format(most)}`;
  // Noise shrinks with the root of the calls.
  const neededMs = loadMs * Math.max(2, kind === "late" ? 0 : Math.min(100, (most / limit) ** 2));
  return {
    ...untested(id, `${went}, ${doubt}.`, `Run for about ${formatMs(neededMs)}.`),
    evidence,
  };
}
