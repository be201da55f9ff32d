import { roundMs } from "./histogram.ts";
import { SketchBuilder } from "./sketch.ts";
import { addWindow, newTimeline, TICK_MS, type Window } from "./timeline.ts";

/** One second of the run, as it ends. */
export type TickListener = (startMs: number, window: Window) => void;

/** Fills the current second, and adds each to the timeline as it ends. Times count from the run's start. */
export class TickRecorder {
  ok = 0;
  failed = 0;
  readonly latency = new SketchBuilder();
  readonly firstEvent = new SketchBuilder();
  readonly timeline = newTimeline();
  readonly #onTick: TickListener;
  #startMs = 0;
  #ownDelayMs = 0;

  constructor(onTick: TickListener) {
    this.#onTick = onTick;
  }

  /** Closes the second that ended before `elapsedMs`. */
  advance(elapsedMs: number): void {
    if (elapsedMs < this.#startMs + TICK_MS) return;
    this.#close();
    this.#startMs = elapsedMs - (elapsedMs % TICK_MS);
  }

  /** A delay across the end of a second touches the calls on both sides of it. */
  wereLate(elapsedMs: number, lateMs: number): void {
    this.#ownDelayMs = Math.max(this.#ownDelayMs, lateMs);
    this.advance(elapsedMs);
    this.#ownDelayMs = Math.max(this.#ownDelayMs, lateMs);
  }

  /** Reports the last, partial second. */
  finish(elapsedMs: number): void {
    this.advance(elapsedMs);
    if (this.ok + this.failed > 0) this.#close();
  }

  #close(): void {
    const window = {
      ok: this.ok,
      failed: this.failed,
      ownDelayMs: roundMs(this.#ownDelayMs),
      latency: this.latency.take(),
      firstEvent: this.firstEvent.take(),
    };
    this.ok = 0;
    this.failed = 0;
    this.#ownDelayMs = 0;
    addWindow(this.timeline, this.#startMs, window);
    this.#onTick(this.#startMs, window);
  }
}
