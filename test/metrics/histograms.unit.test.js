import fc from "fast-check";
import { expect, test } from "vitest";
import { Histogram } from "../../src/metrics/histogram.ts";
import {
  addSample,
  addSketch,
  newSketch,
  sketchSchema,
  summariseSketch,
} from "../../src/metrics/sketch.ts";
import { WINDOWS } from "../../src/metrics/timeline.ts";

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
    { seed: 3, numRuns: 20 },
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

function sketchOf(values) {
  const sketch = newSketch();
  for (const ms of values) addSample(sketch, ms);
  return sketch;
}

test("a window's percentiles are within 2.3%", () => {
  fc.assert(
    fc.property(samples, (values) => {
      const { p50 } = summariseSketch(sketchOf(values));
      expect(Math.abs(p50 / exact(values, 50) - 1)).toBeLessThan(0.023);
    }),
    { seed: 4 },
  );
});

test("windows double in width past 512, and lose nothing when merged", () => {
  const timelineOf = (seconds) => {
    const timeline = WINDOWS.create();
    const sketch = sketchOf([1, 20]);
    for (let second = 0; second < seconds; second++) {
      WINDOWS.add(timeline, second * 1000, {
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
  const { widthMs, windows } = WINDOWS.merge(
    [100, 2000].map((seconds) => [timelineOf(seconds), 0]),
  );
  expect([widthMs, windows.length]).toEqual([4000, 500]);
  expect([windows[0].ok, windows[25].ok, windows[0].latency.sumMs]).toEqual([16, 8, 168]);
});

test("a histogram is the same after it has been saved and read", () => {
  fc.assert(
    fc.property(samples, (values) => {
      const histogram = filled(new Histogram(), values);
      const read = Histogram.of(JSON.parse(JSON.stringify(histogram.encode())));
      expect([...read.values(), read.summary()]).toEqual([
        ...histogram.values(),
        histogram.summary(),
      ]);
    }),
    { seed: 5, numRuns: 20 },
  );
});

test("a sketch of any values fits its schema, and two merge to the sketch of both", () => {
  const durations = fc.array(
    fc.oneof(
      fc.nat(100),
      fc.maxSafeNat().map((ms) => ms % 2 ** 40),
    ),
  );
  fc.assert(
    fc.property(durations, durations, (some, more) => {
      const merged = sketchOf(some);
      addSketch(merged, sketchOf(more));
      expect(sketchSchema.parse(merged)).toEqual(sketchOf([...some, ...more]));
    }),
    { seed: 6 },
  );
});
