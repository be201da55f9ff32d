import type { Finding } from "../core/finding.ts";
import { sum } from "../core/numbers.ts";
import { counted, formatMs, formatShare } from "../core/units.ts";
import { Histogram } from "./histogram.ts";
import type { Snapshot } from "./snapshot.ts";

const BUSY_SHARE = 0.9;
const LATE_MS = 100;
/** Timers are this late on an idle machine. */
export const TIMER_SLACK_MS = 2;

/** What our own process did to the measurement. */
export class GeneratorHealth {
  readonly lag: Histogram;
  readonly loopDelay: Histogram;
  readonly isBusy: boolean;
  readonly #snapshot: Snapshot;
  readonly #notSent: number;

  constructor(snapshot: Snapshot) {
    this.#snapshot = snapshot;
    this.lag = Histogram.of(snapshot.generator.lag);
    this.loopDelay = Histogram.of(snapshot.generator.loopDelay);
    this.isBusy = snapshot.generator.busyShare > BUSY_SHARE;
    this.#notSent = sum(snapshot.steps.map((step) => step.failures["not-sent"]?.count ?? 0));
  }

  get isSaturated(): boolean {
    return this.isBusy || this.#notSent > 0 || this.#sleptLong || this.#lagMs(99) > LATE_MS;
  }

  /**
   * Whether more than `allowedShare` of the calls reached `limitMs` even after giving the target
   * the benefit of our own delays. A call can wait on our loop twice: to be written and to be read.
   */
  blamesTarget(durations: Histogram, limitMs: number, allowedShare: number): boolean {
    const { loopDelay } = this;
    if (loopDelay.count === 0) return true;
    const shareFrom = (ms: number) => durations.countFrom(ms) / durations.count;
    // A loop with no idle time makes every call queue behind the others.
    if (this.isBusy) return shareFrom(limitMs + 2 * loopDelay.percentileMs(99)) > allowedShare;
    const delaysMs = [0, ...[90, 99, 99.9, 100].map((percent) => loopDelay.percentileMs(percent))];
    return delaysMs.some((delayMs) => {
      const shareOfTimeLater = loopDelay.countFrom(delayMs + TIMER_SLACK_MS) / loopDelay.count;
      return shareFrom(limitMs + 2 * delayMs) - shareOfTimeLater > allowedShare;
    });
  }

  blamesTargetForMean(excessMs: number): boolean {
    const { sumMs, count } = this.loopDelay;
    const delayMs = count === 0 ? 0 : sumMs / count - (this.isBusy ? 0 : TIMER_SLACK_MS);
    return excessMs > 2 * delayMs;
  }

  /** Present only when we were the limit. Load that was never offered leaves the verdict open. */
  finding(): Finding | undefined {
    if (!this.isSaturated) return undefined;
    const { durationMs, generator } = this.#snapshot;
    const fellBehind =
      this.#sleptLong || this.#lagMs(90) > Math.max(LATE_MS, Math.min(1000, durationMs / 20));
    const symptoms = [
      this.isBusy && `it was busy ${formatShare(generator.busyShare)} of the time`,
      this.#lagMs(99) > LATE_MS && `it released calls up to ${formatMs(this.lag.maxMs)} late`,
      this.#sleptLong && "it was suspended for most of the run",
      this.#notSent > 0 && `it could not send ${counted(this.#notSent, "call")}`,
    ];
    return {
      id: "generator",
      status: fellBehind ? "not-tested" : "warn",
      summary: `The generator was the limit: ${symptoms.filter(Boolean).join(", and ")}.`,
      evidence: { busyShare: generator.busyShare, notSent: this.#notSent },
      fix:
        this.#notSent > 0
          ? "Lower the rate, or raise --max-in-flight and `ulimit -n`. Calls also pile up when the target stalls."
          : "The target may do better than these figures. Lower the load, or give the generator a core to itself.",
    };
  }

  get #sleptLong(): boolean {
    return this.#snapshot.sleptMs > this.#snapshot.durationMs / 2;
  }

  #lagMs(percent: number): number {
    return this.lag.count === 0 ? 0 : this.lag.percentileMs(percent);
  }
}
