import { z } from "zod";
import { mergeSketches, sketchSchema } from "./sketch.ts";

export const TICK_MS = 1000;
const MAX_WINDOWS = 512;

const windowSchema = z.object({
  ok: z.number(),
  failed: z.number(),
  ownDelayMs: z.number().describe("The longest that our own event loop was late"),
  latency: sketchSchema,
  firstEvent: sketchSchema,
});

/** The calls that ended in one stretch of time. */
export type Window = z.infer<typeof windowSchema>;

export const timelineSchema = z.object({
  widthMs: z.number().min(TICK_MS),
  windows: z.array(windowSchema).max(MAX_WINDOWS),
});

/** Window `i` starts `i * widthMs` after the run does, so the timelines of any parts line up. */
export type Timeline = z.infer<typeof timelineSchema>;

const NO_SAMPLES = { first: 0, counts: [], maxMs: 0, sumMs: 0 };
const EMPTY: Window = {
  ok: 0,
  failed: 0,
  ownDelayMs: 0,
  latency: NO_SAMPLES,
  firstEvent: NO_SAMPLES,
};

export const newTimeline = (): Timeline => ({ widthMs: TICK_MS, windows: [] });

export const mergeWindows = (a: Window = EMPTY, b: Window = EMPTY): Window => ({
  ok: a.ok + b.ok,
  failed: a.failed + b.failed,
  ownDelayMs: Math.max(a.ownDelayMs, b.ownDelayMs),
  latency: mergeSketches(a.latency, b.latency),
  firstEvent: mergeSketches(a.firstEvent, b.firstEvent),
});

/** Adds a window that starts at `startMs`, widening all of them when there would be too many. */
export function addWindow(timeline: Timeline, startMs: number, window: Window): void {
  while (startMs >= MAX_WINDOWS * timeline.widthMs) widen(timeline);
  const { windows, widthMs } = timeline;
  const index = Math.floor(startMs / widthMs);
  while (windows.length < index) windows.push(EMPTY);
  windows[index] = mergeWindows(windows[index], window);
}

function widen(timeline: Timeline): void {
  const { windows } = timeline;
  timeline.widthMs *= 2;
  timeline.windows = Array.from({ length: Math.ceil(windows.length / 2) }, (_, index) =>
    mergeWindows(windows[2 * index], windows[2 * index + 1]),
  );
}

/** `offsetsMs` says how much later than the first each part began. It counts to the nearest second. */
export function mergeTimelines(parts: Timeline[], offsetsMs: number[] = []): Timeline {
  const merged: Timeline = { widthMs: Math.max(...parts.map((part) => part.widthMs)), windows: [] };
  for (const [nth, { widthMs, windows }] of parts.entries()) {
    const offsetMs = (offsetsMs[nth] ?? 0) + TICK_MS / 2;
    for (const [index, window] of windows.entries())
      addWindow(merged, offsetMs + index * widthMs, window);
  }
  return merged;
}
