import { capacityResult } from "../capacity/result.ts";
import { Searcher } from "../capacity/searcher.ts";
import { StartError } from "../core/start-error.ts";
import { inFlightLimit } from "../load/descriptors.ts";
import { survey } from "../load/survey.ts";
import { parseThresholds, type Threshold } from "../metrics/threshold.ts";
import type { CapacityResult } from "../result/study-schemas.ts";
import { MAX_RATE } from "../scenario/load-schema.ts";
import type { Plan } from "../scenario/plan.ts";
import { check, dotted, type Locate } from "../scenario/problems.ts";
import type { Scenario } from "../scenario/scenario.ts";
import { keys, number } from "../scenario/values.ts";
import { planOf } from "./plan.ts";
import { type Controls, guarded } from "./progress.ts";
import { requireWhole } from "./shards.ts";

/** About the most that a person waits for without noticing. */
const DEFAULT_LATENCY = "p99 < 1s";
/** A token that expires in mid-search would pass for the target's limit. This many steps' time is a long search. */
const LONG_SEARCH_STEPS = 48;

const optionsSchema = keys({ maxRate: number(0.001, MAX_RATE).default(10_000) });

export interface CapacityOptions extends Controls {
  /** No step offers more flows per second. 10,000 unless given. */
  maxRate?: number | string | undefined;
}

/** Finds the highest rate that meets the thresholds. `load.rate` is where the search starts. */
export async function capacity(scenario: Scenario | string, options: CapacityOptions = {}) {
  return guarded(options, async (safe) => capacityPlan(await planOf(scenario), safe));
}

export async function capacityPlan(
  given: Plan,
  { signal, onProgress, ...options }: CapacityOptions,
  locate: Locate = dotted,
): Promise<CapacityResult> {
  const { maxRate } = check(optionsSchema, options, locate);
  const { plan, floors } = searchable(given);
  inFlightLimit(plan);
  const startedAt = new Date().toISOString();
  const startMs = performance.now();
  const usedForMs = LONG_SEARCH_STEPS * (plan.load.durationMs ?? 0);
  const found = await survey(plan, { signal, usedForMs });
  const tell = (kind: "working" | "done", text: string) => onProgress?.({ kind, text });
  const searcher = new Searcher(plan, floors, { survey: found, signal, tell });
  const ending = await searcher.search(maxRate);
  const durationMs = Math.round(performance.now() - startMs);
  const { steps } = searcher;
  return capacityResult({ target: found.info, steps, floors, ending, startedAt, durationMs });
}

/** Refuses what a search cannot use, and settles which thresholds a step must meet. */
function searchable(plan: Plan) {
  requireWhole(plan, "capacity");
  const { stages, count } = plan.load;
  if (stages.length > 0 || count !== undefined) {
    throw new StartError(
      "capacity chooses its own rates, so it takes no stages and no count. A duration sets the length of one step.",
    );
  }
  const limitsLatency = ({ metric, scope, operator }: Threshold) =>
    metric.kind === "time" && metric.figure === "latencyMs" && !scope && operator.startsWith("<");
  const given = parseThresholds(plan.thresholds);
  const all = given.some(limitsLatency) ? given : [...parseThresholds([DEFAULT_LATENCY]), ...given];
  // Every low rate misses a floor on throughput, so that is asked only of the answer.
  const floors = all.filter(({ metric }) => metric.kind === "throughput");
  const thresholds = all.filter((one) => !floors.includes(one));
  const ids = thresholds.map(({ id }) => id);
  return { plan: { ...plan, thresholds: ids }, floors };
}
