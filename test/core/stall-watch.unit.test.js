import { afterEach, expect, test, vi } from "vitest";
import { StallWatch } from "../../src/core/stall-watch.ts";

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

/** A watch after beats that came this far apart, and the time by then. */
function watched(...gapsMs) {
  let nowMs = 0;
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  vi.spyOn(performance, "now").mockImplementation(() => nowMs);
  const watch = new StallWatch();
  for (const gapMs of gapsMs) {
    nowMs += gapMs;
    vi.advanceTimersToNextTimer();
  }
  watch.stop();
  return watch;
}

test("timers that are a little late are no stall", () => {
  expect(watched(10, 12, 14, 11).stalledMs(0, 50)).toBe(0);
});

test("stalls count for the part of them that falls in a stretch, even before the beat that ends one", () => {
  const watch = watched(10, 100, 10, 10, 200, 10);
  const stalledSince = (fromMs, nowMs = 345) => watch.stalledMs(fromMs, nowMs);
  expect([0, 60, 115, 230, 335].map((fromMs) => stalledSince(fromMs))).toEqual([
    300, 250, 200, 100, 0,
  ]);
  expect(stalledSince(0, 840)).toBe(800);
});

test("only stalls with no free time since can have kept a reply waiting", () => {
  expect(watched(10, 100, 10, 10, 200, 50).busySinceMs(381)).toBe(130);
  expect(watched(10, 100, 10, 10).busySinceMs(131)).toBe(131);
  expect(watched(10, 100, 10, 10).busySinceMs(400)).toBe(130);
});
