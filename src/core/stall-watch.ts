/** A stall shorter than this can pass between two beats. */
const BEAT_MS = 10;
/** Timers are nearly this late on an idle machine. */
const SLACK_MS = 5;
/** Each lasts over a beat, so these cover some minutes of a generator that does nothing but stall. */
const MAX_STALLS = 16_384;

interface Stall {
  fromMs: number;
  toMs: number;
  /** The length of this one and all before it. */
  totalMs: number;
}

/**
 * Notices when our own event loop did not turn, whether it was busy, starved or stopped. A beat that
 * comes late writes off all the time since the last, as nothing says when in it the trouble began.
 */
export class StallWatch {
  readonly #timer: NodeJS.Timeout;
  readonly #longestBeatMs: number;
  #stalls: Stall[] = [];
  #beatMs = performance.now();
  /** When the latest stalls began that had no free time between them. */
  #unbrokenSinceMs = 0;

  /** `onBeat` hears how late each beat was, and how long a stall it ended. */
  constructor(
    onBeat?: (nowMs: number, lateMs: number, stallMs: number) => void,
    slackMs = SLACK_MS,
  ) {
    this.#longestBeatMs = BEAT_MS + slackMs;
    this.#timer = setInterval(() => {
      const [fromMs, toMs] = [this.#beatMs, performance.now()];
      const stallMs = this.ongoingMs(toMs);
      if (stallMs > 0) {
        this.#unbrokenSinceMs = this.busySinceMs(toMs);
        const totalMs = (this.#stalls.at(-1)?.totalMs ?? 0) + stallMs;
        if (this.#stalls.push({ fromMs, toMs, totalMs }) > MAX_STALLS)
          this.#stalls = this.#stalls.slice(MAX_STALLS / 2);
      }
      this.#beatMs = toMs;
      onBeat?.(toMs, Math.max(0, toMs - fromMs - BEAT_MS), stallMs);
    }, BEAT_MS);
  }

  /** How long we have been stalled since `fromMs`. A reply can be read before the beat that ends a stall. */
  stalledMs(fromMs: number, nowMs: number): number {
    const ongoingMs = Math.min(this.ongoingMs(nowMs), nowMs - fromMs);
    const stalls = this.#stalls;
    const last = stalls[stalls.length - 1];
    if (last === undefined || last.toMs <= fromMs) return ongoingMs;
    let [low, high] = [0, stalls.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((stalls[middle] as Stall).toMs > fromMs) high = middle;
      else low = middle + 1;
    }
    const first = stalls[low] as Stall;
    return ongoingMs + last.totalMs - first.totalMs + first.toMs - Math.max(fromMs, first.fromMs);
  }

  /** Since when we have had no free time, in which whatever had arrived would have been read. */
  busySinceMs(nowMs: number): number {
    const freeUntilMs = nowMs - this.ongoingMs(nowMs);
    const lastMs = this.#stalls[this.#stalls.length - 1]?.toMs ?? -Infinity;
    return freeUntilMs - lastMs > this.#longestBeatMs ? freeUntilMs : this.#unbrokenSinceMs;
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  /** The length of the stall that no beat has yet ended, or 0. */
  ongoingMs(nowMs: number): number {
    const silentMs = nowMs - this.#beatMs;
    return silentMs > this.#longestBeatMs ? silentMs : 0;
  }
}
