import { type CheckOptions, type CheckPlan, toCheckPlan } from "../checks/harness/plan.ts";
import { sampleOf, sideName } from "../compare/figures.ts";
import { compareResult } from "../compare/result.ts";
import { turnsOf } from "../compare/turns.ts";
import { StartError } from "../core/start-error.ts";
import { inFlightLimit } from "../load/descriptors.ts";
import { engine } from "../load/engine.ts";
import { WHOLE } from "../load/schedule.ts";
import { survey } from "../load/survey.ts";
import { mergeSnapshots } from "../metrics/merge.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import { maskPlan } from "../result/masking.ts";
import { isSavedResult, readRun } from "../result/reading.ts";
import { runResult } from "../result/run-result.ts";
import type { CheckResult, RunResult } from "../result/schema.ts";
import type { CompareResult } from "../result/study-schemas.ts";
import { namedIn } from "../scenario/placeholders.ts";
import { lengthMs, type Plan } from "../scenario/plan.ts";
import { check, dotted, type Locate } from "../scenario/problems.ts";
import type { Scenario } from "../scenario/scenario.ts";
import { keys, wholeNumber } from "../scenario/values.ts";
import { checkPlan } from "./check.ts";
import { planOf } from "./plan.ts";
import { type Controls, guarded } from "./progress.ts";
import { requireWhole } from "./shards.ts";
import { Ticker } from "./ticker.ts";

/** Two or three sides each go first equally often. */
const DEFAULT_ROUNDS = 6;
const MAX_SIDES = 8;

const optionsSchema = keys({ rounds: wholeNumber(1, 1000).optional() });

export interface CompareOptions extends Controls {
  rounds?: number | string | undefined;
  /** Also runs `check` on each live side, with these options. */
  check?: Omit<CheckOptions, "target"> | undefined;
}

const isSaved = (side: object): side is RunResult => "schemaVersion" in side;

/** Compares scenarios, runs or files of either with the first. Live ones all get the first live scenario's workload. */
export async function compare(
  sides: (Scenario | RunResult | string)[],
  options: CompareOptions = {},
) {
  const plans: (Plan | RunResult)[] = [];
  let clients: number | undefined;
  for (const side of sides) {
    if (typeof side !== "string" && isSaved(side)) plans.push(side);
    else if (typeof side === "string" && (await isSavedResult(side)))
      plans.push(await readRun(side));
    else {
      const plan = await planOf(side, false, clients);
      clients = plan.load.clients;
      plans.push(plan);
    }
  }
  return guarded(options, (controls) => comparePlans(plans, controls));
}

export async function comparePlans(
  given: (Plan | RunResult)[],
  { signal, onProgress, check: checkOptions, ...options }: CompareOptions,
  locate: Locate = dotted,
): Promise<CompareResult> {
  if (given.length < 2 || given.length > MAX_SIDES) {
    throw new StartError(
      `compare needs 2 to ${MAX_SIDES} sides: targets, saved results, or one URL with --protocol given twice.`,
    );
  }
  const plans = given.filter((side): side is Plan => !isSaved(side));
  const [shared] = plans;
  const { rounds = plans.length > 1 ? DEFAULT_ROUNDS : 1 } = check(optionsSchema, options, locate);
  if (shared === undefined && (checkOptions || options.rounds !== undefined))
    throw new StartError("Rounds and checks need a live target, and these are all saved results.");
  for (const plan of plans) requireWhole(plan, "compare");
  const startedAt = new Date().toISOString();
  const startMs = performance.now();

  const sides: (LiveSide | RunResult)[] = [];
  for (const [index, side] of given.entries()) {
    if (isSaved(side)) sides.push(side);
    else {
      const plan = onTargetOf(side, shared ?? side, sideName(index));
      const checking = checkOptions && checkPlanFor(plan, checkOptions, locate);
      sides.push(await meet(sideName(index), plan, rounds * plans.length, checking, signal));
    }
  }

  const live = sides.filter((side): side is LiveSide => !isSaved(side));
  for (const { round, side } of turnsOf(live, rounds)) {
    // After an interruption, a side that has not run still needs its empty result.
    if (signal?.aborted && round > 0) break;
    onProgress?.({ kind: "working", text: `Round ${round + 1} of ${rounds}: ${side.name}` });
    await side.measure(round);
  }
  const finishedRounds = !signal?.aborted;

  const checks: (CheckResult | null)[] = [];
  for (const side of sides) {
    const plan = isSaved(side) || signal?.aborted ? undefined : side.checking;
    checks.push(plan ? await checkPlan(plan, { signal, onProgress }) : null);
  }
  return compareResult({
    sides: sides.map((side) => (isSaved(side) ? side : side.joined(finishedRounds))),
    rounds: sides.map((side) => (isSaved(side) ? [] : side.samples())),
    checks,
    complete: !signal?.aborted,
    startedAt,
    durationMs: Math.round(performance.now() - startMs),
  });
}

