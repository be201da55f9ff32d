import type { Finding } from "../core/finding.ts";
import { sum } from "../core/numbers.ts";
import { counted, formatMs, formatShare } from "../core/units.ts";
import { LATE_MS } from "./generator-recorder.ts";
import { Histogram } from "./histogram.ts";
import { MAX_OUTAGE_MS } from "./outages.ts";
import type { Snapshot } from "./snapshot.ts";

/** With less idle time than this leaves, calls queue behind each other in our own loop. */
const BUSY_SHARE = 0.9;
/** The load was not offered if stalls took this share of the run, and this long. */
const STALLED = { share: 0.1, leastMs: 1000 };
/** Nor was it if a tenth of the calls were late by this share of the run, or this long. */
const BEHIND = { share: 0.05, mostMs: 1000 };

/** What our own process did to the measurement. */
export class GeneratorHealth {
  readonly lag: Histogram;
  /**
   * What may be ours in every call, beyond the stalls that it met. A loop with no idle time can make
   * it wait a turn to be written and another to be read.
   */
  readonly turnsMs: number;
  readonly #snapshot: Snapshot;
  readonly #isBusy: boolean;
  readonly #notSent: number;

  constructor(snapshot: Snapshot) {
    const { lag, loopDelay, busyShare } = snapshot.generator;
    this.#snapshot = snapshot;
    this.lag = Histogram.of(lag);
    this.#isBusy = busyShare > BUSY_SHARE;
    this.turnsMs = this.#isBusy ? 2 * Histogram.of(loopDelay).percentileMs(99) : 0;
    this.#notSent = sum(snapshot.steps.map((step) => step.failures["not-sent"]?.count ?? 0));
  }

  get isSaturated(): boolean {
    return this.#isBusy || this.#notSent > 0 || this.#stalledLong || this.#wasLate;
  }

  /** Present only when we were the limit. Load that was never offered leaves the verdict open. */
  finding(): Finding | undefined {
    if (!this.isSaturated) return undefined;
    const { durationMs, generator, sleptMs } = this.#snapshot;
    const behindMs = Math.max(LATE_MS, Math.min(BEHIND.mostMs, BEHIND.share * durationMs));
    const symptoms = [
      this.#isBusy && `it was busy ${formatShare(generator.busyShare)} of the time`,
      this.#wasLate && `it started calls up to ${formatMs(this.lag.maxMs)} late`,
      this.#stalledLong && `it stalled for ${formatMs(sleptMs)} in all`,
      this.#notSent > 0 && `it could not send ${counted(this.#notSent, "call")}`,
    ];
    return {
      id: "generator",
      status: this.#stalledLong || this.lag.percentileMs(90) > behindMs ? "not-tested" : "warn",
      summary: `The generator was the limit: ${symptoms.filter(Boolean).join(", and ")}.`,
      evidence: { busyShare: generator.busyShare, notSent: this.#notSent },
      fix:
        this.#notSent > 0
          ? "Lower the rate, or raise --max-in-flight and `ulimit -n`. Calls also pile up when the target stalls."
          : "The target may do better than these figures. Lower the load, or give the generator a core to itself.",
    };
  }

  get #wasLate(): boolean {
    return this.lag.percentileMs(99) > LATE_MS;
  }

  /** A stall as long as an outage that fails could also have hidden one. */
  get #stalledLong(): boolean {
    const { sleptMs, durationMs, generator } = this.#snapshot;
    return (
      sleptMs > Math.max(STALLED.leastMs, STALLED.share * durationMs) ||
      generator.longestStallMs >= MAX_OUTAGE_MS
    );
  }
}
