import type { Finding } from "../core/finding.ts";
import { formatMs } from "../core/units.ts";
import { pause } from "../core/waiting.ts";
import { inFlightLimit } from "../load/descriptors.ts";
import { measure, resultOf } from "../load/measure.ts";
import { survey } from "../load/survey.ts";
import type { Trace } from "../mcp/trace.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import { addressOf } from "../result/masking.ts";
import type { RunResult } from "../result/schema.ts";
import type { Plan } from "../scenario/plan.ts";
import type { Scenario } from "../scenario/scenario.ts";
import { withSoakFindings } from "../soak/findings.ts";
import type { Source } from "../soak/sources/readings.ts";
import { cannotRead, ResourceWatch } from "../soak/sources/resource-watch.ts";
import { planOf } from "./plan.ts";
import { type Controls, guarded, tickReporter, type Watched } from "./progress.ts";
import { savedLogins } from "./saved-logins.ts";
import { openTrace } from "./trace-file.ts";

/** After this long without a word, a user wonders whether it has hung. */
const SLOW_START_MS = 2000;
/** The most of a soak that a crash can cost. */
const CHECKPOINT_MS = 5000;

export interface RunControls extends Controls {
  /** A file for the first exchanges and the failing ones, one JSON object to a line. */
  trace?: string | undefined;
  /** Serves live metrics at this port, or HOST:PORT. */
  prometheus?: number | string | undefined;
  /** In a soak, gets the result so far every few seconds, and is awaited before the next. */
  onCheckpoint?: ((result: RunResult) => unknown) | undefined;
}

/** Puts load on a target and judges what it measured. Throws a `StartError` if it cannot begin. */
export async function run(
  scenario: Scenario | string,
  controls: RunControls = {},
): Promise<RunResult> {
  return guarded(controls, async (safe) => runPlan(await planOf(scenario), safe));
}

/** A run with defaults for hours, and findings on leaks, drift and dropped clients. */
export async function soak(
  scenario: Scenario | string,
  controls: RunControls = {},
): Promise<RunResult> {
  return guarded(controls, async (safe) => runPlan(await planOf(scenario, true), safe));
}

type Peek = () => Promise<Snapshot | undefined>;

/** For a simulated server, which lives on this thread and is read from memory. */
export interface Rig {
  sources: Source[];
}

export async function runPlan(
  given: Plan,
  controls: RunControls & Watched,
  rig?: Rig,
): Promise<RunResult> {
  const plan = await savedLogins(controls.onProgress).forPlan(given);
  inFlightLimit(plan);
  const live: { peek?: Peek } = {};
  const { prometheus, trace: traceFile } = controls;
  const closeMetrics =
    prometheus === undefined
      ? undefined
      : await (await import("./live-metrics.ts")).serveLiveMetrics(prometheus, async () =>
          live.peek?.(),
        );
  let tracing: Awaited<ReturnType<typeof openTrace>> | undefined;
  try {
    tracing = traceFile === undefined ? undefined : await openTrace(traceFile);
    const result = await follow(plan, controls, tracing?.trace, live, rig);
    return { ...result, findings: [...result.findings, ...((await tracing?.close()) ?? [])] };
  } finally {
    closeMetrics?.();
    await tracing?.close();
  }
}

async function follow(
  plan: Plan,
  { signal, onProgress, onCheckpoint, onLook }: RunControls & Watched,
  trace: Trace | undefined,
  live: { peek?: Peek },
  rig: Rig | undefined,
) {
  const { load, watch, isSoak } = plan;
  const resources = watch && new ResourceWatch(plan, watch, rig?.sources);
  const slowStart = setTimeout(
    () => onProgress?.({ kind: "contacting", address: addressOf(plan.target) }),
    SLOW_START_MS,
  );
  const found = await survey(plan, { signal, trace }).finally(() => clearTimeout(slowStart));
  const warn = (finding: Finding) => onProgress?.({ kind: "finding", finding });
  for (const warning of found.warnings) warn(warning);
  onProgress?.({ kind: "opening", target: found.info, load });

  const resultWithReadings = (snapshot: Snapshot) =>
    withSoakFindings(resultOf({ ...snapshot, resources: resources?.snapshot() }, plan, found));
  const soFar = async () => {
    const snapshot = await live.peek?.();
    return snapshot && { result: resultWithReadings({ ...snapshot, complete: false }) };
  };
  onLook?.(soFar);
  const over = new AbortController();
  const keepCheckpoints = async () => {
    while (await pause(CHECKPOINT_MS, over.signal)) {
      const { result } = (await soFar()) ?? {};
      if (result && !over.signal.aborted) await onCheckpoint?.(result);
    }
  };
  const checkpoints = isSoak && onCheckpoint && keepCheckpoints().catch(() => {});

  try {
    const run = await measure(plan, {
      survey: found,
      signal,
      // Reading the server, and writing checkpoints, must delay no call.
      ownThread: (watch && !rig) || onLook !== undefined,
      trace,
      whenToStart: () => (load.startAt === undefined ? 0 : Date.parse(load.startAt) - Date.now()),
      onStart(peek) {
        live.peek = peek;
        resources?.start(performance.now() + load.warmupMs, (one) => warn(cannotRead(one)));
        onProgress?.({ kind: "started", load });
      },
      onTick: tickReporter(onProgress),
      onEnd: () => resources?.endOfLoad(),
    });
    if (resources === undefined) return run;
    const { snapshot } = run;
    live.peek = async () => snapshot;
    if (!snapshot.complete) return resultWithReadings(snapshot);
    const coolDownMs = isSoak ? resources.coolDownMs(snapshot.durationMs) : 0;
    if (coolDownMs > 0)
      onProgress?.({ kind: "working", text: `Cooling down for ${formatMs(coolDownMs)}` });
    // What the cool-down would have shown is part of the verdict.
    const complete = await pause(coolDownMs, signal);
    if (complete) await resources.readLast();
    return resultWithReadings({ ...snapshot, complete });
  } finally {
    over.abort();
    resources?.stop();
    await checkpoints;
  }
}
