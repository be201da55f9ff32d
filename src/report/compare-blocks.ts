import { isLevel, isWorse, pairingOf } from "../compare/differences.ts";
import {
  FIGURES,
  figureName,
  formatRatio,
  sideLabel,
  sideName,
  typical,
} from "../compare/figures.ts";
import { range } from "../core/numbers.ts";
import { shorten } from "../core/text.ts";
import { counted, formatCount, formatMs } from "../core/units.ts";
import type { CallFigure } from "../metrics/snapshot.ts";
import type { RunResult } from "../result/schema.ts";
import {
  COMPARED,
  type Compared,
  type CompareResult,
  type Difference,
} from "../result/study-schemas.ts";
import type { Block, Mark, Table } from "./blocks.ts";
import { failureList } from "./cause-blocks.ts";
import type { Chart } from "./chart.ts";
import { opening } from "./opening.ts";
import { durationsOf, percentileChart } from "./percentile-charts.ts";
import { describeTarget, describeWork, formatMaybeMs } from "./run-blocks.ts";

/** Two fit a legend. */
const MAX_TRAIT_LENGTH = 28;

export function compareBlocks(result: CompareResult): Block[] {
  const { summary, sides, rounds, notes } = result;
  const live = sides.find((_, side) => rounds[side]?.length);
  const { durationMs, count = 0 } = live?.plan.load ?? {};
  const length = durationMs ? formatMs(durationMs) : counted(count, "flow");
  const details = [
    ...sides.map(
      ({ target }, side) => `${sideName(side)}: ${target.address} (${describeTarget(target)})`,
    ),
    ...(live ? [`${counted(roundCount(result), "round")} of ${length}`, describeWork(live)] : []),
  ];
  const titles = sideTitles(sides);
  const curves = (title: string, figure: CallFigure) =>
    percentileChart(
      title,
      sides.map((run, side) => [titles[side] ?? "", durationsOf(run, figure)]),
    );
  return [
    ...opening(result, {
      answer: summary,
      details,
      runOf: ({ id }) => sides.find((_, side) => id.startsWith(`${sideName(side)}: `)),
    }),
    ...sides.slice(1).map((_, index) => differenceTable(result, index + 1)),
    { kind: "notes", notes: legend(result) },
    {
      kind: "charts",
      charts: [
        curves("Latency by percentile", "latencyMs"),
        curves("First event by percentile", "firstEventMs"),
        ...roundCharts(result, titles),
      ],
    },
    {
      kind: "table",
      header: ["All calls", "calls", "failed", "p50", "p99", "p99.9", "max"],
      rows: sides.map(({ calls, latencyMs: ms }, side) => [
        titles[side] ?? "",
        ...[calls.total, calls.failed].map(formatCount),
        ...[ms?.p50, ms?.p99, ms?.p999, ms?.max].map(formatMaybeMs),
      ]),
    },
    ...sides.map(({ failures, calls }, side) =>
      failureList(`Failures of ${titles[side]}`, failures, calls.total),
    ),
    { kind: "notes", notes },
  ];
}

/** Each side's letter, with the shortest thing that tells all the sides apart. */
function sideTitles(sides: RunResult[]): string[] {
  const urls = sides.map(({ target: { address } }) => URL.parse(address));
  const traits = [
    sides.map(({ target }) => target.server),
    urls.map((url) => url?.host),
    urls.map((url) => url?.pathname),
    sides.map(({ target }) => target.address),
    sides.map(({ startedAt }) => startedAt.slice(0, 16).replace("T", " ")),
  ].find((all) => all.every(Boolean) && new Set(all).size === sides.length);
  return sides.map((_, side) => {
    const label = sideLabel(sides, side);
    const trait = label === sideName(side) && traits?.[side];
    return trait ? `${label} (${shorten(trait, MAX_TRAIT_LENGTH)})` : label;
  });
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

function roundCharts(result: CompareResult, titles: string[]): Chart[] {
  const places = range(roundCount(result));
  const chart = (title: string, unit: string, metric: Compared): Chart => ({
    title,
    unit,
    x: { label: "round", values: places, names: places.map((place) => `${place + 1}`) },
    series: result.rounds.map((samples, side) => ({
      label: titles[side] ?? "",
      values: places.map((place) => samples[place]?.figures[metric] ?? null),
    })),
  });
  if (places.length < 2) return [];
  return [
    chart("p50 by round", "ms", "latencyMs.p50"),
    chart("Throughput by round", "calls/s", "calls.perSecond"),
  ];
}
