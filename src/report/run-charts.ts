import { range } from "../core/numbers.ts";
import { formatMs } from "../core/units.ts";
import { Histogram } from "../metrics/histogram.ts";
import type { CallFigure } from "../metrics/snapshot.ts";
import type { RunResult } from "../result/schema.ts";
import type { Axis, Chart, Series } from "./chart.ts";

/** Enough for a smooth curve. */
const POINTS_PER_NINE = 20;

const UNIT_MS: Record<string, number> = { hours: 3600e3, minutes: 60e3, seconds: 1000 };

function timeAxis(atMs: number[], spanMs: number): Axis {
  const label = spanMs > 3 * 3600e3 ? "hours" : spanMs > 600e3 ? "minutes" : "seconds";
  const unitMs = UNIT_MS[label] ?? 1;
  return { label, values: atMs.map((ms) => ms / unitMs), end: spanMs / unitMs };
}

/** A chart on a run's clock. `atMs` holds the instant of each of the series' values. */
export function timeChart(title: string, unit: string, atMs: number[], series: Series[]): Chart {
  return { title, unit, x: timeAxis(atMs, atMs.at(-1) ?? 0), series };
}

/** Gives time charts the axis of the longest, so that one instant is at the same place in all. */
export function onOneAxis(charts: Chart[]): Chart[] {
  const instantsOf = ({ x }: Chart) => x.values.map((value) => value * (UNIT_MS[x.label] ?? 1));
  const spanMs = Math.max(...charts.map((chart) => instantsOf(chart).at(-1) ?? 0));
  return charts.map((chart) => ({ ...chart, x: timeAxis(instantsOf(chart), spanMs) }));
}

export function timeCharts({
  windows,
  durationMs,
  calls,
  latencyMs,
  snapshot,
}: RunResult): Chart[] {
  const { widthMs } = snapshot.timeline;
  const whole = Math.floor(durationMs / widthMs);
  // The last calls of any run end just after it, and earn a point only by being slow or failing.
  const [next, ...later] = windows.slice(whole);
  const isPlain = next?.failed === 0 && (next.latencyMs?.max ?? 0) < (latencyMs?.p99 ?? 0);
  const endsOnTime = whole > 0 && later.length === 0 && isPlain;
  // No window is saved for a stall at the end, and it must still show.
  const places = range(endsOnTime ? whole : Math.max(windows.length, whole));
  const endsMs = places.map((place) => (place + 1) * widthMs);
  const spread = (title: string, figure: "latencyMs" | "firstEventMs") =>
    timeChart(
      title,
      "ms",
      endsMs,
      (["p50", "p99", "max"] as const).map((label) => ({
        label,
        values: places.map((place) => windows[place]?.[figure]?.[label] ?? null),
        style: label === "max" ? "dashed" : "line",
      })),
    );
  // A window that the load only partly covers would look like a collapse.
  const rates = endsMs.map((endMs, place) => {
    if (endMs <= durationMs) return ((windows[place]?.ok ?? 0) * 1000) / widthMs;
    return place === 0 ? calls.perSecond : null;
  });
  const failed = places.map((place) => (calls.failed > 0 ? (windows[place]?.failed ?? 0) : null));
  return [
    timeChart("Throughput", "calls/s", endsMs, [{ label: "succeeded", values: rates }]),
    spread("Latency", "latencyMs"),
    spread("First event", "firstEventMs"),
    timeChart("Failures", `calls in each ${formatMs(widthMs)}`, endsMs, [
      { label: "failed", values: failed, colour: "bad", style: "bars" },
    ]),
  ];
}

export const durationsOf = ({ snapshot }: RunResult, figure: CallFigure): Histogram =>
  Histogram.of(...snapshot.steps.map((step) => step.figures[figure]));

/** Each further nine gets the same width, as far as there are calls to show it. */
export function percentileChart(title: string, curves: [label: string, Histogram][]): Chart {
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

export const percentilesOf = (run: RunResult, title = "Percentiles"): Chart =>
  percentileChart(title, [
    ["latency", durationsOf(run, "latencyMs")],
    ["first event", durationsOf(run, "firstEventMs")],
  ]);
