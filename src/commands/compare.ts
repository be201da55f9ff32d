import { type CheckOptions, type CheckPlan, toCheckPlan } from "../checks/harness/plan.ts";
import { sampleOf, sideName } from "../compare/figures.ts";
import { allowance } from "../compare/gate.ts";
import { compareResult } from "../compare/result.ts";
import { onOneRevision, type Surveyed } from "../compare/revisions.ts";
import { turnsOf } from "../compare/turns.ts";
import type { Finding } from "../core/finding.ts";
import { StartError } from "../core/start-error.ts";
import { inFlightLimit } from "../load/descriptors.ts";
import { measure, resultOf } from "../load/measure.ts";
import { survey } from "../load/survey.ts";
import { mergeSnapshots } from "../metrics/merge.ts";
import { isSavedResult, readRun } from "../result/reading.ts";
import type { CheckResult, RunResult } from "../result/schema.ts";
import type { CompareResult } from "../result/study-schemas.ts";
import { namedIn } from "../scenario/placeholders.ts";
import { lengthMs, type Plan } from "../scenario/plan.ts";
import { check, dotted, type Locate } from "../scenario/problems.ts";
import type { Scenario } from "../scenario/scenario.ts";
import { keys, wholeNumber } from "../scenario/values.ts";
import { checkPlan } from "./check.ts";
import { obstacleFrom, withObstacle } from "./obstacle.ts";
import { planOf } from "./plan.ts";
import { type Controls, guarded } from "./progress.ts";
import { savedLogins } from "./saved-logins.ts";
import { requireWhole } from "./shards.ts";

/** Two or three sides each go first equally often. */
const DEFAULT_ROUNDS = 6;
/** As many as a chart has colours for. */
const MAX_SIDES = 8;

const optionsSchema = keys({
  rounds: wholeNumber(1, 1000).optional(),
  maxRegression: allowance.optional(),
});

export interface CompareOptions extends Controls {
  rounds?: number | string | undefined;
  /** Fails a later side that is shown to be worse than the first by more: "10%", or 0.1. */
  maxRegression?: number | string | undefined;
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
  const { rounds = plans.length > 1 ? DEFAULT_ROUNDS : 1, maxRegression } = check(
    optionsSchema,
    options,
    locate,
  );
  if (maxRegression !== undefined && (plans.length < given.length || rounds < 2))
    throw new StartError(
      "--max-regression needs live sides and two rounds or more. To gate on a saved run, use `mcp-soak run --baseline`.",
    );
  if (shared === undefined && (checkOptions || options.rounds !== undefined))
    throw new StartError("Rounds and checks need a live target, and these are all saved results.");
  for (const plan of plans) requireWhole(plan, "compare");
  const startedAt = new Date().toISOString();
  const startMs = performance.now();

  // A token must outlast every side's turns.
  const look = (plan: Plan) =>
    survey(plan, { signal, usedForMs: rounds * plans.length * lengthMs(plan.load) });
  const logins = savedLogins(onProgress);
  const sides: (LiveSide | RunResult)[] = [];
  for (const [index, side] of given.entries()) {
    if (isSaved(side)) sides.push(side);
    else {
      const plan = await logins.forPlan(onTargetOf(side, shared ?? side, sideName(index)));
      const checking = checkOptions && checkPlanFor(plan, checkOptions, locate);
      inFlightLimit(plan);
      sides.push({ name: sideName(index), plan, found: await look(plan), checking, rounds: [] });
    }
  }

  const live = sides.filter((side): side is LiveSide => !isSaved(side));
  for (const [index, one] of (await onOneRevision(live, look)).entries())
    Object.assign(live[index] as LiveSide, one);
  let obstacle: Finding | undefined;
  const isStopped = () => obstacle !== undefined || signal?.aborted === true;
  for (const { round, side } of turnsOf(live, rounds)) {
    // After an interruption, a side that has not run still needs its empty result.
    if (isStopped() && round > 0) break;
    onProgress?.({ kind: "working", text: `Round ${round + 1} of ${rounds}: ${side.name}` });
    try {
      side.rounds.push(
        await measure(planOfRound(side.plan, round), { survey: side.found, signal }),
      );
    } catch (error) {
      obstacle = obstacleFrom(error, round > 0);
    }
  }
  const finishedRounds = !isStopped();

  const checks: (CheckResult | null)[] = [];
  for (const side of sides) {
    const plan = isSaved(side) || isStopped() ? undefined : side.checking;
    checks.push(plan ? await checkPlan(plan, { signal, onProgress }) : null);
  }
  const result = compareResult(
    {
      sides: sides.map((side) => (isSaved(side) ? side : joinedRounds(side, finishedRounds))),
      rounds: sides.map((side) =>
        isSaved(side) ? [] : side.rounds.filter(({ complete }) => complete).map(sampleOf),
      ),
      checks,
      complete: !isStopped(),
      startedAt,
      durationMs: Math.round(performance.now() - startMs),
    },
    maxRegression,
  );
  return withObstacle(result, obstacle);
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

interface LiveSide extends Surveyed {
  name: string;
  checking: CheckPlan | undefined;
  rounds: RunResult[];
}

/** All sides share a round's seed. Rounds differ, or they would repeat one draw. */
const planOfRound = (plan: Plan, round: number): Plan => ({
  ...plan,
  load: { ...plan.load, seed: (plan.load.seed + round) % 2 ** 32 },
});

function joinedRounds({ plan, found, rounds }: LiveSide, complete: boolean): RunResult {
  const snapshots = rounds.map(({ snapshot }) => snapshot);
  return resultOf({ ...mergeSnapshots(snapshots, "in turn"), complete }, plan, found);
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
