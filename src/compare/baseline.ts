import { type Finding, verdictOf } from "../core/finding.ts";
import { formatMs, formatRate, formatShare } from "../core/units.ts";
import { GeneratorHealth } from "../metrics/generator.ts";
import { Histogram } from "../metrics/histogram.ts";
import { judgeThreshold } from "../metrics/judge-threshold.ts";
import { mergeSteps } from "../metrics/merge.ts";
import type { Measured } from "../metrics/observation.ts";
import type { CallFigure, StepSnapshot } from "../metrics/snapshot.ts";
import type { Metric } from "../metrics/threshold.ts";
import type { CallFigures, RunResult } from "../result/schema.ts";
import { wasAskedFor } from "../soak/judges/untested.ts";
import { distributionFinding } from "./distribution.ts";
import { planGaps } from "./plan-gaps.ts";

/** How far sampling error is taken to reach. */
const STANDARD_ERRORS = 2;

interface Limit {
  metric: Metric;
  value: number;
}

interface Gate {
  name: string;
  before: number;
  format(value: number): string;
  limit: Limit;
  /** A run that misses the limit but meets this is within the sampling error of so few calls. */
  chance: Limit;
  /** The step that it is about, if not all of them. */
  calls?: StepSnapshot;
}

/** The run, also judged against an earlier one. `maxRegression` is a share: 0.1 allows 10%. */
export function againstBaseline(
  run: RunResult,
  baseline: RunResult,
  maxRegression = 0.1,
): RunResult {
  const { snapshot, plan, complete } = run;
  const measured: Measured = {
    snapshot,
    calls: mergeSteps("all", snapshot.steps),
    generator: new GeneratorHealth(snapshot),
    timeoutMs: plan.load.timeoutMs,
  };
  const fitness = fitnessOf(run, baseline);
  const judged = () => [
    ...[timeGates, throughputGate, errorGates]
      .flatMap((make) => make(run, baseline, maxRegression))
      .map((gate) => judge(gate, measured)),
    distributionFinding(snapshot, baseline.snapshot, maxRegression),
  ];
  const gates = fitness.status === "not-tested" ? [] : [...paceDoubt(baseline), ...judged()];
  const findings = [...run.findings, fitness, ...gates];
  return { ...run, findings, verdict: verdictOf(findings, complete, wasAskedFor) };
}

function fitnessOf(run: RunResult, baseline: RunResult): Finding {
  const gaps = planGaps(baseline.plan, run.plan);
  const finding = (status: Finding["status"], summary: string): Finding => ({
    ...{ id: "baseline", status, summary },
    evidence: { startedAt: baseline.startedAt, gaps },
  });
  const obstacle = [
    gaps.length > 0 && `The two plans differ too much to compare, in ${gaps.join(", ")}.`,
    !baseline.complete && "The baseline run did not finish.",
    baseline.calls.ok === 0 && "No call of the baseline succeeded.",
    !run.complete && "This run did not finish.",
  ].find(Boolean);
  if (obstacle)
    return { ...finding("not-tested", obstacle), fix: "Save a whole run of this plan with -o." };
  const [before, after] = [baseline, run].map(
    ({ target }) => `${target.transport} ${target.protocolVersion}`,
  );
  if (before !== after)
    return finding("warn", `The baseline used ${before}, and this run ${after}.`);
  return finding("pass", `It has the same workload as the run of ${baseline.startedAt}.`);
}

/** A baseline that we held back is slower than its server was. A run can fail against it, but not pass. */
function paceDoubt({ generator }: RunResult): Finding[] {
  if (!generator.saturated) return [];
  return [
    {
      id: "baseline.generator",
      status: "not-tested",
      summary:
        "mcp-soak itself was the limit when the baseline ran, so a slower server could look the same.",
      evidence: {},
      fix: "Save the baseline again at a --rate that this machine can keep up.",
    },
  ];
}

