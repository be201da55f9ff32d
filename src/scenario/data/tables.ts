import { z } from "zod";
import { isObject, type JsonObject, nestsDeeperThan, parseJson, valueAt } from "../../core/json.ts";
import { didYouMean } from "../../core/suggest.ts";
import { namesCredential } from "../../secrets/credentials.ts";
import { variableName } from "../flow-schema.ts";
import { expand } from "../placeholders.ts";
import type { DataTable } from "../plan.ts";
import type { Problems } from "../problems.ts";
import type { TableUse } from "../references.ts";
import { beside, readText } from "../text-file.ts";
import { hasInexactInteger, keys, MAX_NESTING, Mistake, oneOf } from "../values.ts";
import { normalName, readCsv } from "./csv.ts";

/** A file is read as one string, and Node allows those twice this size. */
const MAX_DATA_BYTES = 256 * 2 ** 20;

export const sourceFields = keys({
  file: z.string("must name a file").describe("CSV, JSON or JSON Lines, beside the scenario"),
  order: oneOf(["sequential", "random"]).default("sequential"),
  decimal: oneOf([".", ","])
    .optional()
    .describe("The decimal mark, where a CSV file leaves it open"),
});

/** The scenario's data files that could be read, by name. Relative paths start at `folder`. */
export function readTables(
  scenario: JsonObject,
  uses: Map<string, TableUse>,
  problems: Problems,
  folder: string,
): Record<string, DataTable> {
  const sources = problems.parse(
    z.record(z.string(), z.unknown(), "must map names to files"),
    scenario.data ?? {},
    ["data"],
  );
  const tables = Object.entries(sources ?? {}).flatMap(([name, given]): [string, DataTable][] => {
    const path = ["data", name];
    const written = typeof given === "string" ? { file: given } : given;
    const source =
      problems.parse(variableName, name, path) &&
      problems.parse(sourceFields, expand(written), path);
    const use = uses.get(name);
    if (!source || !use) return [];
    const shown = beside(folder, String(valueAt(written, ["file"])));
    const rows = readRows(beside(folder, source.file), shown, [...use.columns]);
    if (rows instanceof Mistake) return problems.add(path, rows.message) ?? [];
    const { lines, columns, names, delimiter } = rows;
    const table: DataTable = {
      file: shown,
      order: use.isPerClient ? "per-client" : source.order,
      hasCredentials: use.isPerClient || use.fillsCredential || names.some(namesCredential),
      lines,
      columns,
      csv: delimiter === undefined ? undefined : { delimiter, decimal: source.decimal },
    };
    return [[name, table]];
  });
  return Object.fromEntries(tables);
}

/** The wanted columns of a file, and the names of them all. */
type Rows = Pick<DataTable, "lines" | "columns"> & { names: string[]; delimiter?: string };

function readRows(file: string, shown: string, wanted: string[]): Rows | Mistake {
  const text = readText(file, MAX_DATA_BYTES, shown);
  if (text instanceof Mistake) return text;
  const rows = /\.(json|jsonl|ndjson)$/i.test(file)
    ? readJson(text, wanted)
    : readCsv(text, wanted);
  if (rows instanceof Mistake) return new Mistake(`${shown}: ${rows.message}`);
  return rows.lines.length === 0 ? new Mistake(`${shown} has no rows`) : rows;
}

/** The name "" stands for a whole row. */
function readJson(text: string, wanted: string[]): Rows | Mistake {
  const whole = parseJson(text);
  const isArray = whole !== undefined;
  const rows = isArray
    ? [whole].flat().map((value, index) => ({ value, line: index + 1 }))
    : text
        .split("\n")
        .flatMap((line, index) =>
          line.trim() === "" ? [] : { value: parseJson(line), line: index + 1 },
        );

  const columns = Object.fromEntries(wanted.map((name): [string, unknown[]] => [name, []]));
  for (const { value, line } of rows) {
    const place = `${isArray ? "row" : "line"} ${line}`;
    if (value === undefined) return notJson(text, line === rows[0]?.line ? undefined : line);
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
  const names = new Set<string>();
  for (const [, name = ""] of text.matchAll(/"([\w -]+)"\s*:/g)) names.add(name);
  return { lines: rows.map(({ line }) => line), columns, names: [...names] };
}

/** A file whose first line is not JSON by itself was meant as one document. */
function notJson(text: string, badLine: number | undefined): Mistake {
  let line = badLine;
  try {
    JSON.parse(text);
  } catch (error) {
    // The rest of the message quotes the file, which may hold a secret.
    const position = /at position (\d+)/.exec((error as Error).message)?.[1];
    if (position) line ??= text.slice(0, Number(position)).split("\n").length;
  }
  return new Mistake(
    `it is neither one JSON array nor JSON Lines${line ? ` (see line ${line})` : ""}. Look for a stray comma, quote, comment or NaN`,
  );
}

function fieldOf(row: unknown, name: string): unknown {
  const direct = name === "" ? row : valueAt(row, name.split("."));
  if (direct !== undefined || !isObject(row)) return direct;
  return Object.entries(row).find(([key]) => normalName(key) === normalName(name))?.[1];
}
