import { verdictOf } from "../core/finding.ts";
import { unproven } from "../result/run-findings.ts";
import type { RunResult } from "../result/schema.ts";
import { DRIFT_IDS, driftFinding } from "./judges/drift.ts";
import { droppedStreams } from "./judges/drops.ts";
import { growthFinding } from "./judges/growth-finding.ts";
import { restartsFinding } from "./judges/restarts.ts";
import { notAskedFor, wasAskedFor } from "./judges/untested.ts";

/** Adds to a run what only time shows. Any other run is returned as it is. */
export function withSoakFindings(run: RunResult): RunResult {
  const { snapshot, plan, durationMs, calls, handshakes, complete, target } = run;
  if (!plan.isSoak) return run;
  const { resources = [], streams, steps } = snapshot;
  const perHour = (count: number) => (count * 3600e3) / durationMs;
  const pace = {
    loadEndMs: durationMs,
    callsPerHour: perHour(calls.total),
    sessionsPerHour: plan.load.sessionFlows && perHour(handshakes.ok),
    isStateless: target.isStateless,
  };
  const added = [
    ...DRIFT_IDS.map((id) =>
      plan.load.stages.length === 0
        ? driftFinding(id, steps, durationMs)
        : notAskedFor(id, "Stages change the load, so a trend would prove nothing."),
    ),
    droppedStreams(streams, durationMs, !complete && calls.total === 0),
    ...(["bytes", "count"] as const).map((unit) => growthFinding(unit, resources, pace)),
    restartsFinding(resources, durationMs),
  ];
  const findings = [...run.findings, ...added.map((one) => (complete ? one : unproven(one)))];
  return { ...run, findings, verdict: verdictOf(findings, complete, wasAskedFor) };
}
