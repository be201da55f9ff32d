import type { Failure } from "../core/failure.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { Histogram } from "./histogram.ts";
import {
  byFigure,
  type CallFigure,
  type Failures,
  MAX_EXAMPLES,
  type StepSnapshot,
} from "./snapshot.ts";

/** A settled call's instants, on the clock of `performance.now`. */
export interface Timed {
  id?: number | undefined;
  releasedMs: number;
  sentMs?: number | undefined;
  headersMs?: number | undefined;
  firstEventMs?: number | undefined;
  lastEventMs?: number | undefined;
  endMs: number;
  instance?: string | undefined;
  failure: Failure | undefined;
}

/** Counts a failure, and keeps it as an example if it is among the first of its kind. */
export function tally(failures: Failures, failure: Failure, secrets: Secrets, requestId?: number) {
  const entry = failures[failure.kind] ?? { count: 0, examples: [] };
  failures[failure.kind] = entry;
  entry.count++;
  if (entry.examples.length >= MAX_EXAMPLES) return;
  const { status, traceId } = failure;
  entry.examples.push({
    at: new Date().toISOString(),
    message: secrets.describe(failure),
    ...(status !== undefined && { status }),
    ...(requestId !== undefined && { requestId }),
    ...(traceId !== undefined && { traceId: secrets.excerpt(traceId) }),
  });
}

/** The figures of one step. */
export class StepRecorder {
  okInside = 0;
  cancelled = 0;
  readonly figures = byFigure(() => new Histogram());
  readonly #name: string;
  readonly #secrets: Secrets;
  readonly #failures: Failures = {};
  /** How long failed calls took, so that a threshold can hold the slow ones against the target. */
  #failedFigures: Record<CallFigure, Histogram> | undefined;
  #ok = 0;

  constructor(name: string, secrets: Secrets) {
    this.#name = name;
    this.#secrets = secrets;
  }

  /** A call that we `slept` through has no times worth keeping, and its failure may be our doing. */
  record(call: Timed, slept: boolean): void {
    if (slept) {
      if (call.failure === undefined) this.#ok++;
      else this.cancelled++;
      return;
    }
    const { releasedMs, sentMs, headersMs, firstEventMs, endMs, failure } = call;
    if (failure === undefined) this.#ok++;
    else tally(this.#failures, failure, this.#secrets, call.id);

    if (failure === undefined || failure.kind === "timeout") {
      const { figures } = this;
      figures.latencyMs.record(endMs - releasedMs);
      if (sentMs !== undefined) figures.serviceMs.record(endMs - sentMs);
      if (headersMs !== undefined) figures.headersMs.record(headersMs - releasedMs);
      if (firstEventMs !== undefined) figures.firstEventMs.record(firstEventMs - releasedMs);
    }
    if (failure !== undefined && failure.kind !== "not-sent") this.#recordFailed(call);
  }

  snapshot(): StepSnapshot {
    return {
      name: this.#name,
      ok: this.#ok,
      cancelled: this.cancelled,
      okInside: this.okInside,
      failures: structuredClone(this.#failures),
      figures: byFigure((figure) => this.figures[figure].encode()),
      failedFigures: byFigure((figure) => this.#failedFigures?.[figure].encode() ?? null),
    };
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
