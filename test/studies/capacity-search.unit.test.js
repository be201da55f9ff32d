import fc from "fast-check";
import { expect, test } from "vitest";
import { capacityResult } from "../../src/capacity/result.ts";
import { bracketOf, nextTrial } from "../../src/capacity/search.ts";
import { judgeStep } from "../../src/capacity/step.ts";
import { range } from "../../src/core/numbers.ts";
import { runOf } from "../support/results.js";

function search(holds, most = 10_000, bounds = {}) {
  const trials = [];
  const next = () => nextTrial(trials, { start: 10, least: 0.5, most, ...bounds });
  for (let trial = next(); trial !== undefined; trial = next()) {
    trials.push({ ...trial, held: holds(trial, trials.length) });
    if (trials.length > 200) throw new Error("the search does not end");
  }
  return { trials, answer: bracketOf(trials).held };
}

const holdsFor = (...parts) => fc.assert(fc.property(...parts), { seed: 1, numRuns: 300 });
const rates = fc.double({ min: 1, max: 9000, noNaN: true });

test("the search ends within 5% below the limit, after one sustained run, and never passes the maximum", () =>
  holdsFor(rates, rates, (limit, most) => {
    const { trials, answer } = search(({ level }) => level <= limit, most);
    expect(answer.level).toBeLessThanOrEqual(limit);
    expect(answer.level * 1.05).toBeGreaterThanOrEqual(Math.min(limit, most));
    expect(Math.max(...trials.map(({ level }) => level))).toBeLessThanOrEqual(most);
    expect(trials.filter(({ isSustained }) => isSustained)).toEqual([answer]);
  }));

test("one step that breaks by accident costs at most 15%", () =>
  holdsFor(rates, fc.nat(20), (limit, unlucky) => {
    const { answer } = search(({ level }, index) => level <= limit && index !== unlucky);
    expect(answer.level).toBeGreaterThan(limit * 0.85);
  }));

test("a target that takes more for a short while is given what it sustains", () =>
  holdsFor(rates, fc.double({ min: 1, max: 8, noNaN: true }), (limit, burst) => {
    const { answer } = search(
      ({ level, isSustained }) => level <= limit * (isSustained ? 1 : burst),
    );
    expect(answer.level / limit).toSatisfy((ratio) => ratio <= 1 && ratio > 0.92);
  }));

test("on an erratic target it ends", () =>
  holdsFor(fc.array(fc.boolean(), { minLength: 1 }), (outcomes) => {
    const { trials } = search((_trial, index) => outcomes[index % outcomes.length]);
    expect(trials.length).toBeLessThan(100);
  }));

test("a search over users tries only whole numbers, and comes as near as those allow", () =>
  holdsFor(fc.nat(3000), fc.integer({ min: 1, max: 3 }), (limit, burst) => {
    const holds = ({ level, isSustained }) => level <= limit * (isSustained ? 1 : burst);
    const { trials, answer } = search(holds, 10_000, { least: 1, isWhole: true });
    expect(trials.filter(({ level }) => !Number.isInteger(level) || level < 1)).toEqual([]);
    expect(answer?.level ?? 0).toSatisfy((users) => users <= limit && users >= 0.92 * limit);
  }));

test("a queue is blamed on the generator when that was saturated", () => {
  const limitOf = (busyShare) => {
    const steps = [
      judgeStep({ rate: 100, isSustained: true }, runOf(range(1000).map(() => 5))),
      judgeStep(
        { rate: 104, isSustained: false },
        runOf(
          range(1040).map((n) => 5 + n),
          { busyShare },
        ),
      ),
    ];
    const { limitedBy } = capacityResult({
      by: "rate",
      steps,
      floors: [],
      ending: "finished",
    }).capacity;
    return `${limitedBy}: ${steps[1].broke[0].id}`;
  };
  expect([limitOf(0.1), limitOf(0.99)]).toEqual(["target: queue", "generator: generator"]);
});
