import { type Finding, verdictOf } from "../core/finding.ts";
import { formatMs, formatRate } from "../core/units.ts";
import { VERSION } from "../core/version.ts";

import type { Threshold } from "../metrics/threshold.ts";
import { runResult } from "../result/run-result.ts";
import { type RunResult, SCHEMA_VERSION, type TargetInfo } from "../result/schema.ts";
import type { CapacityResult, CapacityStep } from "../result/study-schemas.ts";
import { bracketOf } from "./search.ts";
import { metRateLimit, queueFinding } from "./step.ts";

export interface Search {
  target: TargetInfo;
  steps: CapacityStep[];
  /** Thresholds on throughput, which only the answer has to meet. */
  floors: Threshold[];
  /** `stuck` means that the target did not recover from a step. */
  ending: "finished" | "interrupted" | "stuck";
  startedAt: string;
  durationMs: number;
}

/** A target that has not recovered from a step by then is given up. It outlasts a limiter's minute. */
export const DRAIN_LIMIT_MS = 90_000;
/** Any two minutes hold one whole minute of a limiter's, wherever those begin. */
export const SUSTAINED_MS = 120_000;

export function capacityResult({ steps, floors, ending, ...head }: Search): CapacityResult {
  const complete = ending === "finished";
  const { held, broken } = answerOf(steps, complete);
  const blamed = broken?.broke.some(({ status }) => status === "fail") ? "target" : "generator";
  const limitedBy = broken ? blamed : complete ? "max-rate" : null;
  const perSecond = held?.rate ?? 0;
  const rate = formatRate(perSecond);

  const isRateLimited = broken !== undefined && metRateLimit(broken);
  const heldMs = held ? held.run.plan.load.warmupMs + held.run.durationMs : 0;
  const confirmed = complete && held?.isSustained === true;
  const unsure =
    held?.run.verdict !== "pass"
      ? " That is unsure: the last run left a threshold untested."
      : heldMs < SUSTAINED_MS &&
        ` That is unsure: ${formatMs(heldMs)} does not outlast a rate limiter's minute.`;

  const [found, answer] = ((): [Finding["status"], string] => {
    if (!complete)
      return ["not-tested", `The search did not finish; ${held ? rate : "no rate"} had held.`];
    if (limitedBy === "generator")
      return held
        ? ["warn", `At least ${rate}: the generator was the limit, and not the target.`]
        : ["not-tested", "No rate was shown to hold: the generator was the limit."];
    if (limitedBy === "max-rate") return ["pass", `At least ${rate}, which is --max-rate.`];
    if (held && isRateLimited)
      return ["pass", `A rate limiter holds it to ${rate}. The server behind it may take more.`];
    return held
      ? ["pass", `It holds ${rate}, and breaks at ${formatRate(broken?.rate ?? 0)}.`]
      : ["fail", "No rate met the thresholds."];
  })();
  const isUnsure = unsure && confirmed;
  const status = found === "pass" && isUnsure ? "warn" : found;
  const summary = answer + (isUnsure ? unsure : "");
  const cause = broken && `What broke first, at ${formatRate(broken.rate)}: ${whatBroke(broken)}`;
  const findings: Finding[] = [
    {
      ...{ id: "capacity", status, summary: [summary, cause].filter(Boolean).join(" ") },
      evidence: { perSecond, limitedBy, brokeAt: broken?.rate ?? null, isRateLimited },
      fix: broken?.broke[0]?.fix,
    },
    ...(ending === "stuck" ? [stuck(steps)] : []),
    ...(held ? [...held.run.findings, queueFinding(held.run)] : []),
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
          `${rate} held for ${formatMs(heldMs)}. Leaks and slow decay show only in a soak at this rate.`,
        ]
      : [],
    toolVersion: VERSION,
    ...head,
    capacity: { perSecond, limitedBy, confirmed, steps },
  };
}

/** A finished search answers only with a rate that held for a sustained run. */
export function answerOf(steps: CapacityStep[], complete: boolean) {
  const { held, broken } = bracketOf(steps);
  return {
    held:
      held?.isSustained || !complete || !steps.some((one) => one.isSustained) ? held : undefined,
    broken,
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

const whatBroke = ({ broke }: CapacityStep): string =>
  broke.map(({ id, summary }) => `${id}. ${summary}`).join(" Also ");

const stuck = (steps: CapacityStep[]): Finding => ({
  id: "drain",
  status: "fail",
  summary: `${formatMs(DRAIN_LIMIT_MS)} after the step at ${formatRate(steps.at(-1)?.rate ?? 0)}, single calls were still slow or failing.`,
  evidence: {},
  fix: "See whether the overload crashed the server. Restart it, and search again below that rate with --max-rate.",
});
