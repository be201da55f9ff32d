import { lossesIn, newOutage, type Outage, QUIET_MS } from "./outages.ts";

/** Fewer failed calls are no event. */
const LEAST_CALLS = 5;
/** Failures further apart than this many calls are a background of errors. */
const MAX_CALLS_APART = 20;

export type Loss = "callsLost" | "handshakesLost" | "sessionsLost";

/** Counts what is lost close together, whether or not other calls succeed meanwhile. */
export class Bursts {
  readonly #onBurst: (outage: Outage) => void;
  #burst: Outage | undefined;
  #lastOrdinal = 0;

  constructor(onBurst: (outage: Outage) => void) {
    this.#onBurst = onBurst;
  }

  served(atMs: number): void {
    if (this.#burst !== undefined) this.#burst.recoveredMs ??= atMs;
  }

  /** `ordinal` is the call's place in the order of release. `isOver` says that its client and step have been served since. */
  lost(loss: Loss, ordinal: number, releasedMs: number, atMs: number, isOver: boolean): void {
    const endMs = isOver ? releasedMs : atMs;
    const isApart =
      Math.abs(ordinal - this.#lastOrdinal) > MAX_CALLS_APART ||
      releasedMs - (this.#burst?.endMs ?? 0) > QUIET_MS;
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
  }

  /** The burst that may still grow. A lone error is none, but a lost session or handshake always is. */
  get latest(): Outage | undefined {
    const burst = this.#burst;
    const isEvent = burst && (burst.callsLost >= LEAST_CALLS || burst.callsLost < lossesIn(burst));
    return isEvent ? burst : undefined;
  }
}
