import type { styleText } from "node:util";
import type { Finding, FixPart } from "../core/finding.ts";
import { range } from "../core/numbers.ts";
import { printable, shorten } from "../core/text.ts";
import { formatMs } from "../core/units.ts";
import type { Arrivals } from "../result/schema.ts";
import { arrivalsOf, type Block, partsOfFix, passesLine, type Table } from "./blocks.ts";

/** What every terminal and CI log shows without folding. */
const WIDTH = 80;
/** A longer summary scrolls its verdict away, and so ends with a tally. */
const SCREEN_LINES = 30;
/** A line to copy that is longer than this is set apart, or it would bury the words around it. */
const LONG_LINE = 2 * WIDTH;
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
  running: "cyan",
} as const;

const isLong = ({ code = [] }: FixPart): boolean => code.some(({ length }) => length > LONG_LINE);

/** The long commands of a report's findings, as lines of a shell script. */
export const longCommands = (blocks: Block[]): string[] =>
  blocks
    .flatMap((block) => (block.kind === "findings" ? block.findings : []))
    .flatMap((finding) => {
      const code = partsOfFix(finding)
        .filter(isLong)
        .flatMap(({ code = [] }) => code);
      return code.length > 0 ? [`# ${finding.id}`, ...code].map(printable) : [];
    });

/** Long commands come after all else, unless `commandsFile` holds them. */
export function renderTerminal(
  blocks: Block[],
  paint: Paint = (_style, text) => text,
  commandsFile?: string,
): string {
  const place = `(the commands are ${commandsFile ? `in ${commandsFile}` : "at the end"})`;
  const paragraphs: string[][] = [];
  for (const block of blocks) {
    const own = lines(block, paint, place);
    const isScrolled =
      paragraphs.flatMap((one) => (one[0] ? [...one, ""] : [])).length > SCREEN_LINES;
    if (block.kind === "passes") paragraphs.at(-1)?.push(...own);
    else if (block.kind !== "tally") paragraphs.push(own);
    else paragraphs.push(commandsFile ? [] : longCommands(blocks), isScrolled ? own : []);
  }
  const texts = paragraphs.filter(({ length }) => length > 0).map((one) => one.join("\n"));
  return `${texts.join("\n\n")}\n`.replace(CI_COMMAND, "$& ");
}

/** Only the headline, and the first thing to do about it. */
export function renderBrief(blocks: Block[], paint: Paint): string {
  const brief = blocks.flatMap((block): Block[] => {
    if (block.kind === "verdict") return [{ ...block, details: [] }];
    const [lead] = block.kind === "findings" ? block.findings : [];
    const [fix] = lead?.status === "fail" ? partsOfFix(lead) : [];
    return fix ? [{ kind: "notes", notes: [`Fix: ${fix.text}`] }] : [];
  });
  return renderTerminal(brief, paint).replaceAll("\n\n", "\n");
}

function verdictLines(verdict: keyof typeof COLOURS, text: string, paint: Paint): string[] {
  const word = verdict.toUpperCase();
  return labelled(paint(["bold", COLOURS[verdict]], word), word.length, word.length + 2, text);
}

const statusLines = (status: Finding["status"], text: string, paint: Paint): string[] =>
  labelled(paint(COLOURS[status], status), status.length, STATUS_WIDTH, text);

function lines(block: Block, paint: Paint, commandsPlace: string): string[] {
  switch (block.kind) {
    case "verdict":
      return [
        ...verdictLines(block.verdict, block.headline, paint),
        ...block.details.flatMap((detail) => wrap(detail, 2)).map((line) => paint("dim", line)),
      ];
    case "tally":
      return verdictLines(block.verdict, block.text, paint);
    case "findings":
      return block.findings.flatMap((finding) => findingLines(finding, paint, commandsPlace));
    case "passes":
      return block.findings.length === 0 ? [] : statusLines("pass", passesLine(block), paint);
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
    case "timeline":
    case "command":
      return [];
  }
}

const titled = (title: string, rows: string[], paint: Paint): string[] =>
  rows.length === 0 ? [] : [paint("bold", title), ...rows];

function findingLines(finding: Finding, paint: Paint, commandsPlace: string): string[] {
  const { id, status, summary } = finding;
  // Code is for copying, so it is never wrapped.
  const fixLines = partsOfFix(finding).flatMap((part) => {
    const { text, code = [] } = isLong(part) ? { ...part, code: [commandsPlace] } : part;
    return [
      ...wrap(text, STATUS_WIDTH),
      ...code.map((line) => " ".repeat(STATUS_WIDTH + 2) + printable(line)),
    ];
  });
  return [
    ...statusLines(status, `${id}: ${summary}`, paint),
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
    return index === 0 ? paint("bold", line) : line.trimEnd();
  });
}

function wrap(text: string, indent: number): string[] {
  const room = WIDTH - indent;
  const pieces =
    printable(text).match(new RegExp(`\\S.{0,${room - 1}}(?= |$)|\\S{${room}}`, "gu")) ?? [];
  return pieces.map((piece) => " ".repeat(indent) + piece.trimEnd());
}
