import { Deadlines } from "../core/deadlines.ts";
import { pause, unlessAborted, within } from "../core/waiting.ts";
import { Meter } from "../io/meter.ts";
import type { Trace } from "../mcp/trace.ts";
import { Recorder } from "../metrics/recorder.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import type { Window } from "../metrics/timeline.ts";
import type { Plan } from "../scenario/plan.ts";
import { ClientPool } from "./client-pool.ts";
import { closedLoop } from "./closed-loop.ts";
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
  /** Asked once the clients are open: in how many milliseconds the load is to begin. */
  whenToStart?: (() => number | Promise<number>) | undefined;
  /** The load begins. `peek` gives what has been measured so far. */
  onStart?(peek: () => Snapshot): void;
  onTick?(startMs: number, window: Window, inFlight: number): void;
  /** The last call is over, and the clients are about to leave. */
  onEnd?(): void;
}

/** Runs one part of a plan: opens its clients, drives the load, and awaits what is in flight. */
export async function engine(plan: Plan, part: Part, options: EngineOptions): Promise<Snapshot> {
  const { target, load, answers } = plan;
  const { survey, signal, trace } = options;
  const secrets = secretsOfPlan(plan);
  const recorder: Recorder = new Recorder(secrets, (startMs, window) =>
    options.onTick?.(startMs, window, flows.inFlight),
  );
  recorder.byInstance = target.kind === "http" && target.instanceHeader !== undefined;
  const isClosedLoop = load.rate === undefined;
  const maxInFlight = Math.max(1, shareOf(inFlightLimit(plan), part));
  const flows = new Flows(
    new Script(plan, survey.servers, secrets),
    recorder,
    maxInFlight,
    isClosedLoop,
  );
  await flows.script.prepare();
  const pool = new ClientPool(plan, part, survey.servers, recorder);
  const meter = new Meter();

  let watch: LoopWatch | undefined;
  let stopLoop = () => {};
  try {
    const { timeoutMs, maxMessageBytes, newConnections: freshConnections } = load;
    const shared = { timeoutMs, maxMessageBytes, freshConnections, secrets, trace, meter, answers };
    await unlessAborted(
      signal,
      pool.open({ ...shared, notify: recorder.notify, deadlines: new Deadlines() }),
    );
    const beginMs = await waitForStart(options);
    const startMs = beginMs + load.warmupMs;
    const startedAt = new Date(Date.now() + startMs - performance.now()).toISOString();
    recorder.begin(startMs, startMs + (load.durationMs ?? Infinity));
    const loopWatch = new LoopWatch(startMs, {
      onStart: () => meter.restart(),
      onSample: (nowMs, lateMs) => recorder.heartbeat(nowMs, lateMs),
    });
    watch = loopWatch;
    const snapshot = (complete: boolean): Snapshot => ({
      generator: {
        ...loopWatch.snapshot(),
        lag: recorder.lag.encode(),
        peakInFlight: flows.peakInFlight,
      },
      ...recorder.snapshot(performance.now()),
      ...{ startedAt, complete, unfinished: flows.inFlight, traffic: meter.read() },
      clients: pool.slots.length * survey.servers.length,
      streams: load.streams
        ? recorder.streams.snapshot(shareOf(load.streams, part), startMs)
        : undefined,
    });
    trace?.restart();
    options.onStart?.(() => snapshot(false));

    const released = new Promise<void>((onDone) => {
      const driven = { load, part, slots: pool.slots, startMs, startFlow: flows.start };
      if (!signal?.aborted) stopLoop = (isClosedLoop ? closedLoop : openLoop)(driven, onDone);
    });
    const drained = released.then(async () => {
      loopWatch.endOfLoad();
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
    recorder.finish(performance.now());
    options.onEnd?.();
    return snapshot(complete);
  } finally {
    stopLoop();
    watch?.stop();
    await pool.close();
  }
}

/** Returns the agreed instant itself, not when our timer fired, so that all parts share one schedule. */
async function waitForStart({ whenToStart, signal }: EngineOptions): Promise<number> {
  const waitMs = Math.max(0, (await unlessAborted(signal, Promise.resolve(whenToStart?.()))) ?? 0);
  const beginMs = performance.now() + waitMs;
  // A timer can fire early, and a closed loop would fill that moment with calls that count as warm-up.
  while (performance.now() < beginMs && !signal?.aborted)
    await pause(beginMs - performance.now(), signal);
  return signal?.aborted ? performance.now() : beginMs;
}
