import type { Failure } from "../core/failure.ts";
import type { Notify } from "../core/notice.ts";
import type { Secrets } from "../core/secrets.ts";
import { Histogram } from "./histogram.ts";
import { Outages } from "./outages.ts";
import { SketchBuilder } from "./sketch.ts";
import { type Failures, MAX_EXAMPLES, type Snapshot } from "./snapshot.ts";
import { StepRecorder, type Timed, tally } from "./step-recorder.ts";
import { addWindow, newTimeline, TICK_MS, type Window } from "./timeline.ts";

const MAX_INSTANCES = 64;

/** One second of the run, as it ends. */
export type TickListener = (startMs: number, window: Window) => void;

/** Aggregates calls as they end, in memory that does not grow with their number. */
export class Recorder {
  /** The measured interval, on the clock of `performance.now`. */
  startMs = Infinity;
  endMs = Infinity;
  /** Whether calls are also kept by the backend that answered. */
  byInstance = false;
  readonly lag = new Histogram();
  readonly #secrets: Secrets;
  readonly #onTick: TickListener | undefined;
  readonly #steps = new Map<string, StepRecorder>();
  readonly #flows: StepRecorder[] = [];
  readonly #instances = new Map<string, StepRecorder>();
  readonly #handshakes = new Histogram();
  readonly #failedHandshakes = new Histogram();
  readonly #handshakeFailures: Failures = {};
  readonly #notices: Snapshot["notices"] = {};
  readonly #outages = new Outages();
  readonly #timeline = newTimeline();
  readonly #tick = {
    startMs: 0,
    ok: 0,
    failed: 0,
    latency: new SketchBuilder(),
    firstEvent: new SketchBuilder(),
  };
  readonly #lockout = { clients: 0, sinceMs: 0, totalMs: 0 };

  constructor(secrets: Secrets, onTick?: TickListener) {
    this.#secrets = secrets;
    this.#onTick = onTick;
  }

  step(name: string): StepRecorder {
    const step = this.#steps.get(name) ?? new StepRecorder(name, this.#secrets);
    this.#steps.set(name, step);
    return step;
  }

  flow(name: string): StepRecorder {
    const flow = new StepRecorder(name, this.#secrets);
    this.#flows.push(flow);
    return flow;
  }

  recordFlow(flow: StepRecorder, whole: Timed, dueMs: number): void {
    const { failure, endMs } = whole;
    if (failure === undefined && endMs >= this.startMs && endMs <= this.endMs) flow.okInside++;
    if (dueMs >= this.startMs) flow.record(whole);
  }

  /** A warm-up call counts for nothing, except as throughput if it ends inside the interval. */
  record(step: StepRecorder, call: Timed, dueMs: number): void {
    const { releasedMs, firstEventMs, endMs, failure } = call;
    const instance =
      this.byInstance && endMs >= this.startMs ? this.#instance(call.instance) : undefined;
    if (failure === undefined && endMs >= this.startMs) {
      if (endMs <= this.endMs) step.okInside++;
      if (endMs <= this.endMs && instance) instance.okInside++;
      this.#outages.succeeded(endMs - this.startMs);
    }
    if (dueMs < this.startMs) {
      if (failure === undefined || endMs < this.startMs) return;
      this.notify("warm-up-failure", failure.kind);
      this.#noteOutage(failure, this.startMs, endMs);
      return;
    }
    this.lag.record(releasedMs - dueMs);
    step.record(call);
    instance?.record(call);
    this.advance(endMs);
    const tick = this.#tick;
    if (failure === undefined) tick.ok++;
    else {
      tick.failed++;
      this.#noteOutage(failure, releasedMs, endMs);
      if (failure.kind !== "timeout") return;
    }
    tick.latency.record(endMs - releasedMs);
    if (firstEventMs !== undefined) tick.firstEvent.record(firstEventMs - releasedMs);
  }

  onHandshake(startMs: number, endMs: number, failure: Failure | undefined): void {
    if (failure === undefined) this.#handshakes.record(endMs - startMs);
    else {
      this.#failedHandshakes.record(endMs - startMs);
      tally(this.#handshakeFailures, failure, this.#secrets);
      if (endMs >= this.startMs) this.#noteOutage(failure, startMs, endMs);
    }
  }

  onLockout(change: 1 | 0 | -1, atMs: number): void {
    const lockout = this.#lockout;
    const insideMs = Math.min(atMs, this.endMs) - Math.max(lockout.sinceMs, this.startMs);
    if (insideMs > 0) lockout.totalMs += lockout.clients * insideMs;
    lockout.clients += change;
    lockout.sinceMs = atMs;
  }

  readonly notify: Notify = (kind, example) => {
    const entry = this.#notices[kind] ?? { count: 0, examples: [] };
    this.#notices[kind] = entry;
    // Only the first few are read, or a notice that repeats would be scrubbed on every call.
    if (++entry.count > 10 * MAX_EXAMPLES || example === undefined) return;
    const text = this.#secrets.excerpt(example);
    if (entry.examples.length < MAX_EXAMPLES && !entry.examples.includes(text))
      entry.examples.push(text);
  };

  /** Closes the seconds that ended before `nowMs`. */
  advance(nowMs: number): void {
    const elapsedMs = nowMs - this.startMs;
    if (elapsedMs < this.#tick.startMs + TICK_MS) return;
    const { startMs } = this.#tick;
    const window = this.#closeTick();
    this.#tick.startMs = elapsedMs - (elapsedMs % TICK_MS);
    this.#onTick?.(startMs, window);
  }

  /** What has been measured up to `nowMs`. Recording can go on afterwards. */
  snapshot(nowMs: number) {
    if (this.#tick.ok + this.#tick.failed > 0) this.#closeTick();
    this.onLockout(0, nowMs);
    return {
      durationMs: Math.max(0, Math.min(nowMs, this.endMs) - this.startMs),
      steps: [...this.#steps.values()].map((step) => step.snapshot()),
      flows: this.#flows.map((flow) => flow.snapshot()),
      instances: [...this.#instances.values()].map((instance) => instance.snapshot()),
      handshakes: {
        ok: this.#handshakes.count,
        failures: structuredClone(this.#handshakeFailures),
        durations: this.#handshakes.encode(),
        failedDurations: this.#failedHandshakes.encode(),
      },
      lockedOutMs: this.#lockout.totalMs,
      outages: this.#outages.list(this.endMs - this.startMs),
      timeline: structuredClone(this.#timeline),
      notices: structuredClone(this.#notices),
    } satisfies Partial<Snapshot>;
  }

  #instance(given = "(no header)"): StepRecorder {
    const name =
      this.#instances.has(given) || this.#instances.size < MAX_INSTANCES ? given : "(others)";
    const instance =
      this.#instances.get(name) ?? new StepRecorder(this.#secrets.excerpt(name, 80), this.#secrets);
    this.#instances.set(name, instance);
    return instance;
  }

  #noteOutage(failure: Failure, sinceMs: number, atMs: number): void {
    if (failure.kind !== "not-sent")
      this.#outages.failed(Math.max(0, sinceMs - this.startMs), atMs - this.startMs);
  }

  #closeTick(): Window {
    const tick = this.#tick;
    const { ok, failed } = tick;
    const window = { ok, failed, latency: tick.latency.take(), firstEvent: tick.firstEvent.take() };
    addWindow(this.#timeline, tick.startMs, window);
    tick.ok = 0;
    tick.failed = 0;
    return window;
  }
}
