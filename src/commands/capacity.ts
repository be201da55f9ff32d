import { setTimeout as sleep } from "node:timers/promises";
import { capacityResult, DRAIN_LIMIT_MS, type Search } from "../capacity/result.ts";
import { bracketOf, nextRate } from "../capacity/search.ts";
import { brokeOnQueueAlone, doomWatch, judgeStep } from "../capacity/step.ts";
import { StartError } from "../core/start-error.ts";
import { formatMs, formatRate } from "../core/units.ts";
import { eitherSignal } from "../core/waiting.ts";
import { inFlightLimit } from "../load/descriptors.ts";
import { type EngineOptions, engine } from "../load/engine.ts";
import { WHOLE } from "../load/schedule.ts";
import { survey } from "../load/survey.ts";
import { parseThresholds, type Threshold } from "../metrics/threshold.ts";
import { maskPlan } from "../result/masking.ts";
import { runResult } from "../result/run-result.ts";
import type { RunResult } from "../result/schema.ts";
import type { CapacityResult, CapacityStep } from "../result/study-schemas.ts";
import { MAX_RATE } from "../scenario/load-schema.ts";
import type { Load, Plan } from "../scenario/plan.ts";
import { check, dotted, type Locate } from "../scenario/problems.ts";
import type { Scenario } from "../scenario/scenario.ts";
import { keys, number } from "../scenario/values.ts";
import { planOf } from "./plan.ts";
import { type Controls, guarded } from "./progress.ts";
import { requireWhole } from "./shards.ts";
import { Ticker } from "./ticker.ts";

const START_RATE = 10;
const DEFAULT_LATENCY = "p99 < 1s";
/** A step with fewer flows shows nothing. */
const LEAST_FLOWS = 5;
/** A token that expires in mid-search would pass for the target's limit. */
const LONG_SEARCH_STEPS = 24;
const DRAIN_PAUSE_MS = 250;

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
  const { plan, thresholds, floors, stepMs } = searchable(given);
  const bounds = {
    startRate: plan.load.rate ?? START_RATE,
    minRate: (LEAST_FLOWS * 1000) / stepMs,
    maxRate,
  };
  inFlightLimit(plan);
  const startedAt = new Date().toISOString();
  const startMs = performance.now();
  const found = await survey(plan, { signal, usedForMs: LONG_SEARCH_STEPS * stepMs });
  const steps: CapacityStep[] = [];

  const measure = async (load: Partial<Load>, controls: Partial<EngineOptions>) => {
    // A new seed for each step, so that none is answered from a cache that the last one filled.
    const seed = (plan.load.seed + steps.length) % 2 ** 32;
    const changed = { ...plan, load: { ...plan.load, seed, ...load } };
    // The floors' windows are watched too, since any step may turn out to be the answer.
    const ticker = new Ticker({ ...changed, thresholds: given.thresholds }, undefined);
    const snapshot = await engine(changed, WHOLE, {
      survey: found,
      signal: controls.signal,
      onTick(...tick) {
        ticker.onTick(...tick);
        controls.onTick?.(...tick);
      },
    });
    const windowTallies = ticker.tallies(true);
    return runResult({ ...snapshot, windowTallies }, maskPlan(changed), found.info, found.warnings);
  };

  const step = async (rate: number, usualMs: number): Promise<CapacityStep> => {
    onProgress?.({ kind: "working", text: `Offering ${formatRate(rate)}` });
    const doom = new AbortController();
    const watch = doomWatch(thresholds, stepMs, usualMs > 0);
    // Only a full pipeline tells a growing queue from calls that are merely slow.
    const warmupMs = Math.ceil(Math.max(plan.load.warmupMs, stepMs / 5, usualMs));
    const run = await measure(
      { rate, warmupMs },
      {
        signal: eitherSignal(doom.signal, signal),
        onTick(...tick) {
          const missed = tick[0] < stepMs ? watch(...tick) : undefined;
          if (missed !== undefined) doom.abort(missed);
        },
      },
    );
    return judgeStep(rate, run, doom.signal.reason);
  };

  /** Single flows wait behind whatever is queued; one at the usual speed shows that it is gone. */
  const drains = async (healthy: RunResult | undefined): Promise<boolean> => {
    onProgress?.({ kind: "working", text: "Letting the target drain" });
    const endMs = performance.now() + DRAIN_LIMIT_MS;
    const one = { rate: undefined, arrivals: "even", clients: 1, count: 1, warmupMs: 0 } as const;
    while (!signal?.aborted && performance.now() < endMs) {
      const { calls, latencyMs } = await measure({ ...one, durationMs: undefined }, { signal });
      await sleep(DRAIN_PAUSE_MS);
      const usualMs = healthy?.latencyMs?.max;
      if (usualMs === undefined) return true;
      if (calls.failed === 0 && latencyMs && latencyMs.max < 2 * usualMs + 50) return true;
    }
    return false;
  };

  const search = async (): Promise<Search["ending"]> => {
    let usualMs = 0;
    for (let rate = nextRate(steps, bounds); rate !== undefined; rate = nextRate(steps, bounds)) {
      const before = steps.at(-1);
      const isReady = !before || before.held || (await drains(bracketOf(steps).held?.run));
      if (signal?.aborted) return "interrupted";
      if (!isReady) return "stuck";
      const latest = await step(rate, usualMs);
      if (signal?.aborted) return "interrupted";
      const { latencyMs, plan: used } = latest.run;
      const slowestMs = latencyMs?.p99 ?? 0;
      // The first step cannot know how long calls take, so it may have to be taken again.
      const wasTooCold =
        usualMs === 0 && brokeOnQueueAlone(latest) && slowestMs > used.load.warmupMs;
      if (latest.held || wasTooCold) usualMs = slowestMs;
      if (wasTooCold) continue;
      steps.push(latest);
      const outcome = latest.held ? "held" : `broke ${latest.broke.map(({ id }) => id).join(", ")}`;
      const p99 = latencyMs ? `, p99 ${formatMs(slowestMs)}` : "";
      onProgress?.({ kind: "done", text: `${formatRate(rate)} ${outcome}${p99}` });
    }
    return "finished";
  };

  const ending = await search();
  const durationMs = Math.round(performance.now() - startMs);
  return capacityResult({ target: found.info, steps, floors, ending, startedAt, durationMs });
}

/** Refuses what a search cannot use, and settles which thresholds a step must meet. */
function searchable(plan: Plan) {
  requireWhole(plan, "capacity");
  const { stages, count, durationMs = 0 } = plan.load;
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
  return { plan: { ...plan, thresholds: ids }, thresholds, floors, stepMs: durationMs };
}
