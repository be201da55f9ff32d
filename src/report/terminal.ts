import type { styleText } from "node:util";
import type { Finding } from "../core/finding.ts";
import { range } from "../core/numbers.ts";
import { printable, shorten } from "../core/text.ts";
import { formatMs } from "../core/units.ts";
import type { Arrivals } from "../result/schema.ts";
import { arrivalsOf, type Block, partsOfFix, type Table } from "./blocks.ts";

/** What every terminal and CI log shows without folding. */
const WIDTH = 80;
/** A longer summary scrolls its verdict away, and so ends with it too. */
const SCREEN_LINES = 30;
const BAR_WIDTH = 40;
const STATUS_WIDTH = "not-tested ".length;

/** What GitHub Actions, Azure Pipelines and TeamCity would obey if they found it in a log. */
const CI_COMMAND = /^ *:(?=:[a-z])|#(?=#(?:vso|teamcity)?\[)/gim;

type Style = Parameters<typeof styleText>[0];
export type Paint = (style: Style, text: string) => string;

const COLOURS = {
  pass: "green",
  warn: "yellow",
  fail: "red",
  "not-tested": "yellow",
  inconclusive: "yellow",
} as const;

export function renderTerminal(blocks: Block[], paint: Paint = (_style, text) => text): string {
  const paragraphs = blocks.map((block) => lines(block, paint)).filter(({ length }) => length > 0);
  const verdict = blocks.find((block) => block.kind === "verdict");
  if (verdict && paragraphs.flat().length + paragraphs.length > SCREEN_LINES)
    paragraphs.push(lines({ ...verdict, details: [] }, paint));
  return `${paragraphs.map((one) => one.join("\n")).join("\n\n")}\n`.replace(CI_COMMAND, "$& ");
}

function lines(block: Block, paint: Paint): string[] {
  switch (block.kind) {
    case "verdict": {
      const word = block.verdict.toUpperCase();
      return [
        ...labelled(
          paint(["bold", COLOURS[block.verdict]], word),
          word.length,
          word.length + 2,
          block.headline,
        ),
        ...block.details.flatMap((detail) => wrap(detail, 2)).map((line) => paint("dim", line)),
      ];
    }
    case "findings":
      return block.findings.flatMap((finding) => findingLines(finding, paint));
    case "table":
      return block.rows.length === 0 ? [] : tableLines(block, paint);
    case "bars": {
      const most = Math.max(...block.bars.map(({ value }) => value));
      const rows = block.bars.map(({ label, value, text }) => {
        const bar = "█".repeat(Math.round((BAR_WIDTH * value) / most)) || (value > 0 ? "▏" : "");
        return `${label.padStart(13)} ${paint("cyan", bar.padEnd(BAR_WIDTH))} ${text.padStart(11)}`;
      });
      return titled(block.title, rows, paint);
    }
    case "list": {
      const rows = block.items.flatMap((item) => [
        ...wrap(item.label, 2),
        ...item.lines.flatMap((line) => wrap(line, 4)),
      ]);
      return titled(block.title, rows, paint);
    }
    case "notes":
      return block.notes.flatMap((note) => wrap(note, 0));
    case "tiles":
    case "charts":
    case "command":
      return [];
  }
}

const titled = (title: string, rows: string[], paint: Paint): string[] =>
  rows.length === 0 ? [] : [paint("bold", title), ...rows];

function findingLines(finding: Finding, paint: Paint): string[] {
  const { id, status, summary } = finding;
  // Code is for copying, so it is never wrapped.
  const fixLines = partsOfFix(finding).flatMap(({ text, code = [] }) => [
    ...wrap(text, STATUS_WIDTH).map((line) => paint("dim", line)),
    ...code.map((line) => " ".repeat(STATUS_WIDTH + 2) + printable(line)),
  ]);
  return [
    ...labelled(paint(COLOURS[status], status), status.length, STATUS_WIDTH, `${id}: ${summary}`),
    ...arrivalLines(arrivalsOf(finding)),
    ...fixLines,
  ];
}

/** Each probe on one time axis: `h` for the headers, then how many events arrived in each column. */
function arrivalLines(probes: Arrivals[]): string[] {
  const spanMs = Math.max(1, ...probes.map(({ endMs }) => endMs));
  const columnOf = (ms: number) => Math.round((Math.max(0, ms) / spanMs) * (BAR_WIDTH - 1));
  const rows = probes.map(({ label, headersMs, eventsMs, endMs }) => {
    const cells = range(columnOf(endMs) + 1).map((column) => {
      const count = eventsMs.filter((ms) => columnOf(ms) === column).length;
      if (count > 0) return count === 1 ? "●" : count > 9 ? "#" : `${count}`;
      return headersMs !== undefined && columnOf(headersMs) === column ? "h" : "·";
    });
    return `${shorten(printable(label), 9).padEnd(9)}├${cells.join("")}┤ ${formatMs(endMs)}`;
  });
  const legend = "h headers, ● one event, 2 to 9 or # several at once";
  return (rows.length === 0 ? [] : [...rows, legend]).map(
    (row) => " ".repeat(STATUS_WIDTH + 2) + row,
  );
}

/** Text that hangs beside a label, whose colour codes take no room. */
function labelled(label: string, labelWidth: number, indent: number, text: string): string[] {
  const [first = "", ...rest] = wrap(text, indent);
  return [label + first.slice(labelWidth), ...rest];
}

function tableLines({ header, rows }: Table, paint: Paint): string[] {
  const cells = [header, ...rows].map((row) => row.map(printable));
  const [nameWidth = 0, ...widths] = header.map((_, column) =>
    Math.max(column === 0 ? 0 : 7, ...cells.map((row) => row[column]?.length ?? 0)),
  );
  const room = Math.max(
    8,
    Math.min(nameWidth, WIDTH - widths.reduce((total, width) => total + width + 2, 0)),
  );
  return cells.map(([name = "", ...figures], index) => {
    const line = [
      shorten(name, room).padEnd(room),
      ...figures.map((cell, at) => cell.padStart(widths[at] ?? 0)),
    ].join("  ");
    return index === 0 ? paint("bold", line) : line;
  });
}

function wrap(text: string, indent: number): string[] {
  const room = WIDTH - indent;
  const pieces =
    printable(text).match(new RegExp(`\\S.{0,${room - 1}}(?= |$)|\\S{${room}}`, "gu")) ?? [];
  return pieces.map((piece) => " ".repeat(indent) + piece.trimEnd());
}
