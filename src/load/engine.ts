import { Deadlines } from "../core/deadlines.ts";
import { Meter } from "../core/meter.ts";
import { unlessAborted, within } from "../core/waiting.ts";
import type { Trace } from "../mcp/trace.ts";
import { Recorder } from "../metrics/recorder.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import type { Window } from "../metrics/timeline.ts";
import type { Plan } from "../scenario/plan.ts";
import { closedLoop } from "./closed-loop.ts";
import { Crowd } from "./crowd.ts";
import { inFlightLimit } from "./descriptors.ts";
import { Flows } from "./flows.ts";
import { LoopWatch } from "./loop-watch.ts";
import { openLoop } from "./open-loop.ts";
import { type Part, shareOf } from "./schedule.ts";
import { Script } from "./script.ts";
import { type Survey, secretsOfPlan } from "./survey.ts";

/** How long an interrupted run waits for the calls in flight. */
const INTERRUPT_GRACE_MS = 1000;

export interface EngineOptions {
  survey: Survey;
  signal?: AbortSignal | undefined;
  trace?: Trace | undefined;
  /** The clients are open and the load begins. */
  onStart?(): void;
  onTick?(startMs: number, window: Window, inFlight: number): void;
}

/** Runs one part of a plan: opens its clients, drives the load, and awaits what is in flight. */
export async function engine(plan: Plan, part: Part, options: EngineOptions): Promise<Snapshot> {
  const { target, load, answers } = plan;
  const { survey, signal, trace } = options;
  const secrets = secretsOfPlan(plan);
  const recorder: Recorder = new Recorder(secrets, (startMs, window) =>
    options.onTick?.(startMs, window, flows.inFlight),
  );
  recorder.byInstance = "url" in target && target.instanceHeader !== undefined;
  const isClosedLoop = load.rate === undefined;
  const flows = new Flows(
    new Script(plan, survey.servers, secrets),
    recorder,
    shareOf(inFlightLimit(plan), part),
    isClosedLoop,
  );
  const crowd = new Crowd(plan, part, survey.servers, recorder);
  const meter = new Meter();

  let watch: LoopWatch | undefined;
  let stopLoop = () => {};
  try {
    const { timeoutMs, maxMessageBytes, newConnections: freshConnections } = load;
    const shared = { timeoutMs, maxMessageBytes, freshConnections, secrets, trace, meter, answers };
    await unlessAborted(
      signal,
      crowd.open({ ...shared, notify: recorder.notify, deadlines: new Deadlines() }),
    );
    trace?.restart();
    options.onStart?.();
    const startMs = performance.now() + load.warmupMs;
    recorder.startMs = startMs;
    recorder.endMs = startMs + (load.durationMs ?? Infinity);
    watch = new LoopWatch(startMs, {
      onStart: () => meter.restart(),
      onSample: (nowMs) => recorder.advance(nowMs),
    });

    const released = new Promise<void>((onDone) => {
      const driven = { load, part, seats: crowd.seats, startMs, startFlow: flows.start };
      if (!signal?.aborted) stopLoop = (isClosedLoop ? closedLoop : openLoop)(driven, onDone);
    });
    const drained = released.then(async () => {
      watch?.endOfLoad();
      await flows.idle();
      return true;
    });
    const complete = (await unlessAborted(signal, drained)) ?? false;
    if (!complete) {
      stopLoop();
      recorder.endMs = Math.min(recorder.endMs, performance.now());
      flows.endPauses();
      await within(INTERRUPT_GRACE_MS, flows.idle());
    }
    const generator = watch.snapshot();
    return {
      ...recorder.snapshot(performance.now()),
      startedAt: new Date(Date.now() - (performance.now() - startMs)).toISOString(),
      complete,
      unfinished: flows.inFlight,
      clients: crowd.seats.length * survey.servers.length,
      traffic: meter.read(),
      generator: { ...generator, lag: recorder.lag.encode(), peakInFlight: flows.peakInFlight },
    };
  } finally {
    stopLoop();
    watch?.stop();
    await crowd.close();
  }
}