function timeGates(run: RunResult, baseline: RunResult, maxRegression: number): Gate[] {
  const gate = (name: string, figure: CallFigure, percent: number, step?: StepSnapshot): Gate[] => {
    const earlier = baseline.snapshot.steps.filter((one) => !step || one.name === step.name);
    const durations = Histogram.of(...earlier.map(({ figures }) => figures[figure]));
    if (durations.count === 0) return [];
    const before = durations.percentileMs(percent);
    const value = before * (1 + maxRegression);
    // The error of a percentile's rank, which holds for any distribution.
    const slack = (count: number) =>
      STANDARD_ERRORS * Math.sqrt((percent * (100 - percent)) / count);
    const chance: Limit = {
      metric: {
        kind: "time",
        figure,
        percent: Math.max(0, percent - slack((step ?? run.calls).ok)),
      },
      value: Math.max(
        value,
        durations.percentileMs(Math.min(100, percent + slack(durations.count))),
      ),
    };
    const limit: Limit = { metric: { kind: "time", figure, percent }, value };
    return [{ name, before, format: formatMs, limit, chance, ...(step && { calls: step }) }];
  };
  const { steps } = run.snapshot;
  return [
    ...gate("p50", "latencyMs", 50),
    ...gate("p99", "latencyMs", 99),
    ...gate("firstEvent.p50", "firstEventMs", 50),
    // A quick or rare step can slow down without moving the overall figures.
    ...(steps.length > 1 ? steps : []).flatMap((step) =>
      gate(`p50{step:${step.name}}`, "latencyMs", 50, step),
    ),
  ];
}

const perSample = (...runs: CallFigures[]): number =>
  runs.reduce((total, { calls }) => total + 1 / Math.max(1, calls.total), 0);

function throughputGate(run: RunResult, baseline: RunResult, maxRegression: number): Gate[] {
  const before = baseline.calls.perSecond;
  const metric: Metric = { kind: "throughput" };
  const value = before * Math.max(0, 1 - maxRegression);
  const isRandom = run.plan.load.arrivals === "poisson";
  const slack = isRandom ? STANDARD_ERRORS * Math.sqrt(perSample(run, baseline)) : 0;
  const chance = { metric, value: Math.min(value, before * (1 - slack)) };
  return [{ name: "throughput", before, format: formatRate, limit: { metric, value }, chance }];
}

function errorGates(run: RunResult, baseline: RunResult, maxRegression: number): Gate[] {
  const gate = (name: string, now: CallFigures, then: CallFigures | undefined): Gate[] => {
    if (!then?.calls.total) return [];
    const { failed, total } = then.calls;
    const before = failed / total;
    const metric: Metric = { kind: "errors", of: undefined, isShare: true };
    const value = before * (1 + maxRegression);
    const pooled = (failed + now.calls.failed) / (total + now.calls.total);
    const chance = {
      metric,
      value: value + STANDARD_ERRORS * Math.sqrt(pooled * perSample(now, then)),
    };
    return [{ name, before, format: formatShare, limit: { metric, value }, chance }];
  };
  const byStep = (run.steps.length > 1 ? run.steps : []).flatMap((step, index) =>
    gate(
      `errors{step:${step.name}}`,
      step,
      baseline.steps.find(({ name }) => name === step.name),
    )
      .filter(() => step.calls.failed > 0)
      .map((one) => ({ ...one, calls: run.snapshot.steps[index] as StepSnapshot })),
  );
  return [...gate("errors", run, baseline), ...byStep];
}

/** A gate is a threshold, so slow failures and our own delays count as they do for --assert. */
function judge({ name, before, format, limit, chance, calls }: Gate, all: Measured): Finding {
  const isFloor = limit.metric.kind === "throughput";
  const against = (one: Limit) =>
    judgeThreshold(
      { id: `baseline.${name}`, scope: undefined, operator: isFloor ? ">=" : "<=", ...one },
      { ...all, calls: calls ?? all.calls },
      true,
    );
  const finding = against(limit);
  const { observed } = finding.evidence;
  const isMissed =
    typeof observed === "number" && (isFloor ? observed < limit.value : observed > limit.value);
  const mayBeChance = isMissed && against(chance).status === "pass";
  const isMedian = limit.metric.kind === "time" && limit.metric.percent === 50;
  const summary = [
    finding.summary,
    `The baseline's ${format(before)} allows ${format(limit.value)}.`,
    mayBeChance && "With so few calls that may be chance; a longer run would tell.",
  ];
  return {
    ...finding,
    // A tail or a few errors differ by luck between most pairs of runs, and a median in few.
    status: !mayBeChance ? finding.status : isMedian ? "not-tested" : "warn",
    summary: summary.filter(Boolean).join(" "),
    evidence: { ...finding.evidence, baseline: before },
  };
}
