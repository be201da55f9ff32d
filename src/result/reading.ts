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

/** Reads a saved result, or stdin for `-`. Throws a `StartError` that says what is wrong with it. */
export async function readResult(file: string): Promise<Result> {
  const name = file === "-" ? "the standard input" : file;
  const refusal = (why: string) => new StartError(`Cannot read ${name}: ${why}.`);
  const text = await (file === "-" ? readAll(process.stdin) : readFile(file, "utf8")).catch(
    ({ code, message }: NodeJS.ErrnoException) => {
      throw refusal(code === "ENOENT" ? "there is no such file" : message);
    },
  );
  // Trimming also drops a byte-order mark.
  const value = parseJson(text.trim());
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
  const result = await readResult(file);
  if (result.kind === "run") return result;
  throw new StartError(
    `${file} holds the result of \`${result.kind}\`; this needs one of \`run\`.`,
  );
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
