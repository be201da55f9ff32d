import type { Secrets } from "../secrets/secrets.ts";
import { type Findable, SlowestCalls } from "./call-details.ts";
import { FailureTally } from "./failures.ts";
import { Histogram } from "./histogram.ts";
import { queueGrowthShare } from "./queue.ts";
import { toUnits } from "./sizes.ts";
import { addSample } from "./sketch.ts";
import { byFigure, type CallFigure, type StepSnapshot } from "./snapshot.ts";
import { COHORTS } from "./timeline.ts";

/** A settled call's instants, on the clock of `performance.now`. */
export interface Timed extends Findable {
  /** How often it went back to the server with more input. */
  rounds?: number;
  body?: string;
  /** Of its own HTTP response, whole or not. */
  receivedBytes?: number;
  resultBytes?: number | undefined;
  task?: { acceptedMs: number; pollsMs: number[] } | undefined;
}

/** Small errors must not flatter the size of results, and one that was too large must count. */
export const sizeOf = ({ resultBytes, failure }: Timed): number | undefined =>
  failure === undefined || failure.kind === "too-large" ? resultBytes : undefined;

/** How much of a call's fate may be the doing of our own process. */
export interface Blame {
  /** The most that we added to any of its instants. */
  ownDelayMs: number;
  /** Whether we may have added a tenth or more to its latency, which only stalls at its two ends do. */
  isDelayed: boolean;
  /** It failed, and we may be why. */
  isExcused: boolean;
}

/** The measured interval, on the same clock. */
export class Interval {
  startMs = Infinity;
  endMs = Infinity;

  /** How much of a stretch lies inside it. */
  overlapMs(fromMs: number, toMs: number): number {
    return Math.max(0, Math.min(toMs, this.endMs) - Math.max(fromMs, this.startMs));
  }
}

/** The figures of one step, flow or backend. */
export class StepRecorder {
  cancelled = 0;
  readonly figures = byFigure(() => new Histogram());
  /** Only a step keeps them. */
  readonly slowest: SlowestCalls | undefined;
  readonly #name: string;
  readonly #interval: Interval;
  readonly #failures: FailureTally;
  readonly #cohorts = COHORTS.create();
  /** How long failed calls took, so that a threshold can hold the slow ones against the target. */
  #failedFigures: Record<CallFigure, Histogram> | undefined;
  #ownDelays: Histogram | undefined;
  #sizes: Histogram | undefined;
  #held: Histogram | undefined;
  #tasks: { accepted: Histogram; polls: Histogram } | undefined;
  #ok = 0;
  #okInside = 0;
  /** Of each success that outlasted the interval, the share of its time that lay inside. */
  #okInPart = 0;

  constructor(name: string, interval: Interval, secrets: Secrets, isStep = false) {
    this.#name = name;
    this.#interval = interval;
    this.#failures = new FailureTally(secrets, isStep ? name : undefined);
    this.slowest = isStep ? new SlowestCalls(name, secrets) : undefined;
  }

  /** A warm-up call counts for nothing, except as throughput if it ends inside the interval. */
  record(call: Timed, dueMs: number, { ownDelayMs, isDelayed, isExcused }: Blame): void {
    const { releasedMs, sentMs, headersMs, firstEventMs, endMs, failure } = call;
    const interval = this.#interval;
    const latencyMs = endMs - releasedMs;
    if (failure === undefined && endMs >= interval.startMs) {
      if (endMs <= interval.endMs) this.#okInside++;
      else if (releasedMs < interval.endMs)
        this.#okInPart += interval.overlapMs(releasedMs, endMs) / latencyMs;
      if (releasedMs < interval.startMs && endMs <= interval.endMs)
        this.#okInPart -= (interval.startMs - releasedMs) / latencyMs;
    }
    if (dueMs < interval.startMs) return;

