import { answerOf } from "../capacity/result.ts";
import { counted, formatCount, formatMs, formatRate } from "../core/units.ts";
import type { CapacityResult, CapacityStep } from "../result/study-schemas.ts";
import { type Block, beyond } from "./blocks.ts";
import type { Chart, Series } from "./chart.ts";
import { describeCalls, describeTarget, failureList, formatMaybeMs } from "./run-blocks.ts";
import { percentilesOf } from "./run-charts.ts";

export function capacityBlocks(result: CapacityResult): Block[] {
  const { verdict, summary, target, findings, durationMs, notes } = result;
  const { steps, perSecond } = result.capacity;
  const { held, broken } = answerOf(steps, result.complete);
  const rate = formatRate(perSecond);
  const called = steps.slice(0, 1).map(({ run }) => `${describeCalls(run)}: `);
  const search = `${called}${counted(steps.length, "step")} in ${formatMs(durationMs)}`;
  const tiles = [
    { label: "held", text: held ? rate : "-" },
    { label: "broke", text: broken ? formatRate(broken.rate) : "-" },
    { label: `p50 at ${rate}`, text: formatMaybeMs(held?.run.latencyMs?.p50) },
    { label: `p99 at ${rate}`, text: formatMaybeMs(held?.run.latencyMs?.p99) },
  ];
  return [
    {
      kind: "verdict",
      verdict,
      headline: summary,
      details: [target.address, describeTarget(target), search],
    },
    { kind: "findings", findings: beyond(summary, findings) },
    { kind: "tiles", tiles },
    {
      kind: "charts",
      charts: [
        ...rateCharts(steps),
        ...(held ? [percentilesOf(held.run, `Percentiles at ${rate}`)] : []),
      ],
    },
    {
      kind: "table",
      header: ["Flows offered", "for", "calls done", "failed", "p50", "p99", "outcome"],
      rows: steps.map((step) => {
        const { calls, latencyMs } = step.run;
        return [
          formatRate(step.rate),
          formatMs(step.run.durationMs),
          formatRate(calls.perSecond),
          formatCount(calls.failed),
          ...[latencyMs?.p50, latencyMs?.p99].map(formatMaybeMs),
          step.held ? "held" : `${step.stoppedEarly ? "stopped" : "broke"}: ${step.broke[0]?.id}`,
        ];
      }),
      marks: steps.map((step) => ({ tone: step.held ? "good" : "bad" })),
    },
    failureList(
      `Failures at ${formatRate(broken?.rate ?? 0)}`,
      broken?.run.failures ?? {},
      broken?.run.calls.total ?? 0,
    ),
    { kind: "notes", notes },
  ];
}

function rateCharts(steps: CapacityStep[]): Chart[] {
  const latest = [...new Map(steps.map((step) => [step.rate, step])).values()];
  latest.sort((a, b) => a.rate - b.rate);
  const x = { label: "flows offered per second", values: latest.map(({ rate }) => rate) };
  type Read = (step: CapacityStep) => number | undefined;
  const line = (label: string, read: Read): Series => ({
    label,
    values: latest.map((step) => read(step) ?? null),
  });
  const breaks = (read: Read): Series => ({
    ...line("broke", (step) => (step.held ? undefined : read(step))),
    colour: "bad",
    style: "points",
  });
  const p99: Read = ({ run }) => run.latencyMs?.p99;
  const done: Read = ({ run }) => run.calls.perSecond;
  return [
    {
      ...{ title: "Latency against rate", unit: "ms", isLog: true, x },
      series: [line("p50", ({ run }) => run.latencyMs?.p50), line("p99", p99), breaks(p99)],
    },
    {
      ...{ title: "Throughput against rate", unit: "calls/s", x },
      series: [line("succeeded", done), breaks(done)],
    },
  ];
}
