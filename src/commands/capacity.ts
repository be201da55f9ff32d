import { capacityResult, type Search } from "../capacity/result.ts";
import { SCALES, type ScaleName } from "../capacity/scale.ts";
import { Searcher } from "../capacity/searcher.ts";
import { measureWatching } from "../capacity/watching.ts";
import { StartError } from "../core/start-error.ts";
import { inFlightLimit, mostClients } from "../load/descriptors.ts";
import { survey } from "../load/survey.ts";
import { parseThresholds, type Threshold } from "../metrics/threshold.ts";
import type { CapacityResult } from "../result/study-schemas.ts";
import { MAX_CLIENTS, MAX_RATE } from "../scenario/load-schema.ts";
import { type Plan, targetsOf } from "../scenario/plan.ts";
import { check, dotted, type Locate } from "../scenario/problems.ts";
import type { Scenario } from "../scenario/scenario.ts";
import { keys, number, oneOf, wholeNumber } from "../scenario/values.ts";
import { obstacleFrom, withObstacle } from "./obstacle.ts";
import { planOf } from "./plan.ts";
import { type Controls, guarded, type Watched } from "./progress.ts";
import type { Rig } from "./run.ts";
import { savedLogins } from "./saved-logins.ts";
import { requireWhole } from "./shards.ts";

/** About the most that a person waits for without noticing. */
const DEFAULT_LATENCY = "p99 < 1s";
/** A token that expires in mid-search would pass for the target's limit. This many steps' time is a long search. */
const LONG_SEARCH_STEPS = 48;

/** The highest rate, or number of users, unless another is given. */
const DEFAULT_MOST = 10_000;

const optionsSchema = keys({
  by: oneOf(["rate", "users"]).default("rate"),
  maxRate: number(0.001, MAX_RATE).optional(),
  maxUsers: wholeNumber(1, MAX_CLIENTS).optional(),
});

export interface CapacityOptions extends Controls {
  /** Whether to search over flows per second, or over users in a closed loop. `rate` unless given. */
  by?: ScaleName | undefined;
  /** No step offers more flows per second. 10,000 unless given. */
  maxRate?: number | string | undefined;
  /** No step has more users. 10,000 unless given. */
  maxUsers?: number | string | undefined;
}

/** Finds the highest rate, or the most users, that meet the thresholds. `load.rate` or `load.clients` is where it starts. */
export async function capacity(scenario: Scenario | string, options: CapacityOptions = {}) {
  return guarded(options, async (safe) =>
    capacityPlan((clients) => planOf(scenario, false, clients), safe),
  );
}

/** `planFor` gives the plan as it was written, or with another number of clients. */
export async function capacityPlan(
  planFor: (clients?: number) => Plan | Promise<Plan>,
  { signal, onProgress, onLook, ...options }: CapacityOptions & Watched,
  locate: Locate = dotted,
  rig?: Rig,
): Promise<CapacityResult> {
  const { by, maxRate, maxUsers } = check(optionsSchema, options, locate);
  const [stray, itsScale] = by === "users" ? ["maxRate", "rate"] : ["maxUsers", "users"];
  if ((by === "users" ? maxRate : maxUsers) !== undefined)
    throw new StartError(`${locate([stray])} needs ${locate(["by"])} ${itsScale}.`);
  const given = await planFor();
  const { plan: written, floors } = searchable(given);
  const most = by === "users" ? mostUsers(given, maxUsers) : (maxRate ?? DEFAULT_MOST);
  // A plan holds credentials from a data file only for the clients that it was made for.
  const hasAccounts = by === "users" && targetsOf(given).some(({ perClient }) => perClient);
  const { target, flows } = hasAccounts ? await planFor(most) : given;
  const plan = await savedLogins(onProgress).forPlan({ ...written, target, flows });
  inFlightLimit(plan);

  const startedAt = new Date().toISOString();
  const startMs = performance.now();
  const usedForMs = LONG_SEARCH_STEPS * (plan.load.durationMs ?? 0);
  const found = await survey(plan, { signal, usedForMs });
  const tell = (kind: "working" | "done", text: string) => onProgress?.({ kind, text });
  const ownThread = onLook !== undefined;
  const searcher = new Searcher(plan, SCALES[by], floors, {
    survey: found,
    signal,
    tell,
    ownThread,
    measureStep:
      plan.watch &&
      measureWatching(
        plan.watch,
        (finding) => onProgress?.({ kind: "finding", finding }),
        rig?.sources,
      ),
  });
  const resultIf = (ending: Search["ending"]) => {
    const durationMs = Math.round(performance.now() - startMs);
    const { steps } = searcher;
    return capacityResult({ target: found.info, by, steps, floors, ending, startedAt, durationMs });
  };
  onLook?.(async () => ({ step: await searcher.peek?.(), result: resultIf("running") }));
  return searcher.search(most).then(resultIf, (error) => {
    const obstacle = obstacleFrom(error, searcher.steps.length > 0);
    return withObstacle(resultIf("interrupted"), obstacle);
  });
}

/** Refuses now what this machine would refuse in mid-search. */
function mostUsers(plan: Plan, given: number | undefined): number {
  if (given === undefined && targetsOf(plan).some(({ kind }) => kind === "stdio"))
    throw new StartError(
      "On stdio each user starts a process of its own. Say how many this machine can take, with --max-users.",
    );
  const clients = given ?? Math.max(1, Math.min(DEFAULT_MOST, mostClients(plan)));
  inFlightLimit({ ...plan, load: { ...plan.load, clients } });
  return clients;
}

/** Refuses what a search cannot use, and settles which thresholds a step must meet. */
function searchable(plan: Plan) {
  requireWhole(plan, "capacity");
  const { stages, count } = plan.load;
  if (stages.length > 0 || count !== undefined) {
    throw new StartError(
      "capacity chooses its own load, so it takes no stages and no count. A duration sets the length of one step.",
    );
  }
  // Whoever limits single steps has left out the slow ones on purpose, as `run` understands too.
  const limitsLatency = ({ metric, operator }: Threshold) =>
    metric.kind === "time" && metric.figure === "latencyMs" && operator.startsWith("<");
  const given = parseThresholds(plan.thresholds);
  const all = given.some(limitsLatency) ? given : [...parseThresholds([DEFAULT_LATENCY]), ...given];
  // Every low rate misses a floor on throughput, so that is asked only of the answer.
  const floors = all.filter(({ metric }) => metric.kind === "throughput");
  const thresholds = all.filter((one) => !floors.includes(one));
  const ids = thresholds.map(({ id }) => id);
  return { plan: { ...plan, thresholds: ids }, floors };
}
