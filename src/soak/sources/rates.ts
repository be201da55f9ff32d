/** More than a server has processes or threads at once. */
const MAX_COUNTERS = 10_000;
/** CPU time is counted in hundredths of a second, which is too coarse for a shorter span. */
const LEAST_SPAN_MS = 200;

/** Turns counters of seconds spent into shares of the time. */
export class Rates {
  readonly #last = new Map<string, { seconds: number; atMs: number }>();

  /** Since this counter was last read. Undefined the first time, and if it began anew. */
  of(counter: string, seconds: number | undefined): number | undefined {
    if (seconds === undefined) return undefined;
    const [last, atMs] = [this.#last.get(counter), performance.now()];
    if (last && atMs - last.atMs < LEAST_SPAN_MS) return undefined;
    if (this.#last.size === MAX_COUNTERS) this.#last.clear();
    this.#last.set(counter, { seconds, atMs });
    if (last === undefined || seconds < last.seconds) return undefined;
    return Math.round((1e6 * (seconds - last.seconds)) / (atMs - last.atMs)) / 1000;
  }
}
