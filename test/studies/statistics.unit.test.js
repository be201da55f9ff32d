import { expect, test } from "vitest";
import { differencesOf } from "../../src/compare/differences.ts";
import { holm, tCritical, tTail } from "../../src/compare/statistics.ts";
import { turnsOf } from "../../src/compare/turns.ts";
import { range } from "../../src/core/numbers.ts";
import { randomAt } from "../../src/core/random.ts";
import { COMPARED } from "../../src/result/study-schemas.ts";

const TRIALS = 1000;

/** Rounds in which each figure has its own noise, on a machine that slows with every turn. */
function simulate(seed, { sides = 2, rounds = 6, noise = 0.1, drift = 0, slowdown = 1 }) {
  const samples = range(sides).map(() => []);
  for (const [turn, { side }] of turnsOf(range(sides), rounds).entries()) {
    const normal = (draw) =>
      Math.sqrt(-2 * Math.log(1 - randomAt(seed, turn, 2 * draw))) *
      Math.cos(2 * Math.PI * randomAt(seed, turn, 2 * draw + 1));
    const figures = COMPARED.map((metric, draw) => {
      const planted = side === 1 && metric === "latencyMs.p50" ? slowdown : 1;
      return [metric, planted * Math.exp(noise * normal(draw) + drift * turn)];
    });
    samples[side].push({
      calls: 1000,
      durationMs: 1000,
      figures: Object.fromEntries(figures),
      steps: [],
    });
  }
  return differencesOf(samples.slice(1).map((other) => ({ base: samples[0], other })));
}

const shareOfTrials = (holds) => range(TRIALS).filter(holds).length / TRIALS;

test.each([
  [1, 12.706],
  [2, 4.303],
  [5, 2.571],
  [10, 2.228],
  [99, 1.984],
])("Student's t with %i degrees of freedom matches the tables", (degrees, t) => {
  expect(tCritical(degrees)).toBeCloseTo(t, 3);
  expect(tTail(-t, degrees)).toBeCloseTo(0.05, 3);
});

test("Holm's method stops at the first test that is too weak", () => {
  expect(holm([0.04, 0.001, 0.02])).toEqual([true, true, true]);
  expect(holm([0.04, 0.001, 0.03])).toEqual([false, true, false]);
});

test.each([{}, { rounds: 3 }, { sides: 3 }, { drift: 0.05 }, { rounds: 5, drift: 0.05 }])(
  "a server differs from itself in about one trial in twenty at most: %o",
  (options) => {
    const alarms = shareOfTrials((seed) => simulate(seed, options).some((one) => one.significant));
    expect(alarms).toBeLessThan(0.06);
  },
);

test("a planted 20% slowdown is found, and its interval covers it 95% of the time", () => {
  const found = range(TRIALS).map((seed) =>
    simulate(seed, { noise: 0.03, slowdown: 1.2 }).find(({ metric }) => metric === "latencyMs.p50"),
  );
  expect(shareOfTrials((seed) => found[seed].significant)).toBeGreaterThan(0.99);
  const covered = shareOfTrials((seed) => found[seed].low < 1.2 && found[seed].high > 1.2);
  expect(Math.abs(covered - 0.95)).toBeLessThan(0.015);
});

test("a steady difference of under 2% is no claim", () => {
  const claims = (slowdown) => simulate(1, { noise: 0, slowdown }).filter((one) => one.significant);
  expect(claims(1.01)).toEqual([]);
  expect(claims(1.03)).toHaveLength(1);
});
