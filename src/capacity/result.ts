import { type Finding, verdictOf } from "../core/finding.ts";
import { counted, formatMs, formatPerSecond } from "../core/units.ts";
import { VERSION } from "../core/version.ts";
import { parseThresholds, type Threshold } from "../metrics/threshold.ts";
import { reasonOf } from "../result/reasons.ts";
import { runResult } from "../result/run-result.ts";
import { type RunResult, SCHEMA_VERSION, type TargetInfo } from "../result/schema.ts";
import type { CapacityResult, CapacityStep } from "../result/study-schemas.ts";
import { inUsers, meanPauseMs } from "../result/users.ts";
import { bracketOfSteps, describeLevel, SCALES, type ScaleName } from "./scale.ts";
import { NEARBY } from "./search.ts";
import { metRateLimit, stepFindings } from "./step.ts";
import { bottleneckAt } from "./watching.ts";

export interface Search {
  target: TargetInfo;
  by: ScaleName;
  steps: CapacityStep[];
  /** Thresholds on throughput, which only the answer has to meet. */
  floors: Threshold[];
  /** `stuck` means that the target did not recover from a step. */
  ending: "finished" | "interrupted" | "stuck" | "running";
  startedAt: string;
  durationMs: number;
}

/** A target that has not recovered from a step by then is given up. It outlasts a limiter's minute. */
export const DRAIN_LIMIT_MS = 90_000;
/** Any two minutes hold one whole minute of a limiter's, wherever those begin. */
export const SUSTAINED_MS = 120_000;

export function capacityResult({ by, steps, floors, ending, ...head }: Search): CapacityResult {
  const { noun, ceiling } = SCALES[by];
  const complete = ending === "finished";
  const { held, broken } = answerOf(steps, complete);
  const blamed = broken && isTargetsMiss(broken) ? "target" : "generator";
  const limitedBy = broken ? blamed : complete ? ceiling : null;
  const perSecond = held?.rate ?? 0;
  const level = held ? describeLevel(held) : `no ${noun}`;
  const crowd = by === "users" ? crowdIn(held) : undefined;

  const isRateLimited = broken !== undefined && metRateLimit(broken);
  const heldMs = held ? held.run.plan.load.warmupMs + held.run.durationMs : 0;
  const confirmed = complete && held?.isSustained === true;
  const unsure = held && doubtAbout(held.run, heldMs, limitedBy === "target" && !isRateLimited);

  const [found, answer] = ((): [Finding["status"], string] => {
    if (ending === "running") return ["not-tested", `${level} has held.`];
    if (!complete) return ["not-tested", `The search did not finish; ${level} had held.`];
    if (limitedBy === "generator")
      return held
        ? ["warn", `At least ${level}: the generator was the limit, and not the target.`]
        : ["not-tested", `No ${noun} was shown to hold: the generator was the limit.`];
    if (!broken) return ["pass", `At least ${level}, which is --${ceiling}.`];
    if (held && isRateLimited)
      return ["pass", `A rate limiter holds it to ${level}. The server behind it may take more.`];
    return held
      ? ["pass", `It holds ${level}, and breaks at ${describeLevel(broken)}.`]
      : ["fail", `No ${noun} met the thresholds.`];
  })();
  const isUnsure = unsure && confirmed;
  const isRestless = crowd !== undefined && held !== undefined && meanPauseMs(held.run) === 0;
  const status = found === "pass" && (isUnsure || isRestless) ? "warn" : found;
  const summary = [
    answer,
    crowd && held && describeCrowd(crowd, held.run),
    isRestless && RESTLESS,
    isUnsure && unsure,
  ]
    .filter(Boolean)
    .join(" ");
  const cause = broken && `What broke first, at ${describeLevel(broken)}: ${whatBroke(broken)}`;
  const findings: Finding[] = [
    {
      ...{ id: "capacity", status, summary: [summary, cause].filter(Boolean).join(" ") },
      evidence: { perSecond, ...crowd, limitedBy, brokeAt: broken?.level ?? null, isRateLimited },
      fix: broken?.broke[0]?.fix,
    },
    ...(broken && limitedBy === "target" ? bottleneckAt(broken, steps) : []),
    ...(ending === "stuck" ? steps.slice(-1).map((last) => stuck(last, ceiling)) : []),
    ...(held ? stepFindings(held.run) : []),
    ...(held ? floorFindings(floors, held.run, limitedBy === "target" && complete) : []),
  ];
  return {
    schemaVersion: SCHEMA_VERSION,
    kind: "capacity",
    verdict: verdictOf(findings, complete),
    complete,
    summary,
    findings,
    notes: held
      ? [
          `${level} held for ${formatMs(heldMs)}. Leaks and slow decay show only in a soak at this ${noun}.`,
          inUsers(held.run) ?? [],
        ].flat()
      : [],
    toolVersion: VERSION,
    ...head,
    capacity: { perSecond, ...crowd, limitedBy, confirmed, steps },
  };
}

