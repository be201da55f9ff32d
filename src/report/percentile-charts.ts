import { range } from "../core/numbers.ts";
import { Histogram } from "../metrics/histogram.ts";
import type { CallFigure } from "../metrics/snapshot.ts";
import type { RunResult } from "../result/schema.ts";
import type { Chart } from "./chart.ts";

/** Enough for a smooth curve. */
const POINTS_PER_NINE = 20;

export const durationsOf = ({ snapshot }: RunResult, figure: CallFigure): Histogram =>
  Histogram.of(...snapshot.steps.map((step) => step.figures[figure]));

type Curve = [label: string, Histogram];

/** Each further nine gets the same width, as far as there are calls to show it. */
export function percentileChart(title: string, curves: Curve[]): Chart {
  const reachOf = ({ count }: Histogram) => Math.ceil(Math.log10(count) * POINTS_PER_NINE);
  const reach = Math.max(POINTS_PER_NINE, ...curves.map(([, durations]) => reachOf(durations)));
  const nines = range(reach + 1).map((point) => point / POINTS_PER_NINE);
  const percents = nines.map((count) => 100 - 100 / 10 ** count);
  return {
    title,
    unit: "ms",
    x: {
      label: "percentile",
      values: nines,
      names: percents.map(
        (percent, at) => `p${Number(percent.toFixed(Math.floor(nines[at] ?? 0)))}`,
      ),
    },
    series: curves.map(([label, durations]) => ({
      label,
      values: percents.map((percent, point) => {
        if (point > reachOf(durations)) return null;
        return point === reachOf(durations) ? durations.maxMs : durations.percentileMs(percent);
      }),
    })),
  };
}

/** A plain JSON reply is its own first event, which then has nothing to add. */
export const isStreamed = ({ firstEventMs: first, latencyMs: last }: RunResult): boolean =>
  first?.p50 !== last?.p50 || first?.p90 !== last?.p90;

export const percentilesOf = (run: RunResult, title = "Percentiles"): Chart =>
  percentileChart(title, [
    ["latency", durationsOf(run, "latencyMs")],
    ...(isStreamed(run) ? [["first event", durationsOf(run, "firstEventMs")] satisfies Curve] : []),
  ]);
