import { type Finding, verdictOf } from "../core/finding.ts";
import { StartError } from "../core/start-error.ts";
import { formatMs, formatRate, formatShare } from "../core/units.ts";
import { GeneratorHealth } from "../metrics/generator.ts";
import { Histogram } from "../metrics/histogram.ts";
import { judgeThreshold, type Measured } from "../metrics/judge-threshold.ts";
import { mergeSteps } from "../metrics/merge.ts";
import type { CallFigure } from "../metrics/snapshot.ts";
import type { Metric } from "../metrics/threshold.ts";
import type { RunResult } from "../result/schema.ts";
import { planGaps } from "./plan-gaps.ts";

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
}

export function readRegression(text = "10%"): number {
  if (/^\d+(\.\d+)?%$/.test(text)) return Number.parseFloat(text) / 100;
  throw new StartError(`--max-regression: "${text}" must be a percentage, such as 10%`);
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
  const gates = fitness.status === "not-tested" ? [] : gatesOf(run, baseline, maxRegression);
  const findings = [...run.findings, fitness, ...gates.map((gate) => judge(gate, measured))];
  return { ...run, findings, verdict: verdictOf(findings, complete) };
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
  const doubts = [
    before !== after && `The baseline used ${before}, and this run ${after}.`,
    baseline.generator.saturated &&
      "The generator set the baseline's pace, so a slower target may go unseen.",
  ].filter(Boolean);
  if (doubts.length > 0) return finding("warn", doubts.join(" "));
  return finding("pass", `It has the same workload as the run of ${baseline.startedAt}.`);
}

function gatesOf(run: RunResult, baseline: RunResult, maxRegression: number): Gate[] {
  const earlier = mergeSteps("all", baseline.snapshot.steps);
  const time = (name: string, figure: CallFigure, percent: number): Gate[] => {
    const durations = Histogram.of(earlier.figures[figure]);
    if (durations.count === 0) return [];
    const before = durations.percentileMs(percent);
    const value = before * (1 + maxRegression);
    // Two standard errors of a percentile's rank.
    const slack = (count: number) => 2 * Math.sqrt((percent * (100 - percent)) / count);
    const chance: Limit = {
      metric: { kind: "time", figure, percent: Math.max(0, percent - slack(run.calls.total)) },
      value: Math.max(
        value,
        durations.percentileMs(Math.min(100, percent + slack(durations.count))),
      ),
    };
    const limit: Limit = { metric: { kind: "time", figure, percent }, value };
    return [{ name, before, format: formatMs, limit, chance }];
  };

  const { perSecond, failed, total } = baseline.calls;
  const rate: Limit = {
    metric: { kind: "throughput" },
    value: perSecond * Math.max(0, 1 - maxRegression),
  };
  const errors: Metric = { kind: "errors", of: undefined, isShare: true };
  const allowedShare = (failed / total) * (1 + maxRegression);
  const pooledShare = (failed + run.calls.failed) / (total + run.calls.total);
  const shareSlack = 2 * Math.sqrt(pooledShare * (1 / total + 1 / Math.max(1, run.calls.total)));
  return [
    ...time("p50", "latencyMs", 50),
    ...time("p99", "latencyMs", 99),
    ...time("firstEvent.p50", "firstEventMs", 50),
    { name: "throughput", before: perSecond, format: formatRate, limit: rate, chance: rate },
    {
      ...{ name: "errors", before: failed / total, format: formatShare },
      limit: { metric: errors, value: allowedShare },
      chance: { metric: errors, value: allowedShare + shareSlack },
    },
  ];
}

/** A gate is a threshold, so slow failures and our own delays count as they do for --assert. */
function judge({ name, before, format, limit, chance }: Gate, measured: Measured): Finding {
  const operator = limit.metric.kind === "throughput" ? ">=" : "<=";
  const against = (one: Limit) =>
    judgeThreshold({ id: `baseline.${name}`, step: undefined, operator, ...one }, measured);
  const finding = against(limit);
  const isMissed = finding.status !== "pass" && Number(finding.evidence.observed) > limit.value;
  const mayBeChance = isMissed && against(chance).status === "pass";
  const summary = [
    finding.summary,
    `The baseline's ${format(before)} allows ${format(limit.value)}.`,
    mayBeChance && "With so few calls that may be chance; a longer run would tell.",
  ];
  return {
    ...finding,
    status: mayBeChance ? "warn" : finding.status,
    summary: summary.filter(Boolean).join(" "),
    evidence: { ...finding.evidence, baseline: before },
  };
}
