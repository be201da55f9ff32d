import { profilesWith } from "../clients/known.ts";
import { Deadlines } from "../core/deadlines.ts";
import { pause, unlessAborted, within } from "../core/waiting.ts";
import { Meter } from "../io/meter.ts";
import type { Trace } from "../mcp/trace.ts";
import type { Piece } from "../metrics/pieces.ts";
import { Recorder } from "../metrics/recorder.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import { allowedErrorShare, parseThresholds } from "../metrics/threshold.ts";
import type { Window } from "../metrics/timeline.ts";
import { fillingMs, type Plan, pausesMs, perFlow } from "../scenario/plan.ts";
import { ClientPool } from "./client-pool.ts";
import { closedLoop } from "./closed-loop.ts";
import { inFlightLimit } from "./descriptors.ts";
import type { Driven } from "./driver.ts";
import { Flows } from "./flows.ts";
import { openLoop } from "./open-loop.ts";
import { Pings } from "./pings.ts";
import { numbering, requestIds } from "./request-ids.ts";
import { RunningFlow } from "./running-flow.ts";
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
  /** The load begins. `peek` gives what has been measured so far, with all of `pieces` unless it is given others. */
  onStart?(peek: (pieces?: Piece[]) => Snapshot, pieces: () => Iterable<Piece>): void;
  onTick?(startMs: number, window: Window, inFlight: number): void;
  /** The last call is over, and the clients are about to leave. */
  onEnd?(): void;
}

/** Runs one part of a plan: opens its clients, drives the load, and awaits what is in flight. */
export async function engine(plan: Plan, part: Part, options: EngineOptions): Promise<Snapshot> {
  const { target, load, answers } = plan;
  const { survey, signal, trace } = options;
  const secrets = secretsOfPlan(plan);
  const meter = new Meter();
  const thresholds = parseThresholds(plan.thresholds);
  const recorder: Recorder = new Recorder(secrets, {
    byInstance: target.kind === "http" && target.instanceHeader !== undefined,
    allowedErrorShare: allowedErrorShare(thresholds),
    profiles: profilesWith(load.profiles),
    sizesByWindow: thresholds.some(
      ({ metric, scope }) => metric.kind === "size" && scope?.kind === "window",
    ),
    meter,
    onStart: () => meter.restart(),
    onTick: (startMs, window) => options.onTick?.(startMs, window, flows.inFlight),
  });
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
  const pings = new Pings(pool.slots, recorder);

  let stopLoop = () => {};
  try {
    const { timeoutMs, maxMessageBytes, newConnections: freshConnections } = load;
    const shared = { timeoutMs, maxMessageBytes, freshConnections, secrets, trace, meter, answers };
    const numbers = { idFor: requestIds(part), nextNumber: numbering(part) };
    await unlessAborted(
      signal,
      pool.open({ ...shared, ...numbers, notify: recorder.notify, deadlines: new Deadlines() }),
    );
    const beginMs = await waitForStart(options);
    const startMs = beginMs + load.warmupMs;
    const startedAt = new Date(Date.now() + startMs - performance.now()).toISOString();
    recorder.begin(startMs, startMs + (load.durationMs ?? Infinity));
    let loadEndMs = Infinity;
    const offeredMs = () => (isClosedLoop ? undefined : loadEndMs - startMs);
    const snapshot = (complete: boolean, pieces?: Piece[]): Snapshot => ({
      ...recorder.generator.snapshot(flows.peakInFlight),
      ...recorder.snapshot(performance.now(), offeredMs(), pieces),
      fillingMs: Math.max(0, fillingMs(plan) - load.warmupMs),
      ...{ startedAt, complete, unfinished: flows.inFlight, traffic: meter.read() },
      clients: pool.slots.length * survey.servers.length,
      streams: load.streams
        ? recorder.streams.snapshot(shareOf(load.streams, part), startMs)
        : undefined,
    });
    trace?.restart();
    options.onStart?.(
      (pieces) => snapshot(false, pieces),
      () => recorder.pieces(performance.now(), offeredMs()),
    );

    const released = new Promise<void>((onDone) => {
      const driven: Driven = {
        ...{ load, part, slots: pool.slots, startMs, stalls: recorder.generator.stalls },
        pauseMs: perFlow(plan, ({ steps }) => pausesMs(steps, 0.5)),
        startFlow: (flowNumber, slot, dueMs, onEnded) =>
          new RunningFlow(flows, flowNumber, slot, onEnded).begin(dueMs),
      };
      if (!signal?.aborted) stopLoop = (isClosedLoop ? closedLoop : openLoop)(driven, onDone);
    });
    const drained = released.then(async () => {
      loadEndMs = performance.now();
      recorder.generator.endOfLoad();
      await flows.idle();
      return true;
    });
    const complete = (await unlessAborted(signal, drained)) ?? false;
    if (!complete) {
      stopLoop();
      recorder.interval.endMs = Math.min(recorder.interval.endMs, performance.now());
      flows.endPauses();
      await within(INTERRUPT_GRACE_MS, flows.idle());
    }
    recorder.finish(performance.now());
    const traffic = meter.read();
    if (complete) await pings.finish();
    options.onEnd?.();
    return { ...snapshot(complete), traffic };
  } finally {
    stopLoop();
    pings.stop();
    recorder.stop();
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
