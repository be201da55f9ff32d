import type { Finding } from "../core/finding.ts";
import { formatMs } from "../core/units.ts";
import { chanceOfMiss, type Doubt } from "../metrics/judge-threshold.ts";
import { KEEPING_UP_SHARE, queueGrowth } from "../metrics/queue.ts";
import type { RunResult } from "../result/schema.ts";
import type { CapacityStep } from "../result/study-schemas.ts";

export const QUEUE = "queue";
/** Latency that rises by less than this is the machine's mood, and no queue. */
const LEAST_RISE_MS = 30;
/** A search takes many steps, so a miss counts only if luck would give it less often than this. */
const DOUBT = 0.01;
/** A step that was close is taken again for this many times as long. */
const LONGER = 3;

/** A run's own findings and, at a rate, the queue's. Users who wait for their replies build no endless queue. */
export const stepFindings = (run: RunResult): Finding[] =>
  run.plan.load.rate === undefined ? run.findings : [...run.findings, queueFinding(run)];

/** Whether the calls of any step waited ever longer. */
function queueFinding({ snapshot, generator }: RunResult): Finding {
  const [worst] = snapshot.steps
    .flatMap(({ cohorts }) => (cohorts && queueGrowth(cohorts)) ?? [])
    .filter(
      ({ riseMs, apartMs }) => riseMs.low > Math.max(LEAST_RISE_MS, KEEPING_UP_SHARE * apartMs),
    )
    .sort((a, b) => b.riseMs.value - a.riseMs.value);
  if (worst === undefined)
    return { id: QUEUE, status: "pass", summary: "The queue was not growing.", evidence: {} };
  const { riseMs, apartMs } = worst;
  return {
    id: QUEUE,
    status: generator.saturated ? "not-tested" : "fail",
    summary: `The queue grew: calls waited ${formatMs(riseMs.value)} longer after ${formatMs(apartMs)}.`,
    evidence: { riseMs: riseMs.value, apartMs },
  };
}

const mayBeLuck = (finding: Finding): boolean =>
  finding.status === "fail" && chanceOfMiss(finding) > DOUBT;

/** How long a run would settle what this one left to luck. 0 if it left nothing. */
export const neededMs = ({ findings, durationMs }: RunResult): number =>
  Math.max(
    0,
    ...findings.map((one) =>
      mayBeLuck(one) ? LONGER * durationMs : Number(one.evidence.neededMs ?? 0),
    ),
  );

/**
 * A short step breaks only on what luck cannot explain, since a sustained run will have the last
 * word. `stoppedBy` is the id of what ended it early.
 */
export function judgeStep(
  { isSustained, ...level }: Pick<CapacityStep, "rate" | "users" | "isSustained">,
  run: RunResult,
  stoppedBy?: string,
): CapacityStep {
  const stoppedEarly = stoppedBy !== undefined && !run.complete;
  const findings = stepFindings(run);
  const failed = findings.filter(
    (one) => one.status === "fail" && (isSustained || !mayBeLuck(one)),
  );
  // Too few calls, as a rare step has at a low rate, are no reason to go lower still.
  const doubted = findings.filter(
    ({ id, status, evidence }) =>
      status === "not-tested" &&
      (id === "generator" || id === QUEUE || evidence.doubt === ("generator" satisfies Doubt)),
  );
  const stopped = (id: string): Finding => ({
    id,
    status: run.generator.saturated ? "not-tested" : "fail",
    summary: `The step was stopped after ${formatMs(run.durationMs)}, when it could no longer hold.`,
    evidence: {},
  });
  const missed = failed.length > 0 ? failed : stoppedEarly ? [stopped(stoppedBy)] : doubted;
  // Where our own limit is all that was shown, name it, and not the thresholds that it put in doubt.
  const ours = findings.find(({ id }) => id === "generator");
  const broke: Finding[] =
    ours && failed.length === 0 && missed.length > 0 ? [{ ...ours, status: "not-tested" }] : missed;
  return { ...level, held: broke.length === 0, stoppedEarly, isSustained, broke, run };
}

/** Whether it broke with most of its failures being 429. */
export const metRateLimit = (step: CapacityStep): boolean =>
  wasRefused(step) && 2 * (step.run.failures["rate-limited"]?.count ?? 0) > step.run.calls.failed;

/** Whether it broke by turning calls away, and not by keeping them waiting. */
export const wasRefused = ({ broke, run: { calls, failures } }: CapacityStep): boolean =>
  broke.some(({ status, evidence }) => status === "fail" && evidence.missed === calls.failed) &&
  2 * (failures.timeout?.count ?? 0) < calls.failed;
