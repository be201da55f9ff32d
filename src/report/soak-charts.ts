import { gaugeTitle } from "../metrics/gauge-titles.ts";
import type { Point } from "../metrics/series.ts";
import type { RunResult } from "../result/schema.ts";
import type { Chart, Line } from "./chart.ts";

const MB = 2 ** 20;
/** As many as a legend shows. */
const DIGITS = 4;

/** Open streams and the server's resources over time. */
export const soakCharts = ({ snapshot: { streams, resources = [] } }: RunResult): Chart[] => [
  ...(streams ? sampled("Open streams", "", [["open", streams.open]]) : []),
  ...resources.flatMap(({ source, gauges }) =>
    gauges.flatMap(({ name, unit, processes }) => {
      const lines = processes.map((points, index): [string, Point[]] => [
        processes.length > 1 ? `process ${index + 1}` : source,
        points,
      ]);
      const title = gaugeTitle(name) + (resources.length > 1 ? ` of ${source}` : "");
      return unit === "bytes"
        ? sampled(title, "MB", lines, MB)
        : sampled(title, unit === "count" ? "" : unit, lines);
    }),
  ),
];

function sampled(title: string, unit: string, lines: [string, Point[]][], scale = 1): Chart[] {
  const atMs = [...new Set(lines.flatMap(([, points]) => points.map(([ms]) => ms)))]
    .filter((ms) => ms >= 0)
    .sort((a, b) => a - b);
  const series = lines.map(([label, points]): Line => {
    const values = new Map(points.map(([ms, one]) => [ms, (one / scale).toPrecision(DIGITS)]));
    return { label, values: atMs.map((ms) => (values.has(ms) ? Number(values.get(ms)) : null)) };
  });
  return atMs.length > 1 ? [{ title, unit, x: { label: "time", values: atMs }, series }] : [];
}
