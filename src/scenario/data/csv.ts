import { CsvError, type Options, parse } from "csv-parse/sync";
import { didYouMean } from "../../core/suggest.ts";
import { shorten } from "../../core/text.ts";
import { Mistake } from "../values.ts";

const DELIMITERS = [",", ";", "\t", "|"];
/** Text has no such character, so it keeps each line of a one-column file whole. */
const NO_DELIMITER = "\0";
/** Room for an export's title and notes. */
const MAX_LINES_ABOVE_HEADER = 50;
/** The top of a file is parsed once for each delimiter, and one line may be the whole file. */
const MAX_TOP_CHARS = 2 ** 20;
/** A message lists about two lines of column names. */
const LISTED_NAMES_CHARS = 200;

/** Letter case and the ways of writing a space do not tell columns apart. */
export const normalName = (name: string): string =>
  name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_-]/g, "");

/** Each row that is not blank, with the line that it starts on. */
function eachRow(text: string, options: Options, take: (cells: string[], line: number) => void) {
  let line = 1;
  try {
    parse(text, {
      ...options,
      trim: true,
      relax_quotes: true,
      relax_column_count: true,
      on_record(cells, { lines }) {
        if (cells.some((cell) => cell.trim() !== "")) take(cells, line);
        line = lines + 1;
        return null;
      },
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new Mistake(
      error.code === "CSV_QUOTE_NOT_CLOSED"
        ? `a quote in the row on line ${line} is never closed`
        : `the row on line ${line} has text after a closing quote. Put quotes around the whole value, and double those inside it`,
    );
  }
}

interface Header {
  delimiter: string;
  names: string[];
  line: number;
  /** How many of the wanted columns it has. */
  matches: number;
}

/** The scenario says which columns it wants, so the header is the first row that has them, however it is split. */
function findHeader(topLines: string[], wanted: string[]): Header {
  const top = topLines.join("\n").slice(0, MAX_TOP_CHARS);
  const candidates: Header[] = [];
  for (const delimiter of DELIMITERS) {
    eachRow(top, { delimiter, skip_records_with_error: true }, (names, line) => {
      const normal = names.map(normalName);
      const matches = wanted.filter((name) => normal.includes(normalName(name))).length;
      candidates.push({
        delimiter: names.length > 1 ? delimiter : NO_DELIMITER,
        names,
        line,
        matches,
      });
    });
  }
  const width = ({ names }: Header) => names.filter(Boolean).length;
  candidates.sort((a, b) => b.matches - a.matches || width(b) - width(a) || a.line - b.line);
  if (candidates[0] === undefined) throw new Mistake("it is empty");
  // The best reading of each line, from the top.
  const rows = candidates
    .filter((one, at) => candidates.findIndex(({ line }) => line === one.line) === at)
    .sort((a, b) => a.line - b.line);
  const isFull = (row?: Header) => wanted.length > 0 && row?.matches === wanted.length;
  // A lone name right above the header is a title.
  const header = rows.find((row, at) => isFull(row) && !(width(row) === 1 && isFull(rows[at + 1])));
  if (header === undefined) return candidates[0];
  const rival = rows.find((row) => row.line > header.line && isFull(row) && width(row) > 1);
  if (width(header) > 1 || rival === undefined) return header;
  throw new Mistake(
    `line ${header.line} and line ${rival.line} could each be the header. Remove the lines above the header, or put quotes around line ${rival.line} if it is one value`,
  );
}

function indexOfColumn(name: string, { names, line }: Header): number | Mistake {
  const indexes = (same: (one: string) => boolean) =>
    names.flatMap((one, index) => (same(one) ? index : []));
  const exact = indexes((one) => one === name);
  const [index, another] =
    exact.length > 0 ? exact : indexes((one) => normalName(one) === normalName(name));
  if (another !== undefined) return new Mistake(`line ${line} names the column "${name}" twice`);
  // A file with no header could hold anything on that line, so only what reads like a name is shown.
  const shown = names.filter((one) => /^[\p{L} _-]{1,24}\d?$/u.test(one));
  return (
    index ??
    new Mistake(
      `there is no column "${name}".${didYouMean(name, shown) || ` The header has: ${shorten(shown.join(", "), LISTED_NAMES_CHARS)}`}`,
    )
  );
}

/** The wanted columns of a table as people save it. Its lines end in `\n`. */
export function readCsv(text: string, wanted: string[]) {
  try {
    return columnsOf(text, wanted);
  } catch (error) {
    if (error instanceof Mistake) return error;
    throw error;
  }
}

function columnsOf(text: string, wanted: string[]) {
  const topLines = text.split("\n", MAX_LINES_ABOVE_HEADER);
  const header = findHeader(topLines, wanted);
  const found = wanted.map((name) => indexOfColumn(name, header));
  const missing = found.filter((one) => one instanceof Mistake);
  if (missing.length > 0) throw new Mistake(missing.map(({ message }) => message).join(" "));
  const indexes = found as number[];

  const { delimiter, names } = header;
  const width = names.findLastIndex(Boolean) + 1;
  const cells: string[][] = wanted.map(() => []);
  const lines: number[] = [];
  let lastLabel = "";
  // What lies above the header need not be CSV at all, and `from_line` would still parse it.
  const above = topLines.slice(0, header.line - 1).join("\n");
  const body = above.replace(/[^\n]+/g, "") + text.slice(above.length);
  eachRow(body, { delimiter }, (row, line) => {
    if (names.every((name, index) => name === (row[index] ?? ""))) return;
    if (row.slice(width).some(Boolean)) {
      throw new Mistake(
        `line ${line} has more cells than the header. Put quotes around a value that holds "${delimiter}"`,
      );
    }
    if (indexes.some((index) => index >= row.length) || (row.length === 1 && width > 1)) {
      throw new Mistake(
        `line ${line} has ${row.length} of the header's ${width} cells. Complete it, or remove it if it is not data`,
      );
    }
    lines.push(line);
    lastLabel = row.find(Boolean) ?? "";
    for (const [at, index] of indexes.entries()) cells[at]?.push(row[index] ?? "");
  });
  if (width > 1 && /^((grand )?totals?|sum):?$/i.test(lastLabel))
    throw new Mistake(
      `line ${lines.at(-1)} looks like totals. Remove it, or move it up if it is data`,
    );
  const columns = Object.fromEntries(wanted.map((name, at) => [name, cells[at] ?? []]));
  return { delimiter, names, lines, columns };
}
