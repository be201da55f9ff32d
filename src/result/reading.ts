import { readFile } from "node:fs/promises";
import { text as readAll } from "node:stream/consumers";
import { isObject, parseJson, valueAt } from "../core/json.ts";
import { StartError } from "../core/start-error.ts";
import { shorten } from "../core/text.ts";
import { encodedSchema, Histogram } from "../metrics/histogram.ts";
import { type Result, resultSchema } from "./result.ts";
import { type RunResult, SCHEMA_VERSION } from "./schema.ts";

const VERSION_KEY = '"schemaVersion"';

/** Tells a result, even a damaged one, from a scenario that is also JSON. */
export async function isSavedResult(target: string): Promise<boolean> {
  if (!/\.json$/i.test(target)) return false;
  const text = await readFile(target, "utf8").catch(() => "");
  const value = parseJson(text.trim());
  return isObject(value) ? "schemaVersion" in value : text.includes(VERSION_KEY);
}

/**
 * Reads a saved result, or all those in a log, or stdin for `-`. Throws a `StartError` that says what is wrong.
 * Among the parts of a split run, a damaged line is skipped, and `warn` hears of it.
 */
export async function readResults(file: string, warn?: (text: string) => void): Promise<Result[]> {
  const name = file === "-" ? "the standard input" : file;
  const refusal = (why: string) => new StartError(`Cannot read ${name}: ${why}.`);
  const text = await (file === "-" ? readAll(process.stdin) : readFile(file, "utf8")).catch(
    ({ code, message }: NodeJS.ErrnoException) => {
      throw refusal(code === "ENOENT" ? "there is no such file" : message);
    },
  );
  // Trimming also drops a byte-order mark.
  const whole = parseJson(text.trim());
  if (whole !== undefined) return [checked(whole, text, refusal)];

  // In a log, each result is one line among progress, perhaps behind a pod's name.
  const lines = text.split("\n").flatMap((line, index) => {
    const json = /\{"schemaVersion":.*/.exec(line)?.[0];
    return json === undefined ? [] : { number: index + 1, json, value: parseJson(json) };
  });
  const results = lines
    .filter(({ value }) => value !== undefined)
    .map(({ value, json }) => checked(value, json, refusal));
  if (results.length === 0) return [checked(whole, text, refusal)];
  // Only a split run notices that a part is missing. Any other result would pass without it.
  const areParts = results.every((result) => result.kind === "run" && result.plan.load.shard);
  for (const { number } of lines.filter(({ value }) => value === undefined)) {
    if (!areParts || !warn) throw refusal(`line ${number} is damaged or cut short`);
    warn(`Line ${number} of ${name} is damaged or cut short, and was skipped.`);
  }
  return results;
}

function checked(value: unknown, text: string, refusal: (why: string) => StartError): Result {
  const version = valueAt(value, ["schemaVersion"]);
  if (value === undefined && text.includes(VERSION_KEY))
    throw refusal("it is damaged or cut short, and no longer one JSON document");
  if (typeof version !== "number")
    throw refusal("it is not an mcp-soak result. Save one with -o result.json");
  if (version > SCHEMA_VERSION)
    throw refusal(`it has schema version ${version}, which needs a newer mcp-soak`);

  const { data, error } = resultSchema.safeParse(value);
  if (error !== undefined) {
    const place = shorten(error.issues[0]?.path.join(".") ?? "", 80);
    throw refusal(`it is damaged, or not an mcp-soak result: ${place} is missing or wrong`);
  }
  if (!histogramsDecode(data)) throw refusal("one of its histograms is damaged");
  return data;
}

export async function readRun(file: string): Promise<RunResult> {
  const [result, another] = await readResults(file);
  if (result?.kind !== "run")
    throw new StartError(
      `${file} holds the result of \`${result?.kind}\`; this needs one of \`run\`.`,
    );
  if (another || result.plan.load.shard)
    throw new StartError(
      `${file} holds parts of a run. Merge them first, with \`mcp-soak report\`.`,
    );
  return result;
}

function histogramsDecode(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return true;
  if (!("hdrUs" in value)) return Object.values(value).every(histogramsDecode);
  try {
    return Histogram.of(encodedSchema.parse(value)).count > 0;
  } catch {
    return false;
  }
}
