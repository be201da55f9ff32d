/** A longer silence, with less of it spent at work, means that the machine slept or the process was stopped. */
const SUSPENDED_MS = 2000;
const AT_WORK_SHARE = 0.25;

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** Notices from a missing heartbeat that this process was suspended. */
export class Suspensions {
  readonly #onWake: (fromMs: number, toMs: number) => void;
  #aliveMs = Infinity;
  #cpuMs = 0;
  #wokeMs = -Infinity;

  constructor(onWake: (fromMs: number, toMs: number) => void) {
    this.#onWake = onWake;
  }

  heartbeat(nowMs: number): void {
    this.between(nowMs, nowMs);
    this.#alive(nowMs);
  }

  /** A reply can be read on waking before the next heartbeat, so this looks for itself. */
  between(sinceMs: number, nowMs: number): boolean {
    const silentMs = nowMs - this.#aliveMs;
    if (silentMs > SUSPENDED_MS) {
      // A target that keeps us busy with its replies must still answer for those calls.
      if (cpuMs() - this.#cpuMs < AT_WORK_SHARE * silentMs) {
        this.#onWake(this.#aliveMs, nowMs);
        this.#wokeMs = nowMs;
      }
      this.#alive(nowMs);
    }
    return sinceMs < this.#wokeMs;
  }

  #alive(nowMs: number): void {
    this.#aliveMs = nowMs;
    this.#cpuMs = cpuMs();
  }
}
