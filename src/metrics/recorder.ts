import type { Failure } from "../core/failure.ts";
import type { Notify } from "../core/notice.ts";
import { formatMs } from "../core/units.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { Histogram } from "./histogram.ts";
import { Incidents } from "./incidents.ts";
import { Outages } from "./outages.ts";
import { type Failures, MAX_EXAMPLES, type Snapshot } from "./snapshot.ts";
import { StepRecorder, type Timed, tally } from "./step-recorder.ts";
import { StreamRecorder } from "./streams.ts";
import { Suspensions } from "./suspensions.ts";
import { type TickListener, TickRecorder } from "./tick-recorder.ts";

const MAX_INSTANCES = 64;

/** Hands each call, as it ends, to whatever keeps a figure of it, in memory that does not grow with their number. */
export class Recorder {
  /** The measured interval, on the clock of `performance.now`. */
  startMs = Infinity;
  endMs = Infinity;
  /** Whether calls are also kept by the backend that answered. */
  byInstance = false;
  readonly lag = new Histogram();
  readonly streams = new StreamRecorder();
  readonly #secrets: Secrets;
  readonly #tick: TickRecorder;
  readonly #steps = new Map<string, StepRecorder>();
  readonly #flows: StepRecorder[] = [];
  readonly #instances = new Map<string, StepRecorder>();
  readonly #handshakes = new Histogram();
  readonly #failedHandshakes = new Histogram();
  readonly #handshakeFailures: Failures = {};
  readonly #notices: Snapshot["notices"] = {};
  readonly #outages = new Outages();
  readonly #incidents = new Incidents();
  readonly #suspensions = new Suspensions((fromMs, toMs) => {
    this.#sleptMs += this.#measuredMs(fromMs, toMs);
    this.notify("suspended", `for ${formatMs(toMs - fromMs)}`);
  });
  #sleptMs = 0;
  readonly #lockout = { clients: 0, sinceMs: 0, totalMs: 0 };

  constructor(secrets: Secrets, onTick?: TickListener) {
    this.#secrets = secrets;
    this.#tick = new TickRecorder((startMs, window) => {
      this.streams.sample(startMs);
      onTick?.(startMs, window);
    });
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
    this.#suspensions.heartbeat(performance.now());
  }

  /** To be called many times a second, with how late that call is. */
  heartbeat(nowMs: number, lateMs: number): void {
    this.#suspensions.heartbeat(nowMs);
    this.#tick.wereLate(nowMs - this.startMs, lateMs);
  }

  /** Whether this process was suspended between two instants, so that their distance says nothing of the target. */
  sleptSince(sinceMs: number, nowMs: number): boolean {
    return this.#suspensions.between(sinceMs, nowMs);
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
      if (!slept) this.#outages.waited(this.#sinceStart(releasedMs), step.figures.latencyMs);
      this.#incidents.succeeded(endMs - this.startMs);
    } else if (!slept) this.#noteFailure(failure, "callsLost", releasedMs, endMs);
    if (dueMs < this.startMs) {
      if (failure !== undefined) this.notify("warm-up-failure", failure.kind);
      return;
    }
    this.lag.record(releasedMs - dueMs);
    step.record(call, slept);
    instance?.record(call, slept);
    const tick = this.#tick;
    tick.advance(endMs - this.startMs);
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
    lockout.totalMs += lockout.clients * this.#measuredMs(lockout.sinceMs, atMs);
    lockout.clients += change;
    lockout.sinceMs = atMs;
  }

  readonly notify: Notify = (kind, example) => {
    const entry = this.#notices[kind] ?? { count: 0, examples: [] };
    this.#notices[kind] = entry;
    // Only the first few are read, or a notice that repeats would be scrubbed on every call.
    if (++entry.count > 10 * MAX_EXAMPLES || example === undefined) return;
    if (entry.examples.length === MAX_EXAMPLES) return;
    const text = this.#secrets.excerpt(example);
    if (!entry.examples.includes(text)) entry.examples.push(text);
  };

  finish(nowMs: number): void {
    this.#tick.finish(nowMs - this.startMs);
  }

  /** What has been measured up to `nowMs`. Recording can go on afterwards. */
  snapshot(nowMs: number) {
    this.onLockout(0, nowMs);
    return {
      durationMs: this.#measuredMs(-Infinity, nowMs),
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
      timeline: structuredClone(this.#tick.timeline),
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
    const times = [this.#sinceStart(beganMs), atMs - this.startMs] as const;
    this.#outages.failed(...times);
    this.#incidents.lost(loss, ...times);
  }

  #sinceStart(atMs: number): number {
    return Math.max(0, atMs - this.startMs);
  }

  /** How much of a stretch lies inside the measured interval. */
  #measuredMs(fromMs: number, toMs: number): number {
    return Math.max(0, Math.min(toMs, this.endMs) - Math.max(fromMs, this.startMs));
  }
}
