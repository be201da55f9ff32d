import { type Finding, verdictOf } from "../core/finding.ts";
import { unproven } from "../result/run-findings.ts";
import type { RunResult } from "../result/schema.ts";
import { errorDrift, latencyDrift } from "./drift.ts";
import { droppedStreams } from "./drops.ts";
import { gaugesOf, growthFinding, restartsFinding } from "./growth.ts";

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
  const windows = timeline.windows.slice(0, Math.floor(durationMs / timeline.widthMs));
  const isSteady = plan.load.stages.length === 0;
  const underStages = ({ id }: Finding): Finding => ({
    id,
    status: "not-tested",
    summary: "Stages change the load, so a trend would prove nothing.",
    evidence: {},
  });

  const drifts = [latencyDrift(windows), errorDrift(windows)].map((one) =>
    isSteady ? one : underStages(one),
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
