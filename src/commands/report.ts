import type { Finding } from "../core/finding.ts";
import { StartError } from "../core/start-error.ts";
import { FORMATS, type Format } from "../report/formats.ts";
import { readResults } from "../result/reading.ts";
import type { Result } from "../result/result.ts";
import { mergeShards } from "./shards.ts";

/** Reads a saved result, or the parts of a split run as one. `-` is stdin. */
export async function readResult(...files: string[]): Promise<Result> {
  const results: Result[] = [];
  const skipped: Finding[] = [];
  const warn = (summary: string) =>
    skipped.push({ id: "damaged-line", status: "warn", summary, evidence: {} });
  for (const file of files) results.push(...(await readResults(file, warn)));
  const [first] = results;
  const runs = results.filter((result) => result.kind === "run");
  if (first && results.length === 1 && !runs[0]?.plan.load.shard) return first;
  if (runs.length < results.length)
    throw new StartError("Only runs can be merged. Give one result at a time.");
  const merged = mergeShards(runs);
  return { ...merged, findings: [...merged.findings, ...skipped] };
}

/** A result as the text of a file. */
export async function report(result: Result, format: Format): Promise<string> {
  return FORMATS[format](result);
}
