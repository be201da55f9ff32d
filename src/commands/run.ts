import { open } from "node:fs/promises";
import { finished } from "node:stream/promises";
import type { Finding } from "../core/finding.ts";
import { inFlightLimit } from "../load/descriptors.ts";
import { engine } from "../load/engine.ts";
import { WHOLE } from "../load/schedule.ts";
import { survey } from "../load/survey.ts";
import { Trace } from "../mcp/trace.ts";
import { summariseSketch } from "../metrics/sketch.ts";
import { TICK_MS } from "../metrics/timeline.ts";
import { requireWritable } from "../result/files.ts";
import { addressOf, maskPlan } from "../result/masking.ts";
import { runResult } from "../result/run-result.ts";
import type { RunResult } from "../result/schema.ts";
import type { Plan } from "../scenario/plan.ts";
import type { Scenario } from "../scenario/scenario.ts";
import { planOf } from "./plan.ts";
import type { Controls } from "./progress.ts";

const SLOW_START_MS = 2000;

export interface RunControls extends Controls {
  /** A file for the first exchanges and the failing ones, one JSON object to a line. */
  trace?: string | undefined;
}

/** Puts load on a target and judges what it measured. Throws a `StartError` if it cannot begin. */
export async function run(
  scenario: Scenario | string,
  controls: RunControls = {},
): Promise<RunResult> {
  return runPlan(await planOf(scenario), controls);
}

export async function runPlan(plan: Plan, { signal, onProgress, trace: traceFile }: RunControls) {
  inFlightLimit(plan);
  const tracing = traceFile === undefined ? undefined : await openTrace(traceFile);
  try {
    const slowStart = setTimeout(
      () => onProgress?.({ kind: "contacting", address: addressOf(plan.target) }),
      SLOW_START_MS,
    );
    const found = await survey(plan, signal, tracing?.trace).finally(() => clearTimeout(slowStart));
    for (const finding of found.warnings) onProgress?.({ kind: "finding", finding });
    onProgress?.({ kind: "opening", target: found.info, load: plan.load });
    const totals = { ok: 0, failed: 0 };
    const snapshot = await engine(plan, WHOLE, {
      survey: found,
      signal,
      trace: tracing?.trace,
      onStart: () => onProgress?.({ kind: "started", load: plan.load }),
      onTick(startMs, { ok, failed, latency }, inFlight) {
        totals.ok += ok;
        totals.failed += failed;
        const latencyMs = summariseSketch(latency);
        onProgress?.({
          kind: "tick",
          elapsedMs: startMs + TICK_MS,
          ...totals,
          inFlight,
          perSecond: ok,
          latencyMs,
        });
      },
    });
    const traceWarnings = (await tracing?.close()) ?? [];
    return runResult(snapshot, maskPlan(plan), found.info, [...found.warnings, ...traceWarnings]);
  } finally {
    await tracing?.close();
  }
}

async function openTrace(file: string) {
  await requireWritable(file);
  const stream = (await open(file, "w")).createWriteStream();
  // A full disk must not cost the run its result.
  const closed = finished(stream).then(
    (): Finding[] => [],
    ({ message }: Error): Finding[] => [
      {
        id: "trace",
        status: "warn",
        summary: `The trace is incomplete: ${message}.`,
        evidence: {},
      },
    ],
  );
  return {
    trace: new Trace((line) => stream.write(line)),
    close: () => stream.end() && closed,
  };
}
