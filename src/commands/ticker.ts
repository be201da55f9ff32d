import { summariseSketch } from "../metrics/sketch.ts";
import type { WindowTally } from "../metrics/snapshot.ts";
import { parseThresholds } from "../metrics/threshold.ts";
import { TICK_MS, type Window } from "../metrics/timeline.ts";
import { WindowWatch } from "../metrics/window-watch.ts";
import type { Plan } from "../scenario/plan.ts";
import type { Controls } from "./progress.ts";

/** Follows a run second by second: it reports progress, and holds the thresholds on each window. */
export class Ticker {
  readonly #plan: Plan;
  readonly #onProgress: Controls["onProgress"];
  readonly #watches: WindowWatch[];
  readonly #totals = { ok: 0, failed: 0 };
  readonly #stop = new AbortController();

  constructor(plan: Plan, onProgress: Controls["onProgress"]) {
    this.#plan = plan;
    this.#onProgress = onProgress;
    this.#watches = parseThresholds(plan.thresholds).flatMap((one) =>
      one.scope?.kind === "window" ? new WindowWatch(one) : [],
    );
  }

  /** Aborts when a window is missed, if the plan says to stop early. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  readonly onTick = (startMs: number, window: Window, inFlight: number): void => {
    const { durationMs = Infinity, stopEarly } = this.#plan.load;
    for (const watch of this.#watches) watch.add(startMs, window, durationMs);
    if (stopEarly && this.#watches.some(({ tally }) => tally.missed > 0)) this.#stop.abort();
    this.#totals.ok += window.ok;
    this.#totals.failed += window.failed;
    const latencyMs = summariseSketch(window.latency);
    this.#onProgress?.({
      kind: "tick",
      elapsedMs: startMs + TICK_MS,
      ...this.#totals,
      inFlight,
      perSecond: window.ok,
      latencyMs,
    });
  };

  tallies(isOver: boolean): WindowTally[] {
    if (isOver) for (const watch of this.#watches) watch.close(false);
    return this.#watches.map(({ tally }) => ({ ...tally }));
  }
}
