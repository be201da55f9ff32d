import { newOutage, type Outage } from "./outages.ts";

/** A shorter wait is latency, and no sign of an outage. */
export const LEAST_WAIT_MS = 1000;
/** No tool is this many times slower than its mean in over a tenth of its calls, so five in a row is no luck. */
const STALLED = { multiple: 10, inARow: 5 };
/** Whether the mean can be trusted: so many calls gave it, and so many more stand with or against it. */
const USUAL = { leastCalls: 5, leastInAll: 35 };
/** One reply can be lost by chance. */
const TIMEOUTS_IN_A_ROW = 2;
/** The gaps that are remembered for calls which have yet to end. */
const MAX_PAST_GAPS = 64;

/** `frozen` is a ping that had to wait, and `silent` one that got no answer at all. */
export type Sign = "failure" | "timeout" | "slow" | "frozen" | "silent";

/** What became of the calls that began between two successes. */
export interface Gap {
  /** When the last call that succeeded before it began. */
  afterMs: number;
  fromMs: number;
  /** Infinity until the next success. */
  toMs: number;
  /** The successes before it, and their mean latency. */
  ok: number;
  usualMs: number;
  /** From the first sign of trouble to the last. */
  startMs: number;
  endMs: number;
  signs: Record<Sign, number>;
  /** How much of it has been counted as a client's lost time. */
  lostMs: number;
}

/**
 * Whether one client, one step or the whole run is being served. It is not from one success to the
 * next if, of the calls that began in between, several failed or stalled, or a ping had to wait.
 */
export class Service {
  /** The longest stretch of stalled calls, even if too few came before it to call it an outage. */
  stalledMs = 0;
  readonly #failuresInARow: number;
  readonly #onRecovered: (outage: Outage) => void;
  #afterMs = -Infinity;
  #servedMs = -Infinity;
  #ok = 0;
  #sumMs = 0;
  #pending = 0;
  #open: Gap | undefined;
  /** A call sent into a black hole fails only at its timeout, long after others have succeeded. */
  #past: Gap[] | undefined;

  /** `onRecovered` may hear of one outage again, as more is learnt of it. */
  constructor(failuresInARow: number, onRecovered: (outage: Outage) => void) {
    this.#failuresInARow = failuresInARow;
    this.#onRecovered = onRecovered;
  }

  /** The mean latency of its successes. NaN before the first. */
  get usualMs(): number {
    return this.#sumMs / this.#ok;
  }

  /** When it last was. -Infinity before the first success. */
  get servedMs(): number {
    return this.#servedMs;
  }

  /** Whether a call that began later than this has succeeded. */
  hasServedSince(releasedMs: number): boolean {
    return this.#afterMs >= releasedMs;
  }

  /** Whether something has failed since the last success, without yet making an outage. */
  get isInDoubt(): boolean {
    return this.#open !== undefined && !this.isOutage(this.#open);
  }

  began(): void {
    this.#pending++;
  }

  /** To be called last, whatever became of the call. */
  ended(): void {
    if (--this.#pending === 0) this.#past = undefined;
  }

  served(releasedMs: number, atMs: number): void {
    const open = this.#open;
    // A call that began before an outage does not show that it is over.
    const endsGap = open
      ? releasedMs >= open.startMs || isStall(open) || !this.isOutage(open)
      : this.#pending > 1 && atMs - this.#servedMs >= LEAST_WAIT_MS;
    if (endsGap) this.#close(atMs);
    if (releasedMs > this.#afterMs) this.#afterMs = releasedMs;
    this.#servedMs = atMs;
    this.#ok++;
    this.#sumMs += atMs - releasedMs;
  }

  /** Notes trouble from `sinceMs` to `atMs` for a call, and returns the gap that it began in, if any. */
  note(sign: Sign, releasedMs: number, atMs: number, sinceMs = releasedMs): Gap | undefined {
    const gap =
      this.#past?.find(({ afterMs, toMs }) => releasedMs > afterMs && releasedMs < toMs) ??
      (releasedMs > this.#afterMs ? (this.#open ?? this.#newGap()) : undefined);
    if (gap === undefined) return undefined;
    const [startMs, endMs] = [Math.max(sinceMs, gap.fromMs), Math.min(atMs, gap.toMs)];
    const isLong = endMs - startMs >= Math.max(LEAST_WAIT_MS, STALLED.multiple * gap.usualMs);
    // Some servers never answer a ping, so silence only bears out a timeout.
    if (sign === "slow" ? !isLong : sign === "silent" && gap.signs.timeout === 0) return undefined;
    gap.signs[sign]++;
    gap.startMs = Math.min(gap.startMs, startMs);
    gap.endMs = Math.max(gap.endMs, endMs);
    if (gap.signs.slow >= STALLED.inARow)
      this.stalledMs = Math.max(this.stalledMs, gap.endMs - gap.startMs);
    if (gap.toMs === Infinity) this.#open = gap;
    else if (this.isOutage(gap)) this.#onRecovered(outageIn(gap));
    return gap;
  }

  isOutage({ signs, ok }: Gap): boolean {
    const isUsualKnown = ok >= USUAL.leastCalls && ok + signs.slow >= USUAL.leastInAll;
    return (
      signs.failure + signs.timeout >= this.#failuresInARow ||
      signs.timeout + signs.silent >= TIMEOUTS_IN_A_ROW ||
      (signs.slow >= STALLED.inARow && isUsualKnown) ||
      signs.frozen > 0
    );
  }

  /** The outage that no success has ended. */
  get ongoing(): Outage | undefined {
    return this.#open && this.isOutage(this.#open) ? outageIn(this.#open) : undefined;
  }

  #newGap(): Gap {
    return {
      ...{ afterMs: this.#afterMs, fromMs: this.#servedMs, toMs: Infinity },
      ...{ ok: this.#ok, usualMs: this.usualMs, startMs: Infinity, endMs: -Infinity, lostMs: 0 },
      signs: { failure: 0, timeout: 0, slow: 0, frozen: 0, silent: 0 },
    };
  }

  #close(atMs: number): void {
    const gap = this.#open ?? this.#newGap();
    this.#open = undefined;
    gap.toMs = atMs;
    if (this.isOutage(gap)) this.#onRecovered(outageIn(gap));
    if (this.#pending > 1 && atMs - gap.fromMs >= LEAST_WAIT_MS)
      this.#past = [...(this.#past ?? []), gap].slice(-MAX_PAST_GAPS);
  }
}

export const isStall = ({ signs }: Gap): boolean => signs.failure + signs.timeout === 0;

const outageIn = (gap: Gap): Outage => ({
  ...newOutage(gap.startMs, gap.endMs),
  isStall: isStall(gap),
  // A stall is known only by the answer that ends it.
  recoveredMs: isStall(gap) ? gap.endMs : gap.toMs === Infinity ? null : gap.toMs,
  unservedMs: gap.endMs - gap.startMs,
});
