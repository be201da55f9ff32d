import { range } from "../core/numbers.ts";
import type { Point } from "../metrics/series.ts";
import type { RunResult } from "../result/schema.ts";
import type { Chart, Series } from "./chart.ts";
import { timeChart } from "./run-charts.ts";

/** About two pixels each on a chart. */
const PLACES = 300;
const MB = 2 ** 20;

/** Outages, open streams and the server's resources, on the clock of the run's other charts. */
export function soakCharts({
  snapshot: { streams, resources = [] },
  outages,
  durationMs,
}: RunResult): Chart[] {
  const sampled = (title: string, unit: string, lines: [label: string, Point[]][], scale = 1) => {
    const atMs = [...new Set(lines.flatMap(([, points]) => points.map(([ms]) => ms)))]
      .filter((ms) => ms >= 0)
      .sort((a, b) => a - b);
    const series = lines.map(([label, points]): Series => {
      const values = new Map(points);
      return {
        label,
        values: atMs.map((ms) => (values.has(ms) ? (values.get(ms) ?? 0) / scale : null)),
      };
    });
    return atMs.length > 1 ? [timeChart(title, unit, atMs, series)] : [];
  };

  const stepMs = durationMs / PLACES;
  const placesMs = range(PLACES + 1).map((place) => place * stepMs);
  const callsLost = placesMs.map(
    (ms) =>
      outages.find((one) => ms + stepMs > one.startMs && ms <= one.startMs + one.durationMs)
        ?.callsLost ?? null,
  );
  return [
    ...(outages.length > 0
      ? [
          timeChart("Outages", "calls lost in each", placesMs, [
            { label: "outage", values: callsLost, colour: "bad", style: "bars" },
          ]),
        ]
      : []),
    ...(streams ? sampled("Open streams", "streams", [["open", streams.open]]) : []),
    ...resources.flatMap(({ source, gauges }) =>
      gauges.flatMap(({ name, unit, processes }) => {
        const lines = processes.map((points, index): [string, Point[]] => [
          processes.length > 1 ? `process ${index + 1}` : source,
          points,
        ]);
        const title = resources.length > 1 ? `${name} of ${source}` : name;
        return unit === "bytes" ? sampled(title, "MB", lines, MB) : sampled(title, "count", lines);
      }),
    ),
  ];
}
