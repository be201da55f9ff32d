import { printable } from "../core/text.ts";
import type { Result } from "../result/result.ts";
import { runsOf } from "./runs.ts";

type Cell = string | number | undefined;

const STATISTICS = ["p50", "p99", "max"] as const;
const FIGURES = ["latencyMs", "firstEventMs"] as const;

/** One row for each time window. A check has none, so it gives its findings. */
export function renderCsv(result: Result): string {
  const rows = result.kind === "check" ? findingRows(result) : windowRows(result);
  return rows.map((row) => `${row.map(cell).join(",")}\r\n`).join("");
}

const findingRows = ({ findings }: Result): Cell[][] => [
  ["id", "status", "summary"],
  ...findings.map(({ id, status, summary }) => [id, status, summary]),
];

const windowRows = (result: Result): Cell[][] => [
  [
    ...["series", "startMs", "widthMs", "ok", "failed"],
    ...FIGURES.flatMap((figure) => STATISTICS.map((statistic) => `${figure}.${statistic}`)),
  ],
  ...runsOf(result).flatMap(({ name, run }) =>
    run.windows.map((window) => [
      ...[name, window.startMs, window.widthMs, window.ok, window.failed],
      ...FIGURES.flatMap((figure) => STATISTICS.map((statistic) => window[figure]?.[statistic])),
    ]),
  ),
];

function cell(value: Cell): string {
  if (typeof value !== "string") return String(value ?? "");
  // A spreadsheet runs a cell that begins so, even in quotes. Some locales split cells at a semicolon.
  const text = printable(value).replace(/(^|;)(?=[\s"]*[=+\-@])/g, "$1'");
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
