// What a schema cannot see: values of the right type that no run could have given.
import { isObject } from "../core/json.ts";
import { sum } from "../core/numbers.ts";
import { countFailures } from "../metrics/snapshot.ts";
import { parseThreshold } from "../metrics/threshold.ts";
import type { Result } from "./result.ts";
import { countIn } from "./saved-histogram.ts";
import type { CallFigures, RunResult } from "./schema.ts";

/** Further from the start than any run lasts, and still a date. */
const MAX_MS = 1e13;
const MAX_SHARDS = 99_999;
/** Far more than a timeline keeps. */
const MAX_WINDOWS = 100_000;

const isCount = (value: unknown) => Number.isSafeInteger(value) && Number(value) >= 0;

/** By the name of a field, wherever it stands. */
const RULES: [name: RegExp, holds: (value: unknown) => boolean][] = [
  [/^(counts?|total|ok|okInside|failed|cancelled|clients|index|side|dropped|\w+Lost)$/, isCount],
  [/(^|\.)(min|mean|p\d+|max|perSecond|ratio|bytes\w+|peak\w+)$/, (value) => Number(value) >= 0],
  [
    /^(start|end|width|duration|lastFailure|recovered|at)Ms$/,
    (value) => Math.abs(Number(value)) < MAX_MS,
  ],
  [/^start(ed)?At$/, (value) => Math.abs(Date.parse(`${value}`)) < 10 * MAX_MS],
  [/^thresholds$/, (value) => typeof parseThreshold(`${value}`) !== "string"],
  [/^hdrUs$/, (value) => countIn(`${value}`) > 0],
];

/** These hold whatever a check, a user or a server put there. */
const FREE_FORM = /(^|\.)(evidence|plan\.(target|flows|data))$/;

/** The place in a result that cannot be right, if there is one. */
export const damageIn = (result: Result): string | undefined => search(result, "", "");

function search(value: unknown, place: string, name: string): string | undefined {
  if (value === null || value === undefined) return undefined;
  if (typeof value !== "object")
    return RULES.some(([names, holds]) => names.test(name) && !holds(value)) ? place : undefined;
  if (FREE_FORM.test(place)) return undefined;
  const within = (key: string) => (place === "" ? key : `${place}.${key}`);
  for (const [key, inner] of Object.entries(value)) {
    const found = search(inner, within(key), isObject(value) ? key : name);
    if (found !== undefined) return found;
  }
  const agreements = "schemaVersion" in value ? agreementsIn(value as Result) : {};
  const broken = Object.entries(agreements).find(([, holds]) => !holds);
  return broken && within(broken[0]);
}

/** Whether each of these fields agrees with those that it is derived from. */
function agreementsIn(result: Result): Record<string, boolean> {
  const hasFailed = result.findings.some(({ status }) => status === "fail");
  return {
    verdict: result.verdict !== "pass" || (result.complete && !hasFailed),
    ...(result.kind === "run" && agreementsInRun(result)),
    ...(result.kind === "compare" && {
      differences: result.differences.every(({ side }) => side < result.sides.length),
      rounds: result.rounds.length === result.sides.length,
      checks: result.checks.length === result.sides.length,
    }),
  };
}

function agreementsInRun(run: RunResult): Record<string, boolean> {
  const { steps, timeline, durationMs } = run.snapshot;
  const { shard = { index: 0, count: 1 } } = run.plan.load;
  const latencies = steps.flatMap(({ figures }) => figures.latencyMs ?? []);
  return {
    durationMs: Math.max(durationMs, run.durationMs) / timeline.widthMs < MAX_WINDOWS,
    calls: addsUp(run),
    "calls.ok": run.calls.ok === sum(steps.map(({ ok }) => ok)),
    "calls.failed": run.calls.failed === sum(steps.map(({ failures }) => countFailures(failures))),
    steps: run.steps.every(addsUp),
    "latencyMs.count":
      (run.latencyMs?.count ?? 0) === sum(latencies.map(({ hdrUs }) => countIn(hdrUs))),
    "plan.load.shard": shard.index < shard.count && shard.count <= MAX_SHARDS,
  };
}

function addsUp({ calls, failures, latencyMs }: CallFigures): boolean {
  const { min = 0, p50 = 0, p90 = 0, p95 = 0, p99 = 0, p999 = 0, max = 0 } = latencyMs ?? {};
  return (
    calls.total === calls.ok + calls.failed &&
    calls.failed === countFailures(failures) &&
    [min, p50, p90, p95, p99, p999, max].every((ms, at, all) => ms >= (all[at - 1] ?? 0))
  );
}
