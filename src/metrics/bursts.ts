import { newBreaks } from "./breaks.ts";
import { lossesIn, newOutage, type Outage, QUIET_MS } from "./outages.ts";
import type { Timed } from "./step-recorder.ts";

/** Fewer failed calls are no event. */
const LEAST_CALLS = 5;
/** Failures further apart than this many calls are a background of errors. */
const MAX_CALLS_APART = 20;
/** Calls that were all in flight, and were cut within a moment, are an event even where they are fewer. */
export const LEAST_CUT_AT_ONCE = 3;
const MOMENT_MS = 250;
/** A proxy's word that the server behind it went away. */
const BAD_GATEWAY = 502;

export type Loss = "callsLost" | "handshakesLost" | "sessionsLost";

/** Counts what is lost close together, whether or not other calls succeed meanwhile. */
export class Bursts {
  readonly #onBurst: (outage: Outage) => void;
  #burst: Outage | undefined;
  #lastOrdinal = 0;
  /** The latest moment at which calls were cut, and how many. */
  #cut = { atMs: -Infinity, calls: 0 };

  constructor(onBurst: (outage: Outage) => void) {
    this.#onBurst = onBurst;
  }

  served(atMs: number): void {
    if (this.#burst !== undefined) this.#burst.recoveredMs ??= atMs;
  }

  /** `ordinal` is the call's place in the order of release. `isOver` says that its client and step have been served since. */
  lost(loss: Loss, ordinal: number, timed: Timed, isOver: boolean): void {
    const { releasedMs, endMs: atMs } = timed;
    const broke = loss === "callsLost" ? this.#howItBroke(timed) : undefined;
    const isCut = broke === "callsCut";
    const isAtOnce = isCut && releasedMs <= this.#cut.atMs && atMs - this.#cut.atMs < MOMENT_MS;
    if (isCut)
      this.#cut = isAtOnce ? { ...this.#cut, calls: this.#cut.calls + 1 } : { atMs, calls: 1 };
    const endMs = isOver && !isCut ? releasedMs : atMs;
    const isApart =
      !isAtOnce &&
      (Math.abs(ordinal - this.#lastOrdinal) > MAX_CALLS_APART ||
        releasedMs - (this.#burst?.endMs ?? 0) > QUIET_MS);
    // Nothing has succeeded since a burst that has yet to recover, however far apart its losses are.
    if (isApart && this.#burst?.recoveredMs !== null) {
      const { latest } = this;
      if (latest) this.#onBurst(latest);
      this.#burst = undefined;
    }
    this.#burst ??= { ...newOutage(releasedMs, endMs), recoveredMs: endMs };
    const burst = this.#burst;
    burst[loss]++;
    burst.startMs = Math.min(burst.startMs, releasedMs);
    burst.endMs = Math.max(burst.endMs, endMs);
    burst.recoveredMs =
      isOver && burst.recoveredMs !== null ? Math.max(burst.recoveredMs, endMs) : null;
    this.#lastOrdinal = ordinal;
    if (broke === undefined) return;
    burst.breaks ??= newBreaks(atMs);
    burst.breaks[broke]++;
    if (isCut) burst.breaks.mostCutAtOnce = Math.max(burst.breaks.mostCutAtOnce, this.#cut.calls);
  }

  /** Undefined if the server itself answered. A 502 says either, so it is a cut if the call was out before the first break. */
  #howItBroke({ failure, releasedMs, sentMs }: Timed): "callsCut" | "callsUnreached" | undefined {
    if (failure?.kind === "connect") return "callsUnreached";
    if (failure?.kind === "stream-cut" || failure?.kind === "process-exit")
      return sentMs === undefined ? "callsUnreached" : "callsCut";
    if (failure?.status !== BAD_GATEWAY) return undefined;
    const { breaks, endMs = -Infinity } = this.#burst ?? {};
    const isAfter = breaks && releasedMs > breaks.firstMs && releasedMs - endMs < MOMENT_MS;
    return isAfter ? "callsUnreached" : "callsCut";
  }

  /** The burst that may still grow. A lone error is none, but a lost session or handshake always is. */
  get latest(): Outage | undefined {
    const burst = this.#burst;
    const isEvent =
      burst &&
      (burst.callsLost >= LEAST_CALLS ||
        burst.callsLost < lossesIn(burst) ||
        (burst.breaks?.mostCutAtOnce ?? 0) >= LEAST_CUT_AT_ONCE);
    return isEvent ? burst : undefined;
  }
}
