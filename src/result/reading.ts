import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { isObject, nestsDeeperThan, parseJson, valueAt } from "../core/json.ts";
import { StartError } from "../core/start-error.ts";
import { shorten } from "../core/text.ts";
import { formatBytes } from "../core/units.ts";
import { encodingOf } from "../scenario/text-file.ts";
import { MAX_NESTING } from "../scenario/values.ts";
import { type Result, resultSchema } from "./result.ts";
import { type RunResult, SCHEMA_VERSION } from "./schema.ts";

/** Many times a week's soak, and still within what one string can hold. */
const MAX_BYTES = 256 * 2 ** 20;
/** A plan's arguments lie some way down in a result. */
const MAX_LEVELS = MAX_NESTING + 32;
const VERSION_KEY = '"schemaVersion"';
const FOREIGN = "it is not an mcp-soak result. Save one with -o result.json";
const REASONS: Record<string, string> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a folder. Name the .json files in it",
};

type Refusal = (why: string) => StartError;

/** Tells a result, even a damaged one, from a scenario that is also JSON. */
export async function isSavedResult(target: string): Promise<boolean> {
  if (!/\.json$/i.test(target)) return false;
  // What cannot be read, or is empty, is no scenario either.
  const text = await textOf(target).catch(() => "");
  if (!text.includes(VERSION_KEY)) return text.trim() === "";
  const value = parseJson(text);
  return !isObject(value) || "schemaVersion" in value;
}

/**
 * Reads a saved result, or all those in a log, or stdin for `-`. Throws a `StartError` that says what is wrong.
 * Among the parts of a split run, a damaged line is skipped, and `warn` hears of it.
 */
export async function readResults(file: string, warn?: (text: string) => void): Promise<Result[]> {
  const name = file === "-" ? "the standard input" : file;
  const refusal: Refusal = (why) => new StartError(`Cannot read ${name}: ${why}.`);
  const text = await textOf(file).catch(({ code = "", message }: NodeJS.ErrnoException) => {
    throw refusal(REASONS[code] ?? message);
  });
  if (!text.includes(VERSION_KEY)) throw refusal(text.trim() === "" ? "it is empty" : FOREIGN);
  const whole = parseJson(text);
  if (whole !== undefined) return [checked(whole, refusal)];

  // In a log, each result is one line among progress, perhaps behind a pod's name.
  const lines = text.split("\n").flatMap((line, index) => {
    const start = line.indexOf(`{${VERSION_KEY}:`);
    return start < 0 ? [] : { number: index + 1, value: parseJson(line.slice(start)) };
  });
  const results = lines.flatMap(({ value }) =>
    value === undefined ? [] : checked(value, refusal),
  );
  if (results.length === 0)
    throw refusal("it is damaged or cut short, and no longer one JSON document");
  // Only a split run notices that a part is missing. Any other result would pass without it.
  const areParts = results.every((result) => result.kind === "run" && result.plan.load.shard);
  for (const { number } of lines.filter(({ value }) => value === undefined)) {
    if (!areParts || !warn) throw refusal(`line ${number} is damaged or cut short`);
    warn(`Line ${number} of ${name} is damaged or cut short, and was skipped.`);
  }
  return results;
}

/** A log may hold any bytes, so those that are not text are let through. */
async function textOf(file: string): Promise<string> {
  const tooLarge = new Error(`it is larger than the limit of ${formatBytes(MAX_BYTES)}`);
  if (file !== "-" && (await stat(file)).size > MAX_BYTES) throw tooLarge;
  // A pipe has no size to ask for.
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of file === "-" ? process.stdin : createReadStream(file)) {
    size += chunk.length;
    if (size > MAX_BYTES) throw tooLarge;
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  return new TextDecoder(encodingOf(bytes)).decode(bytes);
}

function checked(value: unknown, refusal: Refusal): Result {
  const version = valueAt(value, ["schemaVersion"]);
  if (typeof version !== "number") throw refusal(FOREIGN);
  if (version > SCHEMA_VERSION)
    throw refusal(
      `it has schema version ${version}: it needs a newer mcp-soak, or is another tool's`,
    );
  if (nestsDeeperThan(MAX_LEVELS, value))
    throw refusal(`it nests deeper than ${MAX_LEVELS} levels`);

  const { data, error } = resultSchema.safeParse(value);
  const place = error?.issues[0]?.path.join(".");
  if (place?.endsWith("hdrUs")) throw refusal("one of its histograms is damaged");
  if (data === undefined) {
    const fault = `${shorten(place ?? "", 80)} is missing or wrong`;
    throw refusal(`it is damaged, or not an mcp-soak result: ${fault}`);
  }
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
