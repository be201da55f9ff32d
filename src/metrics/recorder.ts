import type { Profile } from "../clients/profile.ts";
import type { Failure } from "../core/failure.ts";
import type { Notify } from "../core/notice.ts";
import { formatMs } from "../core/units.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { Availability, type ClientRecord, type Ticket } from "./availability.ts";
import { FailureTally, MAX_EXAMPLES } from "./failures.ts";
import { GeneratorRecorder } from "./generator-recorder.ts";
import { Histogram } from "./histogram.ts";
import { OverrunRecorder, type StepLimits } from "./overruns.ts";
import { joinPieces, type Piece } from "./pieces.ts";
import { type RecentCall, RecentCallsRecorder } from "./recent-calls.ts";
import type { Snapshot } from "./snapshot.ts";
import { type Blame, Interval, StepRecorder, type Timed } from "./step-recorder.ts";
import { StreamRecorder } from "./streams.ts";
import { type TickListener, TickRecorder } from "./tick-recorder.ts";
import { WINDOWS } from "./timeline.ts";
import { type Circumstances, type Levels, type Past, TraitRecorder } from "./trait-recorder.ts";

/** Beyond this many, backends are kept as one, so that a header with a new value each time does no harm. */
const MAX_INSTANCES = 64;
/** A stall this long is worth a warning of its own. */
const SUSPENDED_MS = 2000;
/** Only so many notices of a kind are read, or one that repeats would be scrubbed on every call. */
const NOTICES_READ = 10 * MAX_EXAMPLES;

/** What is known of a call from its release. `Recorder.began` fills in the last three. */
export interface Release extends Ticket, Circumstances {
  recorder: StepRecorder;
  /** The figures of the named client that made it. */
  played?: StepRecorder | undefined;
  limits?: StepLimits;
  /** Of its result, where that may be enough for a client to cut it. */
  textChars?: number;
  dueMs: number;
  backlogMs: number;
  mark: RecentCall | undefined;
}

export interface RecorderOptions {
  /** Whether calls are also kept by the backend that answered. */
  byInstance?: boolean;
  /** The share of calls that the thresholds allow to fail. */
  allowedErrorShare?: number;
  /** The clients whose limits handshakes are held against. */
  profiles?: Profile[];
  sizesByWindow?: boolean;
  /** Knows how many streams are open, and how many sessions were abandoned. */
  meter?: Levels;
  /** The warm-up is over. */
  onStart?(): void;
  onTick?: TickListener;
}

/** Hands each call, as it ends, to whatever keeps a figure of it, in memory that does not grow with their number. */
export class Recorder {
  readonly interval = new Interval();
  readonly streams = new StreamRecorder();
  readonly availability: Availability;
  readonly generator: GeneratorRecorder;
  readonly traits: TraitRecorder;
  readonly #secrets: Secrets;
  readonly #options: RecorderOptions;
  readonly #tick: TickRecorder;
  readonly #recent = new RecentCallsRecorder<StepRecorder>();
  readonly #steps = new Map<string, StepRecorder>();
  readonly #flows: StepRecorder[] = [];
  readonly #instances = new Map<string, StepRecorder>();
  readonly #answered = new Map<StepRecorder, { firstMs: number; lastMs: number }>();
  readonly #played = new Map<string, StepRecorder>();
  readonly #overruns: OverrunRecorder;
  readonly #handshakes = { ok: new Histogram(), failed: new Histogram(), own: new Histogram() };
  readonly #handshakeFailures: FailureTally;
  readonly #notices: Snapshot["notices"] = {};
  #hasStarted = false;

