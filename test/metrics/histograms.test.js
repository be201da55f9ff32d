import fc from "fast-check";
import { expect, test } from "vitest";
import { Histogram } from "../../src/metrics/histogram.ts";
import { commonStretches, Outages } from "../../src/metrics/outages.ts";
import { SketchBuilder, summariseSketch } from "../../src/metrics/sketch.ts";
import { addWindow, mergeTimelines, newTimeline } from "../../src/metrics/timeline.ts";

const samples = fc.array(
  fc.double({ min: 0, max: 7.9, noNaN: true }).map((power) => 10 ** power),
  { minLength: 1 },
);
const exact = (values, percent) =>
  values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1];

function filled(into, values) {
  for (const value of values) into.record(value);
  return into;
}

test("percentiles are right to three digits, merged or not", () => {
  fc.assert(
    fc.property(samples, samples, (some, more) => {
      const all = [...some, ...more];
      const merged = Histogram.of(
        filled(new Histogram(), some).encode(),
        filled(new Histogram(), more).encode(),
      );
      for (const percent of [50, 90, 99, 100]) {
        expect(merged.percentileMs(percent)).toBe(
          filled(new Histogram(), all).percentileMs(percent),
        );
        expect(Math.abs(merged.percentileMs(percent) / exact(all, percent) - 1)).toBeLessThan(
          0.0015,
        );
      }
    }),
    { seed: 3, numRuns: 40 },
  );
});

test("odd values and huge counts do no harm", () => {
  const histogram = filled(new Histogram(), [-1, Number.NaN, 1e12]);
  histogram.record(5, 2 ** 34);
  expect(Histogram.of(histogram.encode()).summary()).toMatchObject({
    count: 2 ** 34 + 3,
    min: 0,
    max: 1e12,
  });
  expect(new Histogram().summary()).toBeNull();
});

test("a window's percentiles are within 2.3%", () => {
  fc.assert(
    fc.property(samples, (values) => {
      const { p50 } = summariseSketch(filled(new SketchBuilder(), values).take());
      expect(Math.abs(p50 / exact(values, 50) - 1)).toBeLessThan(0.023);
    }),
    { seed: 4 },
  );
});

test("windows double in width past 512, and lose nothing when merged", () => {
  const timelineOf = (seconds) => {
    const timeline = newTimeline();
    const sketch = filled(new SketchBuilder(), [1, 20]).take();
    for (let second = 0; second < seconds; second++) {
      addWindow(timeline, second * 1000, {
        ok: 2,
        failed: 1,
        ownDelayMs: 0,
        latency: sketch,
        firstEvent: sketch,
      });
    }
    return timeline;
  };
  expect(timelineOf(512).widthMs).toBe(1000);
  const { widthMs, windows } = mergeTimelines([timelineOf(100), timelineOf(2000)]);
  expect([widthMs, windows.length]).toEqual([4000, 500]);
  expect([windows[0].ok, windows[25].ok, windows[0].latency.sumMs]).toEqual([16, 8, 168]);
});

// biome-ignore format: a table
test.each([
  ["quick failures, from the first to the last", [[1000], [2000, 2001], [8000, 8001], [20_000]], [[2000, 8001]]],
  ["a black hole whose timeouts come after the recovery", [[1000], [4000], [4100], [1050, 5050]], [[1050, 4000], [5050, 5050]]],
  ["one lost reply among successes", [[1000], [1050], [9990], [1010, 61_010]], [[61_010, 61_010]]],
  ["the very last call lost", [[9980], [9990, 69_990]], [[9990, 10_000]]],
  ["a server that hangs and never returns", [[2000], [2001, 62_001]], [[2001, 62_001]]],
])("outages: %s", (_name, events, expected) => {
  const outages = new Outages();
  for (const [first, second] of events) second ? outages.failed(first, second) : outages.succeeded(first);
  expect(outages.list(10_000).map(({ startMs, endMs }) => [startMs, endMs])).toEqual(expected);
});

test("an outage of a split run is the time that all parts share", () => {
  const parts = [[{ startMs: 1000, endMs: 8000 }], [{ startMs: 3000, endMs: 9000 }]];
  expect(commonStretches(parts)).toEqual([{ startMs: 3000, endMs: 8000 }]);
});
