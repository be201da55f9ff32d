import { extname } from "node:path";
import { z } from "zod";
import { isObject, nestsDeeperThan, parseJson, valueAt } from "../core/json.ts";
import { didYouMean } from "../core/suggest.ts";
import { normalName, readCsv } from "./csv.ts";
import type { Table } from "./plan.ts";
import { readText } from "./text-file.ts";
import { hasInexactInteger, keys, MAX_NESTING, Mistake, oneOf } from "./values.ts";

const MAX_DATA_BYTES = 256 * 2 ** 20;

export const sourceFields = keys({
  file: z.string("must name a file").describe("CSV, JSON or JSON Lines, beside the scenario"),
  order: oneOf(["sequential", "random"]).default("sequential"),
  decimal: oneOf([".", ","])
    .optional()
    .describe("The decimal mark, where a CSV file leaves it open"),
});

/** Reads the columns that the scenario uses. The name "" stands for a whole JSON row. */
export function readTable(
  { file, order, decimal }: z.output<typeof sourceFields>,
  wanted: string[],
): Table | Mistake {
  const text = readText(file, MAX_DATA_BYTES);
  if (text instanceof Mistake) return text;
  const isJson = /^\.(json|jsonl|ndjson)$/i.test(extname(file));
  const read = isJson ? readJsonRows(text, wanted) : readCsv(text, wanted);
  if (read instanceof Mistake) return new Mistake(`${file}: ${read.message}`);
  if (read.lines.length === 0) return new Mistake(`${file} has no rows`);
  const csv = read.delimiter === undefined ? undefined : { delimiter: read.delimiter, decimal };
  return { file, order, lines: read.lines, columns: read.columns, csv };
}

function readJsonRows(
  text: string,
  wanted: string[],
): (Pick<Table, "lines" | "columns"> & { delimiter?: undefined }) | Mistake {
  const whole = parseJson(text);
  const isArray = whole !== undefined;
  const rows = isArray
    ? [whole].flat().map((value, index) => ({ value, line: index + 1 }))
    : text
        .split(/\r\n|\r|\n/)
        .flatMap((line, index) =>
          line.trim() === "" ? [] : { value: parseJson(line), line: index + 1 },
        );

  const columns = Object.fromEntries(wanted.map((name): [string, unknown[]] => [name, []]));
  for (const { value, line } of rows) {
    const place = `${isArray ? "row" : "line"} ${line}`;
    if (value === undefined)
      return new Mistake(
        `it is neither one JSON array nor JSON Lines (see ${place}). Look for a stray comma, quote or comment`,
      );
    if (nestsDeeperThan(MAX_NESTING, value))
      return new Mistake(`${place} nests deeper than ${MAX_NESTING} levels`);
    for (const name of wanted) {
      const cell = fieldOf(value, name);
      if (cell === undefined)
        return new Mistake(
          `${place} has no "${name}".${didYouMean(name, isObject(value) ? Object.keys(value) : [])}`,
        );
      if (hasInexactInteger(cell))
        return new Mistake(`${place} holds an integer too large to send exactly; quote it`);
      columns[name]?.push(cell);
    }
  }
  return { lines: rows.map(({ line }) => line), columns };
}

function fieldOf(row: unknown, name: string): unknown {
  const direct = name === "" ? row : valueAt(row, name.split("."));
  if (direct !== undefined || !isObject(row)) return direct;
  return Object.entries(row).find(([key]) => normalName(key) === normalName(name))?.[1];
}