/** The shared workload on a side's targets. Rows that belong to its clients stay with their credentials. */
function onTargetOf(side: Plan, shared: Plan, name: string): Plan {
  const flows = shared.flows.map((flow) => {
    const own = side.flows.find((one) => one.name === flow.name);
    if (flow.target && !own) {
      throw new StartError(
        `The flow "${flow.name}" has a target of its own, and ${name} does not say where it goes. Give ${name} as a scenario with a flow of that name.`,
      );
    }
    return { ...flow, target: own?.target };
  });
  const data = { ...shared.data };
  for (const found of namedIn(shared.flows)) {
    const own = side.data[found.name];
    if (own?.order !== "per-client" || own.file === shared.data[found.name]?.file) continue;
    if (!Object.hasOwn(own.columns, found.rest)) {
      throw new StartError(
        `The calls read ${found.name}.${found.rest}, and ${own.file} holds another side's clients. Give that scenario the same flows.`,
      );
    }
    data[found.name] = own;
  }
  return { ...shared, target: side.target, flows, data };
}

type LiveSide = Awaited<ReturnType<typeof meet>>;

async function meet(
  name: string,
  plan: Plan,
  turns: number,
  checking?: CheckPlan,
  signal?: AbortSignal,
) {
  inFlightLimit(plan);
  // A token must outlast every side's turns.
  const found = await survey(plan, { signal, usedForMs: turns * lengthMs(plan.load) });
  const snapshots: Snapshot[] = [];
  let windowTallies: Snapshot["windowTallies"];
  const ticker = new Ticker(plan, undefined);
  const resultOf = (snapshot: Snapshot) =>
    runResult(snapshot, maskPlan(plan), found.info, found.warnings);
  return {
    name,
    checking,
    async measure(round: number): Promise<void> {
      // All sides share a round's seed. Rounds differ, or they would repeat one draw.
      const load = { ...plan.load, seed: (plan.load.seed + round) % 2 ** 32 };
      const options = { survey: found, signal, onTick: ticker.onTick };
      snapshots.push(await engine({ ...plan, load }, WHOLE, options));
      windowTallies = ticker.tallies(true);
    },
    samples: () =>
      snapshots.filter(({ complete }) => complete).map((one) => sampleOf(resultOf(one))),
    joined: (complete: boolean) =>
      resultOf({ ...mergeSnapshots(snapshots, "in turn"), windowTallies, complete }),
  };
}

function checkPlanFor({ target, load }: Plan, options: object, locate: Locate): CheckPlan {
  if (target.kind === "module") throw new StartError("--check needs a URL or a command.");
  const address = target.kind === "http" ? { url: target.url } : { command: target.command };
  const { timeoutMs, maxMessageBytes } = load;
  return {
    ...toCheckPlan({ ...options, target: address }, locate),
    target,
    timeoutMs,
    maxMessageBytes,
  };
}
