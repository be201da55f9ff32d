import type { Finding } from "../core/finding.ts";
import { sum } from "../core/numbers.ts";
import { counted, formatMs } from "../core/units.ts";
import { summariseSketch } from "../metrics/sketch.ts";
import type { Threshold } from "../metrics/threshold.ts";
import { TICK_MS, type Window } from "../metrics/timeline.ts";
import type { RunResult } from "../result/schema.ts";
import type { CapacityStep } from "../result/study-schemas.ts";

const QUEUE = "queue";
/** A target that falls behind by less than this share of a step, or this long, counts as keeping up. */
const BEHIND_SHARE = 0.01;
const BEHIND_MS = 40;
/** Fewer calls than this make nothing plain. */
const PLAIN_CALLS = 10;

/**
 * Calls that began in the interval, less those that ended in it. The warm-up has already filled
 * the pipeline, so on a target that keeps up this is zero but for noise.
 */
export function queueFinding(run: RunResult): Finding {
  const { snapshot, calls, latencyMs, durationMs, generator, plan } = run;
  const growth = sum(snapshot.steps.map(({ ok, okInside }) => ok - okInside)) + snapshot.unfinished;
  // The number in flight varies as a Poisson count does, over the part of the time that is random.
  const { mean = 0, min = 0 } = latencyMs ?? {};
  const randomMs = plan.load.arrivals === "poisson" ? 2 * mean : mean - min;
  const noise = 1 + 2 * Math.sqrt((calls.total * randomMs) / Math.max(1, durationMs));
  const slack = calls.total * Math.max(BEHIND_SHARE, BEHIND_MS / Math.max(1, durationMs));
  const isGrowing = growth > Math.max(noise, slack);
  return {
    id: QUEUE,
    status: isGrowing ? (generator.saturated ? "not-tested" : "fail") : "pass",
    summary: isGrowing
      ? `The queue grew by ${counted(growth, "call")} in ${formatMs(durationMs)}.`
      : "The queue was not growing.",
    evidence: { growth },
  };
}

/** `doomedBy` is the id of what ended the step early. */
export function judgeStep(rate: number, run: RunResult, doomedBy?: string): CapacityStep {
  const stoppedEarly = doomedBy !== undefined && !run.complete;
  const findings = [...run.findings, queueFinding(run)];
  const failed = findings.filter(({ status }) => status === "fail");
  // A rare step may have no call at a low rate, which is no reason to go lower still.
  const doubted = findings.filter(
    ({ status, evidence }) => status === "not-tested" && evidence.observed !== null,
  );
  const stopped = (id: string): Finding => ({
    id,
    status: run.generator.saturated ? "not-tested" : "fail",
    summary: `The step was stopped after ${formatMs(run.durationMs)}, when it could no longer hold.`,
    evidence: {},
  });
  const missed = failed.length > 0 ? failed : stoppedEarly ? [stopped(doomedBy)] : doubted;
  // Where our own limit is all that was shown, name it, and not the thresholds that it put in doubt.
  const ours = findings.find(({ id }) => id === "generator");
  const broke: Finding[] =
    ours && failed.length === 0 && missed.length > 0 ? [{ ...ours, status: "not-tested" }] : missed;
  return { rate, held: broke.length === 0, stoppedEarly, broke, run };
}

export const brokeOnQueueAlone = ({ broke }: CapacityStep): boolean =>
  broke.length === 1 && broke[0]?.id === QUEUE;

/**
 * Watches a step's seconds, and names what it has plainly missed, so that the target is spared the
 * rest. `isWarm` says that the warm-up is known to outlast a call; until then calls pile up anyway.
 */
export function doomWatch(thresholds: Threshold[], durationMs: number, isWarm: boolean) {
  const ceilings = thresholds.filter(({ scope, operator }) => !scope && operator.startsWith("<"));
  const ticks: { calls: number; failed: number; p50: number; inFlight: number }[] = [];

  return (startMs: number, { ok, failed, latency }: Window, inFlight: number) => {
    ticks.push({ calls: ok + failed, failed, p50: summariseSketch(latency)?.p50 ?? 0, inFlight });
    const begun = sum(ticks.map(({ calls }) => calls)) + inFlight;
    const wholeStep = (begun * durationMs) / (startMs + TICK_MS);
    const exceeds = (count: number, allowed: number) => count >= PLAIN_CALLS && count > 2 * allowed;
    const missed = ceilings.find(({ metric, value }) => {
      if (metric.kind === "errors" && !metric.of)
        return exceeds(
          sum(ticks.map((tick) => tick.failed)),
          value * (metric.isShare ? wholeStep : 1),
        );
      if (metric.kind !== "time" || metric.figure !== "latencyMs" || metric.percent === "mean")
        return false;
      const slow = sum(ticks.filter(({ p50 }) => p50 > 1.1 * value).map(({ calls }) => calls / 2));
      return exceeds(slow, wholeStep * (1 - metric.percent / 100));
    });
    const isPilingUp = (back: number) => {
      const [now, before] = [ticks.at(-back), ticks.at(-back - 1)];
      return now && before && exceeds(now.inFlight - before.inFlight, now.calls / 10);
    };
    return missed?.id ?? (isWarm && isPilingUp(1) && isPilingUp(2) ? QUEUE : undefined);
  };
}
