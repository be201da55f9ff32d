import { answerOf } from "../capacity/result.ts";
import { describeLevel, levelOf, SCALES, type Scale } from "../capacity/scale.ts";
import { QUEUE } from "../capacity/step.ts";
import { counted, formatCount, formatMs, formatRate } from "../core/units.ts";
import { nameOfTrouble, reasonOf } from "../result/reasons.ts";
import type { CapacityResult, CapacityStep } from "../result/study-schemas.ts";
import type { Block } from "./blocks.ts";
import { failureList } from "./cause-blocks.ts";
import type { Chart, Line } from "./chart.ts";
import { explain, opening } from "./opening.ts";
import { percentilesOf } from "./percentile-charts.ts";
import { describeCalls, describeTarget, formatMaybeMs } from "./run-blocks.ts";
import { timeline } from "./time-charts.ts";

export function capacityBlocks(result: CapacityResult): Block[] {
  const { summary, target, durationMs, notes } = result;
  const { steps, users } = result.capacity;
  const isByUsers = users !== undefined;
  const { held, broken } = answerOf(steps, result.complete);
  const at = held ? ` at ${describeLevel(held)}` : "";
  const called = steps.slice(0, 1).map(({ run }) => `${describeCalls(run)}: `);
  const search = `${called}${counted(steps.length, "step")} in ${formatMs(durationMs)}`;
  const tiles = [
    { label: "held", text: held ? describeLevel(held) : "-" },
    { label: "broke", text: broken ? describeLevel(broken) : "-" },
    { label: `p50${at}`, text: formatMaybeMs(held?.run.latencyMs?.p50) },
    { label: `p99${at}`, text: formatMaybeMs(held?.run.latencyMs?.p99) },
  ];
  const [first, ...others] = broken?.broke ?? [];
  const brokeAt = broken ? describeLevel(broken) : "-";
  const why =
    broken && first
      ? ` At ${brokeAt}: ${explain(first, { ...broken.run, findings: [...result.findings, ...broken.run.findings] })}`
      : "";
  // The headline tells what broke first, which leaves this finding whatever else did.
  const findings = result.findings.map((one) =>
    one.id === "capacity"
      ? {
          ...one,
          summary: [summary, ...others.map((more) => `Also at ${brokeAt}: ${reasonOf(more)}`)].join(
            " ",
          ),
        }
      : one,
  );
  return [
    ...opening(
      { ...result, findings },
      {
        answer: summary + why,
        details: [target.address, describeTarget(target), search],
        passedWhere: at.trim(),
      },
    ),
    { kind: "tiles", tiles },
    {
      kind: "charts",
      charts: [
        ...levelCharts(steps, isByUsers ? SCALES.users : SCALES.rate),
        ...(held ? [percentilesOf(held.run, `Percentiles${at}`)] : []),
      ],
    },
    {
      kind: "table",
      header: [
        isByUsers ? "Users" : "Offered",
        "for",
        "calls done",
        "calls failed",
        "p50",
        "p99",
        "outcome",
      ],
      rows: steps.map((step) => {
        const { calls, latencyMs } = step.run;
        return [
          isByUsers ? formatCount(levelOf(step)) : formatRate(step.rate),
          formatMs(step.run.durationMs),
          formatRate(calls.perSecond),
          formatCount(calls.failed),
          ...[latencyMs?.p50, latencyMs?.p99].map(formatMaybeMs),
          outcomeOf(step),
        ];
      }),
      marks: steps.map((step) => ({ tone: step.held ? "good" : "bad" })),
    },
    ...(broken ? [timeline(broken.run, `The step that broke, at ${brokeAt}`)] : []),
    failureList(
      broken ? `Failures at ${describeLevel(broken)}` : "Failures",
      broken?.run.failures ?? {},
      broken?.run.calls.total ?? 0,
    ),
    { kind: "notes", notes },
  ];
}

function outcomeOf({ broke: [first] }: CapacityStep): string {
  if (first === undefined) return "held";
  if (first.id === "generator") return "we fell behind";
  return first.id === QUEUE
    ? "the queue grew"
    : nameOfTrouble(first).replace(/^[\w-]+$/, "failed $&");
}

function levelCharts(steps: CapacityStep[], { label, noun }: Scale): Chart[] {
  const latest = [...new Map(steps.map((step) => [levelOf(step), step])).values()];
  latest.sort((a, b) => levelOf(a) - levelOf(b));
  const x = { label, values: latest.map(levelOf) };
  type Read = (step: CapacityStep) => number | undefined;
  const line = (label: string, read: Read): Line => ({
    label,
    values: latest.map((step) => read(step) ?? null),
  });
  const breaks = (read: Read): Line => ({
    ...line("broke", (step) => (step.held ? undefined : read(step))),
    colour: "bad",
    style: "points",
  });
  const p99: Read = ({ run }) => run.latencyMs?.p99;
  const done: Read = ({ run }) => run.calls.perSecond;
  return [
    {
      ...{ title: `Latency against ${noun}`, unit: "ms", isLog: true, x },
      series: [line("p50", ({ run }) => run.latencyMs?.p50), line("p99", p99), breaks(p99)],
    },
    {
      ...{ title: `Throughput against ${noun}`, unit: "calls/s", x },
      series: [line("succeeded", done), breaks(done)],
    },
  ];
}
