import type { Failure } from "../core/failure.ts";
import type { Notify } from "../core/notice.ts";
import type { Secrets } from "../core/secrets.ts";
import { formatMs } from "../core/units.ts";
import { Histogram, roundMs } from "./histogram.ts";
import { Incidents } from "./incidents.ts";
import { Outages } from "./outages.ts";
import { SketchBuilder } from "./sketch.ts";
import { type Failures, MAX_EXAMPLES, type Snapshot } from "./snapshot.ts";
import { StepRecorder, type Timed, tally } from "./step-recorder.ts";
import { StreamRecorder } from "./streams.ts";
import { addWindow, newTimeline, TICK_MS, type Window } from "./timeline.ts";

const MAX_INSTANCES = 64;
/** No work of ours takes this long, so the machine slept or the process was stopped. */
const SUSPENDED_MS = 2000;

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
  readonly streams = new StreamRecorder();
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
  readonly #incidents = new Incidents();
  #aliveMs = Infinity;
  #wokeMs = -Infinity;
  #sleptMs = 0;
  readonly #timeline = newTimeline();
  readonly #tick = {
    startMs: 0,
    ok: 0,
    failed: 0,
    ownDelayMs: 0,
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

  begin(startMs: number, endMs: number): void {
    this.startMs = startMs;
    this.endMs = endMs;
    this.#aliveMs = performance.now();
  }

  /** To be called many times a second, with how late that call is. */
  heartbeat(nowMs: number, lateMs: number): void {
    this.sleptSince(nowMs, nowMs);
    this.#aliveMs = nowMs;
    // A delay across the end of a second touches the calls on both sides of it.
    this.#tick.ownDelayMs = Math.max(this.#tick.ownDelayMs, lateMs);
    this.#advance(nowMs);
    this.#tick.ownDelayMs = Math.max(this.#tick.ownDelayMs, lateMs);
  }

  /** Whether this process was suspended between two instants, so that their distance says nothing of the target. */
  sleptSince(sinceMs: number, nowMs: number): boolean {
    const sleptMs = nowMs - this.#aliveMs;
    if (sleptMs > SUSPENDED_MS) {
      this.#sleptMs += Math.max(
        0,
        Math.min(nowMs, this.endMs) - Math.max(this.#aliveMs, this.startMs),
      );
      this.#aliveMs = nowMs;
      this.#wokeMs = nowMs;
      this.notify("suspended", `for ${formatMs(sleptMs)}`);
    }
    return sinceMs < this.#wokeMs;
  }

  recordFlow(flow: StepRecorder, whole: Timed, dueMs: number): void {
    const { failure, releasedMs, endMs } = whole;
    if (failure === undefined && endMs >= this.startMs && endMs <= this.endMs) flow.okInside++;
    if (dueMs >= this.startMs) flow.record(whole, this.sleptSince(releasedMs, endMs));
  }

  /** A warm-up call counts for nothing, except as throughput if it ends inside the interval. */
  record(step: StepRecorder, call: Timed, dueMs: number): void {
    const { releasedMs, firstEventMs, endMs, failure } = call;
    if (endMs < this.startMs) return;
    const instance = this.byInstance ? this.#instance(call.instance) : undefined;
    const slept = this.sleptSince(releasedMs, endMs);
    if (failure === undefined) {
      if (endMs <= this.endMs) step.okInside++;
      if (endMs <= this.endMs && instance) instance.okInside++;
      this.#outages.succeeded(endMs - this.startMs);
      this.#incidents.succeeded(endMs - this.startMs);
    } else if (!slept) this.#noteFailure(failure, "callsLost", releasedMs, endMs);
    if (dueMs < this.startMs) {
      if (failure !== undefined) this.notify("warm-up-failure", failure.kind);
      return;
    }
    this.lag.record(releasedMs - dueMs);
    step.record(call, slept);
    instance?.record(call, slept);
    this.#advance(endMs);
    const tick = this.#tick;
    if (failure === undefined) tick.ok++;
    else if (!slept) tick.failed++;
    if (slept || (failure !== undefined && failure.kind !== "timeout")) return;
    tick.latency.record(endMs - releasedMs);
    if (firstEventMs !== undefined) tick.firstEvent.record(firstEventMs - releasedMs);
  }

  onHandshake(startMs: number, endMs: number, failure: Failure | undefined): void {
    if (this.sleptSince(startMs, endMs)) return;
    if (failure === undefined) this.#handshakes.record(endMs - startMs);
    else {
      this.#failedHandshakes.record(endMs - startMs);
      tally(this.#handshakeFailures, failure, this.#secrets);
      if (endMs >= this.startMs) this.#noteFailure(failure, "handshakesLost", startMs, endMs);
    }
  }

  onSessionLost(atMs: number): void {
    if (atMs >= this.startMs)
      this.#incidents.lost("sessionsLost", atMs - this.startMs, atMs - this.startMs);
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

  /** Reports the last, partial second. */
  finish(nowMs: number): void {
    this.#advance(nowMs);
    if (this.#tick.ok + this.#tick.failed > 0) this.#closeTick();
  }

  /** What has been measured up to `nowMs`. Recording can go on afterwards. */
  snapshot(nowMs: number) {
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
      incidents: this.#incidents.list(),
      sleptMs: this.#sleptMs,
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

  #noteFailure(
    { kind }: Failure,
    loss: "callsLost" | "handshakesLost",
    beganMs: number,
    atMs: number,
  ): void {
    if (kind === "not-sent") return;
    const times = [Math.max(0, beganMs - this.startMs), atMs - this.startMs] as const;
    this.#outages.failed(...times);
    this.#incidents.lost(loss, ...times);
  }

  /** Closes the second that ended before `nowMs`. */
  #advance(nowMs: number): void {
    const elapsedMs = nowMs - this.startMs;
    if (elapsedMs < this.#tick.startMs + TICK_MS) return;
    this.#closeTick();
    this.#tick.startMs = elapsedMs - (elapsedMs % TICK_MS);
  }

  #closeTick(): void {
    const tick = this.#tick;
    const { startMs, ok, failed } = tick;
    const window = {
      ok,
      failed,
      ownDelayMs: roundMs(tick.ownDelayMs),
      latency: tick.latency.take(),
      firstEvent: tick.firstEvent.take(),
    };
    Object.assign(tick, { ok: 0, failed: 0, ownDelayMs: 0 });
    addWindow(this.#timeline, startMs, window);
    this.streams.sample(startMs);
    this.#onTick?.(startMs, window);
  }
}
