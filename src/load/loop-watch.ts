import { Histogram } from "../metrics/histogram.ts";

const SAMPLE_MS = 10;

/** Samples how late our own event loop runs, and how much of the time it is busy. */
export class LoopWatch {
  readonly #delay = new Histogram();
  readonly #timer: NodeJS.Timeout;
  #since: ReturnType<typeof usage> | undefined;
  #until: ReturnType<typeof usage> | undefined;

  /** The listeners share this timer. */
  constructor(
    startMs: number,
    { onStart, onSample }: { onStart(): void; onSample(nowMs: number, lateMs: number): void },
  ) {
    const begin = () => {
      onStart();
      this.#since = usage();
    };
    let expectedMs = performance.now() + SAMPLE_MS;
    if (startMs < expectedMs) begin();
    this.#timer = setInterval(() => {
      const nowMs = performance.now();
      if (nowMs >= startMs) {
        if (this.#since === undefined) begin();
        // A stall also swallowed the samples that were due during it.
        let lateMs = nowMs - Math.max(expectedMs, startMs);
        do {
          this.#delay.record(lateMs);
          lateMs -= SAMPLE_MS;
        } while (lateMs > 0);
      }
      onSample(nowMs, nowMs - expectedMs);
      expectedMs = nowMs + SAMPLE_MS;
    }, SAMPLE_MS);
  }

  /** Waiting for the last replies is idle time, which would hide how busy the load kept us. */
  endOfLoad(): void {
    this.#until ??= usage();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  snapshot() {
    const until = this.#until ?? usage();
    const since = this.#since ?? until;
    const activeMs = until.activeMs - since.activeMs;
    // A few milliseconds of work at the start of a short run are not a busy generator.
    const spanMs = Math.max(200, until.atMs - since.atMs);
    return {
      loopDelay: this.#delay.encode(),
      busyShare: activeMs / spanMs,
      cpuMs: until.cpuMs - since.cpuMs,
    };
  }
}

function usage() {
  const { user, system } = process.cpuUsage();
  const { active } = performance.eventLoopUtilization();
  return { atMs: performance.now(), activeMs: active, cpuMs: (user + system) / 1000 };
}