  /** It watches our own event loop until `stop`. */
  constructor(secrets: Secrets, options: RecorderOptions = {}) {
    this.#secrets = secrets;
    this.#options = options;
    this.#handshakeFailures = new FailureTally(secrets);
    this.traits = new TraitRecorder(this.interval, this.streams, options.meter);
    this.availability = new Availability(this.interval, options.allowedErrorShare ?? 0);
    this.#overruns = new OverrunRecorder(options.profiles ?? []);
    this.#tick = new TickRecorder((startMs, window) => {
      this.streams.sample(startMs);
      for (const step of this.#steps.values()) step.slowest?.describe();
      options.onTick?.(startMs, window);
    }, options.sizesByWindow);
    this.generator = new GeneratorRecorder(this.interval, (nowMs, stallMs) => {
      if (stallMs > SUSPENDED_MS) this.notify("suspended", `for ${formatMs(stallMs)}`);
      if (this.#startBy(nowMs)) this.#tick.advance(nowMs - this.interval.startMs, stallMs);
    });
  }

  step(name: string): StepRecorder {
    const step =
      this.#steps.get(name) ?? new StepRecorder(name, this.interval, this.#secrets, true);
    this.#steps.set(name, step);
    return step;
  }

  flow(name: string): StepRecorder {
    const flow = this.#newFigures(name);
    this.#flows.push(flow);
    return flow;
  }

  played(name: string): StepRecorder {
    const client = this.#played.get(name) ?? this.#newFigures(name);
    this.#played.set(name, client);
    return client;
  }

  begin(startMs: number, endMs: number): void {
    Object.assign(this.interval, { startMs, endMs });
    this.#startBy(performance.now());
  }