/**
 * Near its edge a server's queue comes and goes by chance, so a run of few calls can hold a tenth too
 * much. Such a run shows a latency past this share of its limit.
 */
const LUCKY_QUEUE = { limitShare: 0.5, mostCalls: 20_000 };

/** Why the run that held may not be the last word. */
function doubtAbout(run: RunResult, heldMs: number, isAtEdge: boolean): string | undefined {
  if (run.verdict !== "pass") return "That is unsure: the last run left a threshold untested.";
  if (heldMs < SUSTAINED_MS)
    return `That is unsure: ${formatMs(heldMs)} does not outlast a rate limiter's minute.`;
  const close = parseThresholds(run.plan.thresholds).find(({ id, metric, value }) => {
    const observed = run.findings.find((one) => one.id === id)?.evidence.observed;
    return metric.kind === "time" && Number(observed) > LUCKY_QUEUE.limitShare * value;
  });
  if (!isAtEdge || !close || run.calls.total >= LUCKY_QUEUE.mostCalls) return undefined;
  const neededMs = (run.durationMs * LUCKY_QUEUE.mostCalls) / run.calls.total;
  return `That is unsure, as it came close to missing ${close.id}: plan for a fifth less, or confirm it with a run of ${formatMs(neededMs)}.`;
}

const RESTLESS =
  "The flows have no pauses, so each user calls again at once, as no person does. Add `think` steps to count people.";

/** The users that held, and what they asked of the target. */
function crowdIn(held: CapacityStep | undefined) {
  if (held === undefined) return { users: 0, callsPerSecond: 0, sessions: 0 };
  const { calls, target, snapshot, plan } = held.run;
  return {
    users: plan.load.clients,
    callsPerSecond: calls.perSecond,
    sessions: target.isStateless ? 0 : snapshot.clients + (plan.load.streams ?? 0),
  };
}

function describeCrowd({ callsPerSecond, sessions }: ReturnType<typeof crowdIn>, run: RunResult) {
  const open = sessions > 0 ? `up to ${counted(sessions, "open session")}` : "no sessions";
  return `That is ${formatPerSecond(callsPerSecond, "calls")}, with ${open} and ${counted(run.traffic.peakConnections, "connection")}.`;
}

const isTargetsMiss = ({ broke }: CapacityStep) => broke.some(({ status }) => status === "fail");

/** A finished search answers only with a level that held for a sustained run. */
export function answerOf(steps: CapacityStep[], complete: boolean) {
  const { held, broken } = bracketOfSteps(steps);
  // Right at the target's edge any delay of ours leaves doubt, which a plain miss just above it settles.
  const { broken: plain } = bracketOfSteps(steps.filter((one) => one.held || isTargetsMiss(one)));
  const isSettled = broken && plain && plain.level <= NEARBY * broken.level;
  return {
    held:
      held?.isSustained || !complete || !steps.some((one) => one.isSustained) ? held : undefined,
    broken: isSettled ? plain : broken,
  };
}

/** A floor that was missed counts against the target only if the target was the limit. */
function floorFindings(floors: Threshold[], run: RunResult, isTargetsLimit: boolean): Finding[] {
  const thresholds = floors.map(({ id }) => id);
  return runResult(run.snapshot, { ...run.plan, thresholds }, run.target)
    .findings.filter(({ id }) => thresholds.includes(id))
    .map((one) =>
      one.status === "fail" && !isTargetsLimit ? { ...one, status: "not-tested" } : one,
    );
}

const whatBroke = ({ broke }: CapacityStep): string => broke.map((one) => reasonOf(one)).join(" ");

const stuck = (last: CapacityStep, ceiling: string): Finding => ({
  id: "drain",
  status: "fail",
  summary: `${formatMs(DRAIN_LIMIT_MS)} after the step at ${describeLevel(last)}, single calls were still slow or failing.`,
  evidence: {},
  fix: `See whether the overload crashed the server. Restart it, and search again below that with --${ceiling}.`,
});