    const cohort = COHORTS.at(this.#cohorts, dueMs - interval.startMs);
    if (failure === undefined) {
      this.#ok++;
      cohort.ok++;
    } else {
      this.#failures.add(call, isExcused);
      cohort.failed++;
      if (isExcused) cohort.excused++;
      if (failure.kind !== "not-sent") this.#recordFailed(call);
    }
    if (ownDelayMs > 0) {
      this.#ownDelays ??= new Histogram();
      this.#ownDelays.record(ownDelayMs);
    }
    if (call.task !== undefined) {
      this.#tasks ??= { accepted: new Histogram(), polls: new Histogram() };
      this.#tasks.accepted.record(call.task.acceptedMs - releasedMs);
      for (const ms of call.task.pollsMs) this.#tasks.polls.record(ms);
    }
    const bytes = sizeOf(call);
    if (bytes !== undefined) {
      this.#sizes ??= new Histogram();
      this.#sizes.record(toUnits(bytes));
    }
    if (failure !== undefined && failure.kind !== "timeout") return;

    addSample(cohort.latency, latencyMs);
    this.slowest?.offer(call, latencyMs, ownDelayMs);
    if (isDelayed) cohort.delayed++;
    if (call.heldMs !== undefined) {
      this.#held ??= new Histogram();
      this.#held.record(call.heldMs);
    }
    const { figures } = this;
    figures.latencyMs.record(latencyMs);
    if (sentMs !== undefined) figures.serviceMs.record(endMs - sentMs);
    if (headersMs !== undefined) figures.headersMs.record(headersMs - releasedMs);
    if (firstEventMs !== undefined) figures.firstEventMs.record(firstEventMs - releasedMs);
  }

  /** In an open loop, `offeredShare` is the share of the interval over which calls fell due. */
  snapshot(offeredShare: number | undefined): StepSnapshot {
    return {
      name: this.#name,
      ok: this.#ok,
      cancelled: this.cancelled,
      okInside: this.#okInside,
      okOnTime: this.#okOnTime(offeredShare),
      failures: this.#failures.snapshot(),
      slowest: this.slowest?.describe(),
      figures: byFigure((figure) => this.figures[figure].encode()),
      failedFigures: byFigure((figure) => this.#failedFigures?.[figure].encode() ?? null),
      ownDelays: this.#ownDelays?.encode() ?? null,
      sizes: this.#sizes?.encode(),
      held: this.#held?.encode(),
      tasksAccepted: this.#tasks?.accepted.encode(),
      taskPolls: this.#tasks?.polls.encode(),
      cohorts: COHORTS.copy(this.#cohorts),
    };
  }

  /**
   * What a slow tool has earned beyond the successes inside the interval. A client in a closed loop
   * earns the part of its last call that it had waited. At a rate, all count if the queue did not
   * grow, and otherwise they are spread over the longer time that the target needed.
   */
  #okOnTime(offeredShare: number | undefined): number {
    if (offeredShare === undefined) return this.#okInPart;
    const neededShare = offeredShare * (1 + queueGrowthShare(this.#cohorts));
    return Math.max(0, this.#ok / neededShare - this.#okInside) || 0;
  }

  /** An instant that the call never reached took at least until its end. */
  #recordFailed(call: Timed): void {
    const { releasedMs, sentMs, headersMs, firstEventMs, lastEventMs, endMs, failure } = call;
    this.#failedFigures ??= byFigure(() => new Histogram());
    const failed = this.#failedFigures;
    if (lastEventMs !== undefined) failed.eventGapMs.record(endMs - lastEventMs);
    const isLeftOut = failure?.kind !== "timeout";
    if (isLeftOut) failed.latencyMs.record(endMs - releasedMs);
    if (isLeftOut && sentMs !== undefined) failed.serviceMs.record(endMs - sentMs);
    if (isLeftOut || headersMs === undefined)
      failed.headersMs.record((headersMs ?? endMs) - releasedMs);
    if (isLeftOut || firstEventMs === undefined) {
      failed.firstEventMs.record((firstEventMs ?? endMs) - releasedMs);
    }
  }
}
