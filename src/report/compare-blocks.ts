import { isLevel, isWorse, pairingOf } from "../compare/differences.ts";
import { FIGURES, figureName, formatRatio, sideName, typical } from "../compare/figures.ts";
import { range } from "../core/numbers.ts";
import { counted, formatCount, formatMs } from "../core/units.ts";
import type { CallFigure } from "../metrics/snapshot.ts";
import {
  COMPARED,
  type Compared,
  type CompareResult,
  type Difference,
} from "../result/study-schemas.ts";
import { type Block, beyond, type Mark, type Table } from "./blocks.ts";
import type { Chart } from "./chart.ts";
import { describeTarget, describeWork, failureList, formatMaybeMs } from "./run-blocks.ts";
import { durationsOf, percentileChart } from "./run-charts.ts";

export function compareBlocks(result: CompareResult): Block[] {
  const { verdict, summary, sides, checks, rounds, notes } = result;
  const live = sides.find((_, side) => rounds[side]?.length);
  const { durationMs, count = 0 } = live?.plan.load ?? {};
  const length = durationMs ? formatMs(durationMs) : counted(count, "flow");
  const details = [
    ...sides.map(
      ({ target }, side) => `${sideName(side)}: ${target.address} (${describeTarget(target)})`,
    ),
    ...(live ? [`${counted(roundCount(result), "round")} of ${length}`, describeWork(live)] : []),
  ];
  // What merely passed on a side would bury the differences, unless the user asked for checks.
  const checked = checks.flatMap((check, side) =>
    (check?.findings ?? []).map(({ id }) => `${sideName(side)}: ${id}`),
  );
  const findings = result.findings.filter(
    ({ id, status, evidence }) => status !== "pass" || "side" in evidence || checked.includes(id),
  );
  const curves = (title: string, figure: CallFigure) =>
    percentileChart(
      title,
      sides.map((run, side) => [sideName(side), durationsOf(run, figure)]),
    );
  return [
    { kind: "verdict", verdict, headline: summary, details },
    { kind: "findings", findings: beyond(summary, findings) },
    ...sides.slice(1).map((_, index) => differenceTable(result, index + 1)),
    { kind: "notes", notes: legend(result) },
    {
      kind: "charts",
      charts: [
        curves("Latency by percentile", "latencyMs"),
        curves("First event by percentile", "firstEventMs"),
        ...roundCharts(result),
      ],
    },
    {
      kind: "table",
      header: ["All calls", "calls", "failed", "p50", "p99", "p99.9", "max"],
      rows: sides.map(({ calls, latencyMs: ms }, side) => [
        sideName(side),
        ...[calls.total, calls.failed].map(formatCount),
        ...[ms?.p50, ms?.p99, ms?.p999, ms?.max].map(formatMaybeMs),
      ]),
    },
    ...sides.map(({ failures, calls }, side) =>
      failureList(`Failures of ${sideName(side)}`, failures, calls.total),
    ),
    { kind: "notes", notes },
  ];
}

const roundCount = ({ rounds }: CompareResult): number =>
  Math.max(...rounds.map((samples) => samples.length));

function differenceTable({ sides, rounds, differences }: CompareResult, side: number): Table {
  const pairing = pairingOf(sides, rounds, side);
  const name = sideName(side);
  const ofSide = differences.filter((one) => one.side === side);
  const figures: Pick<Difference, "metric" | "step">[] = [
    ...COMPARED.filter((metric) => !FIGURES[metric].isExtra).map((metric) => ({ metric })),
    ...ofSide.filter((one) => one.significant && (one.step || FIGURES[one.metric].isExtra)),
  ];
  const lines = figures.map(({ metric, step }): { cells: string[]; mark: Mark } => {
    const { format } = FIGURES[metric];
    const values = [pairing.base, pairing.other].map((samples) => typical(samples, metric, step));
    const shown = [
      figureName({ metric, step }),
      ...values.map((value) => (value === undefined ? "-" : format(value))),
    ];
    const found = ofSide.find((one) => one.metric === metric && one.step === step);
    if (found === undefined) return { cells: [...shown, "-", "-", "-"], mark: {} };
    const { ratio, low, high, significant } = found;
    // A ratio to nothing is only a device of the test.
    const hasRatio = !values.includes(0);
    const interval = hasRatio && low && high ? { ratio, low, high } : undefined;
    return {
      cells: [
        ...shown,
        hasRatio ? `${formatRatio(ratio)}x` : "-",
        interval ? `${formatRatio(interval.low)} to ${formatRatio(interval.high)}` : "-",
        wordFor(found),
      ],
      mark: { interval, tone: significant ? (isWorse(found) ? "bad" : "good") : undefined },
    };
  });
  return {
    kind: "table",
    header: [
      pairing.base.length > 1 ? "A typical round" : "One run each",
      ...["A", name, `${name}/A`, "95% interval", "verdict"],
    ],
    rows: lines.map(({ cells }) => cells),
    marks: lines.map(({ mark }) => mark),
  };
}

function wordFor(difference: Difference): string {
  const { metric, ratio, significant } = difference;
  if (significant) return FIGURES[metric].ways[ratio > 1 ? 1 : 0];
  return significant === null ? "-" : isLevel(difference) ? "level" : "unclear";
}

function legend({ differences }: CompareResult): string[] {
  const words = differences.filter((one) => !one.step && !FIGURES[one.metric].isExtra).map(wordFor);
  const meanings = [
    words.includes("level") && "Level: they are within 2% of each other.",
    words.includes("unclear") && "Unclear: these rounds cannot tell, and more of them might.",
  ].filter(Boolean);
  return meanings.length > 0 ? [meanings.join(" ")] : [];
}

function roundCharts(result: CompareResult): Chart[] {
  const places = range(roundCount(result));
  const chart = (title: string, unit: string, metric: Compared): Chart => ({
    title,
    unit,
    x: { label: "round", values: places, names: places.map((place) => `${place + 1}`) },
    series: result.rounds.map((samples, side) => ({
      label: sideName(side),
      values: places.map((place) => samples[place]?.figures[metric] ?? null),
    })),
  });
  if (places.length < 2) return [];
  return [
    chart("p50 by round", "ms", "latencyMs.p50"),
    chart("Throughput by round", "calls/s", "calls.perSecond"),
  ];
}
