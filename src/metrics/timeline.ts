import { z } from "zod";
import { amount, count, spanMs } from "../core/saved.ts";
import { addSketch, newSketch, sketchSchema } from "./sketch.ts";

/** As often as a person reads progress. */
export const TICK_MS = 1000;

/** Window `i` starts `i * widthMs` after the run does, so the timelines of any parts line up. */
export interface Timeline<W> {
  widthMs: number;
  windows: W[];
}

interface WindowKind<W> {
  leastWidthMs: number;
  /** Past this many, they double in width. */
  maxWindows: number;
  empty(): W;
  add(into: W, window: W): void;
}

/** Keeps windows of one kind on a run's clock, in bounded memory. */
export class Timelines<W> {
  readonly empty: () => W;
  readonly #kind: WindowKind<W>;

  constructor(kind: WindowKind<W>) {
    this.#kind = kind;
    this.empty = kind.empty;
  }

  schemaOf<Schema extends z.ZodType<W>>(window: Schema) {
    const { leastWidthMs, maxWindows } = this.#kind;
    return z.object({
      widthMs: spanMs.min(leastWidthMs),
      windows: z.array(window).max(maxWindows),
    });
  }

  create(): Timeline<W> {
    return { widthMs: this.#kind.leastWidthMs, windows: [] };
  }

  /** The window that holds an instant, to be added to. */
  at(timeline: Timeline<W>, atMs: number): W {
    while (atMs >= this.#kind.maxWindows * timeline.widthMs) {
      const { windows } = timeline;
      timeline.widthMs *= 2;
      timeline.windows = Array.from({ length: Math.ceil(windows.length / 2) }, (_, index) =>
        this.join(windows.slice(2 * index, 2 * index + 2)),
      );
    }
    const { windows, widthMs } = timeline;
    const index = Math.floor(Math.max(0, atMs) / widthMs);
    while (windows.length <= index) windows.push(this.empty());
    return windows[index] as W;
  }

  add(timeline: Timeline<W>, atMs: number, window: W): void {
    this.#kind.add(this.at(timeline, atMs), window);
  }

  join(windows: (W | undefined)[]): W {
    const all = this.empty();
    for (const window of windows) if (window) this.#kind.add(all, window);
    return all;
  }

  /** Several times quicker than `structuredClone`. */
  copy({ widthMs, windows }: Timeline<W>): Timeline<W> {
    return { widthMs, windows: windows.map((window) => this.join([window])) };
  }

  /** Each part comes with how much later than the first it began, which counts to the nearest window. */
  merge(parts: [Timeline<W>, offsetMs: number][]): Timeline<W> {
    const { leastWidthMs } = this.#kind;
    const widestMs = Math.max(leastWidthMs, ...parts.map(([part]) => part.widthMs));
    const merged: Timeline<W> = { widthMs: widestMs, windows: [] };
    for (const [{ widthMs, windows }, offsetMs] of parts) {
      for (const [index, window] of windows.entries())
        this.add(merged, offsetMs + leastWidthMs / 2 + index * widthMs, window);
    }
    return merged;
  }
}

const calls = {
  ok: count,
  failed: count,
  excused: count.describe("Failures that our own trouble may explain").default(0),
  latency: sketchSchema,
};

const windowSchema = z.object({
  ...calls,
  ownDelayMs: amount.describe("The most that our own process may have added to one of them"),
  firstEvent: sketchSchema,
  sizes: sketchSchema
    .optional()
    .describe("Of results, where a threshold asks; a byte is a microsecond"),
});
/** The calls, of all steps, that ended in one stretch of time. */
export type Window = z.infer<typeof windowSchema>;

const cohortSchema = z.object({
  ...calls,
  delayed: count.describe("Calls of whose latency our own trouble may explain a tenth or more"),
});
/** The calls of one step that began in one stretch of time, however late they ended. */
export type Cohort = z.infer<typeof cohortSchema>;

function addCalls(into: Window | Cohort, { ok, failed, excused, latency }: Window | Cohort): void {
  into.ok += ok;
  into.failed += failed;
  into.excused += excused;
  addSketch(into.latency, latency);
}

export const WINDOWS = new Timelines<Window>({
  leastWidthMs: TICK_MS,
  maxWindows: 512,
  empty: () => ({
    ...{ ok: 0, failed: 0, excused: 0, ownDelayMs: 0 },
    ...{ latency: newSketch(), firstEvent: newSketch() },
  }),
  add(into, window) {
    addCalls(into, window);
    into.ownDelayMs = Math.max(into.ownDelayMs, window.ownDelayMs);
    addSketch(into.firstEvent, window.firstEvent);
    if (window.sizes === undefined) return;
    into.sizes ??= newSketch();
    addSketch(into.sizes, window.sizes);
  },
});

/** Finer than windows, so that a run of a second has a trend, and fewer, as each step has its own. */
export const COHORTS = new Timelines<Cohort>({
  leastWidthMs: TICK_MS / 8,
  maxWindows: 128,
  empty: () => ({ ok: 0, failed: 0, excused: 0, delayed: 0, latency: newSketch() }),
  add(into, cohort) {
    addCalls(into, cohort);
    into.delayed += cohort.delayed;
  },
});

export const timelineSchema = WINDOWS.schemaOf(windowSchema);
export const cohortsSchema = COHORTS.schemaOf(cohortSchema);

export const callsIn = ({ ok, failed }: Window | Cohort): number => ok + failed;
