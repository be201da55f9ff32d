import { roundMs } from "./histogram.ts";
import { toUnits } from "./sizes.ts";
import { addSample, newSketch } from "./sketch.ts";
import { type Blame, sizeOf, type Timed } from "./step-recorder.ts";
import { callsIn, TICK_MS, WINDOWS, type Window } from "./timeline.ts";

/** One second of the run, as it ends. */
export type TickListener = (startMs: number, window: Window) => void;

/** Fills the current second, and adds each to the timeline as it ends. Times count from the run's start. */
export class TickRecorder {
  readonly timeline = WINDOWS.create();
  readonly #onTick: TickListener;
  readonly #keepsSizes: boolean;
  #window = WINDOWS.empty();
  #startMs = 0;

  constructor(onTick: TickListener, keepsSizes = false) {
    this.#keepsSizes = keepsSizes;
    this.#onTick = onTick;
  }

  record(elapsedMs: number, call: Timed, { ownDelayMs, isExcused }: Blame): void {
    const { releasedMs, firstEventMs, endMs, failure } = call;
    this.advance(elapsedMs);
    const window = this.#window;
    if (failure === undefined) window.ok++;
    else window.failed++;
    if (isExcused) window.excused++;
    if (ownDelayMs > window.ownDelayMs) window.ownDelayMs = roundMs(ownDelayMs);
    const bytes = this.#keepsSizes ? sizeOf(call) : undefined;
    if (bytes !== undefined) {
      window.sizes ??= newSketch();
      addSample(window.sizes, toUnits(bytes));
    }
    if (failure !== undefined && failure.kind !== "timeout") return;
    addSample(window.latency, endMs - releasedMs);
    if (firstEventMs !== undefined) addSample(window.firstEvent, firstEventMs - releasedMs);
  }

  /** Closes the second that ended before `elapsedMs`. A stall across its end touches both sides. */
  advance(elapsedMs: number, stallMs = 0): void {
    this.#noteStall(stallMs);
    if (elapsedMs < this.#startMs + TICK_MS) return;
    this.#close();
    this.#startMs = elapsedMs - (elapsedMs % TICK_MS);
    this.#noteStall(stallMs);
  }

  /** Reports the last, partial second. */
  finish(elapsedMs: number): void {
    this.advance(elapsedMs);
    if (callsIn(this.#window) > 0) this.#close();
  }

  #noteStall(stallMs: number): void {
    if (stallMs > this.#window.ownDelayMs) this.#window.ownDelayMs = roundMs(stallMs);
  }

  #close(): void {
    const window = this.#window;
    this.#window = WINDOWS.empty();
    WINDOWS.add(this.timeline, this.#startMs, window);
    this.#onTick(this.#startMs, window);
  }
}
