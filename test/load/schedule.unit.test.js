import { expect, test } from "vitest";
import { inFlightLimit } from "../../src/load/descriptors.ts";
import { arrivals, WHOLE } from "../../src/load/schedule.ts";
import { toPlan } from "../../src/scenario/scenario.ts";

const planOf = (load) =>
  toPlan({ target: { url: "http://127.0.0.1/" }, load: { seed: 7, ...load } });
const flows = (load, part = WHOLE) => [...arrivals(planOf(load).load, part)];
const dueMs = (load) => flows(load).map((flow) => Math.round(flow.dueMs));

test.each([
  [{ rate: 4, duration: "1s" }, [0, 250, 500, 750]],
  [{ rate: 0.5, count: 3 }, [0, 2000, 4000]],
  [{ rate: 2, duration: "1s", count: 100 }, [0, 500]],
  [{ rate: 2, duration: "1s", warmup: "1s" }, [-1000, -500, 0, 500]],
  [{ rate: 0, stages: ["2s:4"] }, [0, 1000, 1414, 1732]],
  [{ rate: 4, stages: ["2s:0"] }, [0, 268, 586, 1000]],
  [{ rate: 0, stages: ["1s:0", "0s:2", "1s:2"] }, [1000, 1500]],
])("%o is due at %o", (load, expected) => {
  expect(dueMs(load)).toEqual(expected);
});

test.each([0.1, 3, 33.3, 200, 1234])("rate %d for 10 s adds no flow by rounding", (rate) => {
  expect(flows({ rate, duration: "10s" }).length).toBe(Math.round(rate * 10));
});

test("Poisson gaps have the mean and the spread of an exponential, and follow the seed", () => {
  const load = { rate: 100, count: 50_000, arrivals: "poisson" };
  const times = flows(load).map((flow) => flow.dueMs);
  const gaps = times.slice(1).map((ms, index) => ms - times[index]);
  const mean = times.at(-1) / gaps.length;
  expect(mean).toBeCloseTo(10, 0);
  expect(
    Math.sqrt(gaps.reduce((total, gap) => total + (gap - mean) ** 2, 0) / gaps.length),
  ).toBeCloseTo(10, 0);
  const few = { ...load, count: 20 };
  expect(dueMs(few)).toEqual(dueMs(few));
  expect(dueMs({ ...few, seed: 8 })).not.toEqual(dueMs(few));
});

test("parts share out the same flows at the same times", () => {
  const load = { rate: 50, stages: ["2s:200"], arrivals: "poisson", warmup: "1s" };
  const parts = [0, 1, 2].flatMap((index) => flows(load, { index, count: 3 }));
  expect(parts.sort((a, b) => a.dueMs - b.dueMs)).toEqual(flows(load));
});

test("the in-flight limit fits inside the descriptor limit", () => {
  expect(inFlightLimit(planOf({ clients: 100, rate: 1 }), 1024)).toBe(876);
  expect(inFlightLimit(planOf({ rate: 1 }), Infinity)).toBe(10_000);
  expect(() => inFlightLimit(planOf({ clients: 600 }), 1024)).toThrow(
    /too few file descriptors.*ulimit -n/,
  );
});
