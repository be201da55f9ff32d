import type { Finding } from "../core/finding.ts";
import { eitherSignal } from "../core/waiting.ts";
import type { Look } from "../live/view.ts";
import { summariseSketch } from "../metrics/sketch.ts";
import { TICK_MS, type Window } from "../metrics/timeline.ts";
import type { TargetInfo } from "../result/schema.ts";
import type { Load } from "../scenario/plan.ts";

/** What a command reports while it works. */
export type Progress =
  | { kind: "contacting"; address: string }
  | { kind: "opening"; target: TargetInfo; load: Load }
  | { kind: "started"; load: Load }
  | { kind: "checking"; address: string; holdMs: number | undefined }
  | { kind: "finding"; finding: Finding }
  /** A round or a step of a longer job begins, or has its outcome. */
  | { kind: "working" | "done"; text: string }
  | Tick;

/** Sent each second, from the end of the warm-up to that of the last call. The last one covers less. */
export interface Tick {
  kind: "tick";
  elapsedMs: number;
  /** So far. */
  ok: number;
  failed: number;
  inFlight: number;
  /** In the last second. */
  perSecond: number;
  latencyMs: { p50: number; p99: number; max: number } | null;
}

/** Turns each second of a run into a `Tick`. */
export function tickReporter(onProgress: Controls["onProgress"]) {
  const totals = { ok: 0, failed: 0 };
  return (startMs: number, { ok, failed, latency }: Window, inFlight: number): void => {
    totals.ok += ok;
    totals.failed += failed;
    const elapsedMs = startMs + TICK_MS;
    const latencyMs = summariseSketch(latency);
    onProgress?.({ kind: "tick", elapsedMs, ...totals, inFlight, perSecond: ok, latencyMs });
  };
}

export interface Controls {
  /** Ends the job early. Once load has begun, the result so far is still returned. */
  signal?: AbortSignal | undefined;
  onProgress?: ((progress: Progress) => void) | undefined;
}

/** For a live page. The load then gets a thread of its own, so that making the page delays no call. */
export interface Watched {
  onLook?: ((look: Look) => void) | undefined;
}

/** Runs a job so that an error from the caller's `onProgress`, which timers call, ends it and is thrown here. */
export async function guarded<C extends Controls, T>(
  controls: C,
  job: (controls: C) => Promise<T>,
): Promise<T> {
  const broken = new AbortController();
  const onProgress = (progress: Progress) => {
    try {
      controls.onProgress?.(progress);
    } catch (error) {
      broken.abort(error);
    }
  };
  const signal = eitherSignal(broken.signal, controls.signal);
  const done = await job({ ...controls, signal, onProgress });
  broken.signal.throwIfAborted();
  return done;
}
