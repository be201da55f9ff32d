import { playedBy } from "../clients/known.ts";
import { CallLimits } from "../clients/limits.ts";
import { type Finding, verdictOf } from "../core/finding.ts";
import { counted } from "../core/units.ts";
import { VERSION } from "../core/version.ts";
import { slowestOf } from "../metrics/call-details.ts";
import { countFailures } from "../metrics/failures.ts";
import { GeneratorHealth } from "../metrics/generator.ts";
import { Histogram, roundMs } from "../metrics/histogram.ts";
import { mergeSteps } from "../metrics/merge.ts";
import { perSecond } from "../metrics/observation.ts";
import { summariseSizes } from "../metrics/sizes.ts";
import { summariseSketch } from "../metrics/sketch.ts";
import { byFigure, type Snapshot, type StepSnapshot } from "../metrics/snapshot.ts";
import type { Cohort, Window } from "../metrics/timeline.ts";
import { compatibilityOf } from "./compatibility.ts";
import { runFindings } from "./run-findings.ts";
import {
  type CallFigures,
  type RunResult,
  type SavedPlan,
  SCHEMA_VERSION,
  type TargetInfo,
} from "./schema.ts";
import { inUsers } from "./users.ts";

/** Derives every figure and the verdict from what was measured. `warnings` come from before the load. */
export function runResult(
  snapshot: Snapshot,
  plan: SavedPlan,
  target: TargetInfo,
  warnings: Finding[] = [],
): RunResult {
  const calls = mergeSteps("all", snapshot.steps);
  const generator = new GeneratorHealth(snapshot);
  const patienceMs = playedBy(plan.load).map((profile) => new CallLimits(profile, true).leastMs);
  const timeoutMs = Math.min(plan.load.timeoutMs, ...patienceMs);
  const measured = { snapshot, calls, generator, timeoutMs };
  const findings = [...runFindings(plan, measured, target), ...warnings];
  const { ok, failures, durations } = snapshot.handshakes;
  const failed = countFailures(failures);
  const { busyShare, cpuMs, peakInFlight } = snapshot.generator;
  const { widthMs, windows } = snapshot.timeline;
  const result: RunResult = {
    schemaVersion: SCHEMA_VERSION,
    kind: "run",
    verdict: verdictOf(findings, snapshot.complete),
    complete: snapshot.complete,
    findings,
    notes: notes(snapshot, plan, target),
    toolVersion: VERSION,
    startedAt: snapshot.startedAt,
    target,
    durationMs: roundMs(snapshot.durationMs),
    ...callFigures(calls, snapshot),
    slowest:
      calls.slowest &&
      slowestOf(
        snapshot.steps.flatMap((step) => step.slowest ?? []),
        Infinity,
      ),
    handshakeMs: Histogram.of(durations).summary(),
    handshakes: { total: ok + failed, ok, failed, failures },
    generator: {
      saturated: generator.isSaturated,
      lagMs: generator.lag.summary(),
      busyShare,
      cpuMs,
      peakInFlight,
    },
    traffic: snapshot.traffic,
    outages: snapshot.outages.map(({ startMs, endMs, recoveredMs, totalMs, ...rest }) => ({
      at: new Date(Date.parse(snapshot.startedAt) + startMs).toISOString(),
      startMs: Math.round(startMs),
      durationMs: Math.round(endMs - startMs),
      isTotal: 2 * totalMs > endMs - startMs,
      callsLost: rest.callsLost,
      handshakesLost: rest.handshakesLost,
      sessionsLost: rest.sessionsLost,
      recoveredAfterMs: recoveredMs && Math.round(recoveredMs - startMs),
    })),
    steps: snapshot.steps.map((step) => {
      const { widthMs = 0, windows = [] } = step.cohorts ?? {};
      const coarse = windows.map((cohort, index) => coarseFigures(cohort, index, widthMs));
      return {
        name: step.name,
        ...callFigures(step, snapshot),
        windows: coarse,
        slowest: step.slowest,
      };
    }),
    flows: snapshot.flows.map((flow) => ({ name: flow.name, ...callFigures(flow, snapshot) })),
    instances: snapshot.instances.map((one) => ({ name: one.name, ...callFigures(one, snapshot) })),
    byClient: snapshot.byClient?.map((one) => ({
      name: one.name,
      ...callFigures(one, snapshot),
      setUpMs: Histogram.of(one.held ?? null).summary(),
    })),
    compatibility: compatibilityOf(snapshot, plan.load),
    windows: windows.map((window, index) => ({
      ...coarseFigures(window, index, widthMs),
      firstEventMs: summariseSketch(window.firstEvent),
    })),
    plan,
    snapshot,
  };
  return { ...result, notes: result.notes.concat(inUsers(result) ?? []) };
}

const coarseFigures = (
  { ok, failed, latency }: Window | Cohort,
  index: number,
  widthMs: number,
) => ({
  ...{ startMs: index * widthMs, widthMs, ok, failed },
  latencyMs: summariseSketch(latency),
});

function callFigures(step: StepSnapshot, snapshot: Snapshot): CallFigures {
  const { ok, failures, figures, cancelled } = step;
  const failed = countFailures(failures);
  return {
    calls: {
      total: ok + failed,
      ok,
      failed,
      perSecond: Number(perSecond(step, snapshot).toFixed(3)),
      cancelled,
    },
    failures,
    ...byFigure((figure) => Histogram.of(figures[figure]).summary()),
    resultBytes: summariseSizes(step.sizes),
    ...(step.tasksAccepted && {
      tasks: {
        acceptedMs: Histogram.of(step.tasksAccepted).summary(),
        pollMs: Histogram.of(step.taskPolls ?? null).summary(),
      },
    }),
  };
}

const HABITS = ["session", "lists", "getStream", "deletes", "renewsSession"] as const;

function notes(
  { complete, unfinished }: Snapshot,
  { load }: SavedPlan,
  target: TargetInfo,
): string[] {
  const other = target.otherProtocolVersion;
  return [
    !complete &&
      `The run did not reach its end${unfinished ? ` with ${counted(unfinished, "call")} in flight, which no figure counts` : ""}.`,
    other &&
      `This run used ${target.protocolVersion}. The server also speaks ${other}; pick it with --protocol ${other}.`,
    ...playedBy(load)
      .filter((profile) => HABITS.some((habit) => profile[habit] === undefined))
      .map(
        ({ name }) =>
          `Some habits of ${name} are unknown, so mcp-soak used its own. \`mcp-soak clients\` says which.`,
      ),
    load.rate === undefined &&
      "Each client waited for its last reply, so a stall delays few calls and hides from the percentiles. Use --rate to judge latency.",
  ].filter((note) => typeof note === "string");
}
