import { verdictOf } from "../core/finding.ts";
import { unproven } from "../result/run-findings.ts";
import type { RunResult } from "../result/schema.ts";
import { errorDrift, latencyDrift } from "./judges/drift.ts";
import { droppedStreams } from "./judges/drops.ts";
import { gaugesOf, growthFinding } from "./judges/growth-finding.ts";
import { restartsFinding } from "./judges/restarts.ts";
import { untested } from "./judges/trend.ts";

/** Adds to a run what only time shows. Any other run is returned as it is. */
export function withSoakFindings(run: RunResult): RunResult {
  const { snapshot, plan, durationMs, calls, handshakes } = run;
  if (!plan.isSoak) return run;
  const { resources = [], streams, timeline } = snapshot;
  const perHour = (count: number) => (count * 3600e3) / durationMs;
  const pace = {
    loadEndMs: durationMs,
    callsPerHour: perHour(calls.total),
    sessionsPerHour: plan.load.sessionFlows && perHour(handshakes.ok),
  };
  const drifts = [latencyDrift(timeline, durationMs), errorDrift(timeline, durationMs)].map(
    (one) =>
      plan.load.stages.length === 0
        ? one
        : untested(one.id, "Stages change the load, so a trend would prove nothing."),
  );
  const dropped = droppedStreams(streams, durationMs, !run.complete && calls.total === 0);
  const growths = (["bytes", "count"] as const).map((unit) => growthFinding(unit, resources, pace));
  const added = [...drifts, dropped, ...growths, restartsFinding(resources, durationMs)].map(
    (one) => (run.complete ? one : unproven(one)),
  );

  // Not every source has handles or a start time, so only what it does have, or was asked for, must be read.
  const hasCounts = resources.some((one) => gaugesOf(one, "count").length > 0);
  const askedFor = new Set([
    streams && dropped.id,
    resources.length > 0 && "memory-growth",
    hasCounts && "handle-growth",
  ]);
  const findings = [...run.findings, ...added];
  return {
    ...run,
    findings,
    verdict: verdictOf(
      findings,
      run.complete,
      (one) => !added.includes(one) || askedFor.has(one.id) || one.evidence.roseLate === true,
    ),
  };
}