  began(release: Release, nowMs: number): void {
    release.backlogMs = this.generator.backlogMs(release.dueMs, nowMs);
    this.availability.began(release, nowMs);
    this.traits.began(release, nowMs);
    if (this.#steps.size > 1 && nowMs >= this.interval.startMs)
      release.mark = this.#recent.began(release.recorder, nowMs - this.interval.startMs);
  }

  record(release: Release, call: Timed): Blame {
    const { recorder, dueMs } = release;
    const { releasedMs, endMs, failure } = call;
    const { startMs } = this.interval;
    const blame = this.generator.blame(call, release.backlogMs);
    this.availability.ended(release, blame.isExcused ? undefined : call, blame.ownDelayMs);
    this.traits.ended(release, call, dueMs >= startMs && !blame.isExcused);
    if (endMs < startMs) return blame;
    if (release.mark && !blame.isExcused)
      this.#recent.ended(release.mark, endMs - releasedMs, blame.isDelayed ? blame.ownDelayMs : 0);
    recorder.record(call, dueMs, blame);
    if (this.#options.byInstance || call.instance !== undefined)
      this.#recordByInstance(call, dueMs, blame);
    release.played?.record(call, dueMs, blame);
    if (dueMs >= startMs) {
      const { limits, textChars = 0 } = release;
      // One that never went out is counted with the handshake that it waited for.
      if (limits && call.sentMs !== undefined)
        this.#overruns.call(limits, call, textChars, blame.ownDelayMs);
      this.generator.lag.record(releasedMs - dueMs);
      this.#tick.record(endMs - startMs, call, blame);
    } else if (failure !== undefined) this.notify("warm-up-failure", failure.kind);
    return blame;
  }

  cancelled(release: Release): void {
    this.availability.ended(release);
    release.past.sinceCancellation = 0;
    if (release.dueMs < this.interval.startMs) return;
    release.recorder.cancelled++;
    if (release.played) release.played.cancelled++;
  }

  /** A quiet client has no record, since it asks for nothing. */
  handshakeEnded(
    releasedMs: number,
    endMs: number,
    failure?: Failure,
    client?: ClientRecord,
    past?: Past,
  ): void {
    const handshake = { releasedMs, endMs, failure };
    const { ownDelayMs, isExcused } = this.generator.blame(handshake);
    this.#handshakes[failure === undefined ? "ok" : "failed"].record(endMs - releasedMs);
    if (ownDelayMs > 0) this.#handshakes.own.record(ownDelayMs);
    this.#overruns.handshake(endMs - releasedMs, ownDelayMs);
    this.#handshakeFailures.add(handshake, isExcused);
    this.traits.handshakeEnded(handshake, !isExcused, past);
    if (!isExcused) this.availability.handshakeEnded(client, handshake);
    if (client && failure?.kind === "session-lost") client.sessionsLost++;
  }

  readonly notify: Notify = (kind, example) => {
    if (kind === "token-renewed") this.traits.renewals++;
    const entry = this.#notices[kind] ?? { count: 0, examples: [] };
    this.#notices[kind] = entry;
    if (++entry.count > NOTICES_READ || example === undefined) return;
    if (entry.examples.length === MAX_EXAMPLES) return;
    const text = this.#secrets.excerpt(example);
    if (!entry.examples.includes(text)) entry.examples.push(text);
  };

  /** The last call is over. */
  finish(nowMs: number): void {
    this.interval.endMs = Math.min(this.interval.endMs, nowMs);
    this.#tick.finish(nowMs - this.interval.startMs);
  }

  stop(): void {
    this.generator.stalls.stop();
  }

  /**
   * What has been measured up to `nowMs`. Recording can go on afterwards. In an open loop,
   * `offeredMs` is how long calls fell due for.
   */
  snapshot(
    nowMs: number,
    offeredMs?: number,
    pieces: Iterable<Piece> = this.pieces(nowMs, offeredMs),
  ) {
    const durationMs = this.interval.overlapMs(-Infinity, nowMs);
    return {
      durationMs,
      ...joinPieces(pieces),
      overruns: this.#overruns.snapshot(),
      outcomes: this.traits.snapshot(),
      handshakes: {
        ok: this.#handshakes.ok.count,
        failures: this.#handshakeFailures.snapshot(),
        durations: this.#handshakes.ok.encode(),
        failedDurations: this.#handshakes.failed.encode(),
        ownDelays: this.#handshakes.own.encode(),
      },
      ...this.availability.snapshot(durationMs),
      timeline: WINDOWS.copy(this.#tick.timeline),
      recentCalls: this.#steps.size > 1 ? this.#recent.snapshot(this.#steps) : undefined,
      notices: structuredClone(this.#notices),
    } satisfies Partial<Snapshot>;
  }

  /** Each is taken only when it is asked for. */
  *pieces(nowMs: number, offeredMs?: number): Generator<Piece> {
    const durationMs = this.interval.overlapMs(-Infinity, nowMs);
    const offeredShare = offeredMs === undefined ? undefined : Math.min(1, offeredMs / durationMs);
    const of = (figures: StepRecorder) => figures.snapshot(offeredShare);
    const withoutCohorts = (figures: StepRecorder) => ({ ...of(figures), cohorts: undefined });
    for (const one of this.#steps.values()) yield { steps: [of(one)] };
    for (const one of this.#flows) yield { flows: [withoutCohorts(one)] };
    for (const one of this.#played.values()) yield { byClient: [withoutCohorts(one)] };
    for (const one of this.#instances.values()) {
      const answered = structuredClone(this.#answered.get(one));
      yield { instances: [{ ...withoutCohorts(one), answered }] };
    }
  }

  #startBy(nowMs: number): boolean {
    if (!this.#hasStarted && nowMs >= this.interval.startMs) {
      this.#hasStarted = true;
      this.generator.startOfLoad();
      this.#options.onStart?.();
    }
    return this.#hasStarted;
  }

  #newFigures(name: string): StepRecorder {
    return new StepRecorder(name, this.interval, this.#secrets);
  }

  #recordByInstance(call: Timed, dueMs: number, blame: Blame): void {
    const instance = this.#instance(call.instance);
    instance.record(call, dueMs, blame);
    if (call.instance === undefined || !this.#instances.has(call.instance)) return;
    const atMs = call.endMs - this.interval.startMs;
    const answered = this.#answered.get(instance);
    if (answered) answered.lastMs = atMs;
    else this.#answered.set(instance, { firstMs: atMs, lastMs: atMs });
  }

  #instance(given = "(no header)"): StepRecorder {
    const name =
      this.#instances.has(given) || this.#instances.size < MAX_INSTANCES ? given : "(others)";
    const instance = this.#instances.get(name) ?? this.#newFigures(this.#secrets.excerpt(name, 80));
    this.#instances.set(name, instance);
    return instance;
  }
}
