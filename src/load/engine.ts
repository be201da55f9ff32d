import { availableParallelism } from "node:os";
import { Meter } from "../core/meter.ts";
import { inLanes, unlessAborted, within } from "../core/waiting.ts";
import { Client } from "../mcp/client.ts";
import { openEndpoint } from "../mcp/endpoint.ts";
import { secretsOf } from "../mcp/target.ts";
import type { Trace } from "../mcp/trace.ts";
import { Recorder } from "../metrics/recorder.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import type { Window } from "../metrics/timeline.ts";
import type { Plan } from "../scenario/plan.ts";
import { closedLoop } from "./closed-loop.ts";
import { inFlightLimit } from "./descriptors.ts";
import { Flows } from "./flows.ts";
import { LoopWatch } from "./loop-watch.ts";
import { openLoop } from "./open-loop.ts";
import { type Part, shareOf } from "./schedule.ts";
import type { Survey } from "./survey.ts";

const HTTP_LANES = 16;
const CLOSING_LANES = 256;
/** A handshake that takes longer no longer holds up the next. */
const LANE_PATIENCE_MS = 3000;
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
  const { target, load } = plan;
  const { survey, signal, trace } = options;
  const secrets = secretsOf(target);
  const recorder: Recorder = new Recorder(secrets, (startMs, window) =>
    options.onTick?.(startMs, window, flows.inFlight),
  );
  recorder.byInstance = "url" in target && target.instanceHeader !== undefined;
  const flows = new Flows(plan, survey, recorder, shareOf(inFlightLimit(plan), part));
  const { timeoutMs, maxMessageBytes } = load;
  const meter = new Meter();
  const endpoint = await openEndpoint(target, {
    timeoutMs,
    maxMessageBytes,
    secrets,
    trace,
    meter,
    notify: recorder.notify,
  });
  const clients = Array.from(
    { length: shareOf(load.clients, part) },
    () => new Client(endpoint, survey.protocol, recorder),
  );

  let watch: LoopWatch | undefined;
  let stopLoop = () => {};
  try {
    await unlessAborted(
      signal,
      openPaced(clients, "command" in target ? availableParallelism() : HTTP_LANES),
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

    const loop = load.rate === undefined ? closedLoop : openLoop;
    const released = new Promise<void>((onDone) => {
      if (!signal?.aborted)
        stopLoop = loop({ load, part, clients, startMs, startFlow: flows.start }, onDone);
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
      await within(INTERRUPT_GRACE_MS, flows.idle());
    }
    const generator = watch.snapshot();
    return {
      ...recorder.snapshot(performance.now()),
      startedAt: new Date(Date.now() - (performance.now() - startMs)).toISOString(),
      complete,
      unfinished: flows.inFlight,
      clients: clients.length,
      traffic: meter.read(),
      generator: { ...generator, lag: recorder.lag.encode(), peakInFlight: flows.peakInFlight },
    };
  } finally {
    stopLoop();
    watch?.stop();
    await closeAll(clients);
  }
}

/** Opening all at once would measure a stampede that real clients do not make. */
async function openPaced(clients: Client[], lanes: number): Promise<void> {
  const opening: Promise<void>[] = [];
  await inLanes(lanes, clients, (client) => {
    const opened = client.open();
    opening.push(opened);
    return within(LANE_PATIENCE_MS, opened);
  });
  await Promise.all(opening);
}

async function closeAll(clients: Client[]): Promise<void> {
  for (const client of clients) client.stop();
  await inLanes(CLOSING_LANES, clients, (client) => client.close());
}
