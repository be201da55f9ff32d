import type { Finding } from "../core/finding.ts";
import { formatMs } from "../core/units.ts";
import { eitherSignal, pause } from "../core/waiting.ts";
import { inFlightLimit } from "../load/descriptors.ts";
import { engine } from "../load/engine.ts";
import { shareOf, WHOLE } from "../load/schedule.ts";
import { survey } from "../load/survey.ts";
import { inThreads, type ThreadOptions } from "../load/threads.ts";
import type { Trace } from "../mcp/trace.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import { addressOf, maskPlan } from "../result/masking.ts";
import { runResult } from "../result/run-result.ts";
import type { RunResult } from "../result/schema.ts";
import type { Plan } from "../scenario/plan.ts";
import type { Scenario } from "../scenario/scenario.ts";
import { withSoakFindings } from "../soak/findings.ts";
import { ResourceWatch } from "../soak/sources/resource-watch.ts";
import { planOf } from "./plan.ts";
import { type Controls, guarded } from "./progress.ts";
import { Ticker } from "./ticker.ts";
import { openTrace } from "./trace-file.ts";

const SLOW_START_MS = 2000;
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

export async function runPlan(plan: Plan, controls: RunControls): Promise<RunResult> {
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
    const result = await measure(plan, controls, tracing?.trace, live);
    return { ...result, findings: [...result.findings, ...((await tracing?.close()) ?? [])] };
  } finally {
    closeMetrics?.();
    await tracing?.close();
  }
}

async function measure(
  plan: Plan,
  { signal, onProgress, onCheckpoint }: RunControls,
  trace: Trace | undefined,
  live: { peek?: Peek },
) {
  const { load, watch } = plan;
  const resources = watch && new ResourceWatch(plan, watch);
  const slowStart = setTimeout(
    () => onProgress?.({ kind: "contacting", address: addressOf(plan.target) }),
    SLOW_START_MS,
  );
  const found = await survey(plan, { signal, trace }).finally(() => clearTimeout(slowStart));
  const warn = (finding: Finding) => onProgress?.({ kind: "finding", finding });
  for (const warning of found.warnings) warn(warning);
  onProgress?.({ kind: "opening", target: found.info, load });

  const ticker = new Ticker(plan, onProgress);
  const resultOf = (snapshot: Snapshot, isOver: boolean) => {
    const whole = {
      ...snapshot,
      windowTallies: ticker.tallies(isOver),
      resources: resources?.snapshot(),
    };
    return withSoakFindings(runResult(whole, maskPlan(plan), found.info, found.warnings));
  };
  const over = new AbortController();
  const keepCheckpoints = async () => {
    while (await pause(CHECKPOINT_MS, over.signal)) {
      const snapshot = await live.peek?.();
      if (snapshot && !over.signal.aborted)
        await onCheckpoint?.(resultOf({ ...snapshot, complete: false }, false));
    }
  };
  const checkpoints = watch && onCheckpoint && keepCheckpoints().catch(() => {});

  try {
    const snapshot = await drive(plan, {
      survey: found,
      signal: eitherSignal(ticker.signal, signal),
      trace,
      whenToStart: () => (load.startAt === undefined ? 0 : Date.parse(load.startAt) - Date.now()),
      onStart(peek) {
        live.peek = peek;
        resources?.start(performance.now() + load.warmupMs, ({ source, problem }) =>
          warn({
            id: "resources",
            status: "warn",
            summary: `Cannot read ${source}: ${problem}`,
            evidence: {},
          }),
        );
        onProgress?.({ kind: "started", load });
      },
      onTick: ticker.onTick,
      onEnd: () => resources?.endOfLoad(),
    });
    live.peek = async () => snapshot;
    const coolDownMs = snapshot.complete ? (resources?.coolDownMs(snapshot.durationMs) ?? 0) : 0;
    if (coolDownMs > 0) {
      onProgress?.({ kind: "working", text: `Cooling down for ${formatMs(coolDownMs)}` });
      // What the cool-down would have shown is part of the verdict.
      if (!(await pause(coolDownMs, signal)))
        return resultOf({ ...snapshot, complete: false }, true);
    }
    return resultOf(snapshot, true);
  } finally {
    over.abort();
    resources?.stop();
    await checkpoints;
  }
}

/** A soak always gets a thread, so that writing its checkpoints delays no call. */
function drive(plan: Plan, options: ThreadOptions): Promise<Snapshot> {
  const { shard = WHOLE, workers = 1, clients } = plan.load;
  const threads = Math.min(workers, shareOf(clients, shard));
  if (threads > 1 || plan.watch) return inThreads(plan, shard, threads, options);
  return engine(plan, shard, {
    ...options,
    onStart: (peek) => options.onStart?.(async () => peek()),
  });
}
