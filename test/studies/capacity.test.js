import fc from "fast-check";
import { expect, test } from "vitest";
import { capacityResult } from "../../src/capacity/result.ts";
import { bracketOf, nextRate } from "../../src/capacity/search.ts";
import { judgeStep } from "../../src/capacity/step.ts";
import { capacity } from "../../src/commands/capacity.ts";
import { range } from "../../src/core/numbers.ts";
import { resultSchema } from "../../src/result/result.ts";
import { waiting } from "../support/concurrent.js";
import { findingOf } from "../support/context.js";
import { runOf } from "../support/results.js";
import { response, sendJson, startScripted } from "../support/scripted.js";
import { startWorkers } from "../support/workers.js";

function search(holds, maxRate = 10_000) {
  const trials = [];
  const next = () => nextRate(trials, { startRate: 10, minRate: 0.5, maxRate });
  for (let rate = next(); rate !== undefined; rate = next()) {
    trials.push({ rate, held: holds(rate, trials.length) });
    expect(trials.length).toBeLessThan(200);
  }
  return { trials, answer: bracketOf(trials).held?.rate ?? 0 };
}

const holdsFor = (...parts) => fc.assert(fc.property(...parts), { seed: 1, numRuns: 300 });
const rates = fc.double({ min: 1, max: 9000, noNaN: true });

test("the search ends within 5% below the limit, confirmed, and never passes the maximum", () =>
  holdsFor(rates, rates, (limit, maxRate) => {
    const { trials, answer } = search((rate) => rate <= limit, maxRate);
    expect(answer).toBeLessThanOrEqual(limit);
    expect(answer * 1.05).toBeGreaterThanOrEqual(Math.min(limit, maxRate));
    expect(Math.max(...trials.map(({ rate }) => rate))).toBeLessThanOrEqual(maxRate);
    expect(trials.filter(({ rate }) => rate === answer).length).toBe(2);
  }));

test("one step that breaks by accident costs at most 15%", () =>
  holdsFor(rates, fc.nat(20), (limit, unlucky) => {
    const { answer } = search((rate, index) => rate <= limit && index !== unlucky);
    expect(answer).toBeGreaterThan(limit * 0.85);
  }));

test("on an erratic target it ends, and only on a rate that held twice running", () =>
  holdsFor(fc.array(fc.boolean(), { minLength: 1 }), (outcomes) => {
    const { trials, answer } = search((_rate, index) => outcomes[index % outcomes.length]);
    const last = trials.filter(({ rate }) => rate === answer).slice(-2);
    expect(last.map(({ held }) => held)).toEqual(answer > 0 ? [true, true] : []);
  }));

waiting("four workers of 40 ms hold 100 a second, to within 10%", async () => {
  const { target } = await startWorkers(4, 40);
  const load = { rate: 80, duration: "1200ms" };
  const result = await capacity({ target, tool: "work", load }, { maxRate: 115 });
  expect(resultSchema.parse(result).capacity).toMatchObject({
    limitedBy: "target",
    confirmed: true,
  });
  expect(Math.abs(result.capacity.perSecond - 100)).toBeLessThanOrEqual(10);
  expect(findingOf(result, "capacity").summary).toMatch(/broke first, at 1\d\d\/s: queue/);
});

waiting("calls that are merely slow are not a growing queue", async () => {
  const { target } = await startWorkers(100, 800);
  // At so low a rate, a hiccup of this machine delays too few calls to look like a queue.
  const load = { rate: 10, duration: "1s" };
  const assert = ["throughput > 60", "errors{window:1s} < 1"];
  const result = await capacity({ target, tool: "work", load, assert }, { maxRate: 8 });
  expect(result.capacity).toMatchObject({ perSecond: 8, limitedBy: "max-rate" });
  expect(assert.map((id) => findingOf(result, id).status)).toEqual(["not-tested", "pass"]);
});

waiting(
  "a step that has plainly failed is stopped, and an interrupted search does not pass",
  async () => {
    const { target } = await startScripted(({ id }, out) =>
      sendJson(out, response(id, { content: [], isError: true })),
    );
    const stop = new AbortController();
    const result = await capacity(
      { target, tool: "work", load: { rate: 50, duration: "4s" } },
      { signal: stop.signal, onProgress: ({ kind }) => kind === "done" && stop.abort() },
    );
    const [step] = result.capacity.steps;
    expect([step.stoppedEarly, step.broke[0].id]).toEqual([true, "errors < 1%"]);
    expect(step.run.durationMs).toBeLessThan(3000);
    expect(result).toMatchObject({ verdict: "inconclusive", capacity: { confirmed: false } });
  },
);

waiting("the next step waits until the target has recovered", async () => {
  // It breaks at its 15th call, and stays broken for a while however little it is asked.
  let calls = 0;
  let brokenUntilMs = 0;
  const { target } = await startScripted(({ id }, out) => {
    if (++calls === 15) brokenUntilMs = performance.now() + 1500;
    sendJson(out, response(id, { content: [], isError: performance.now() < brokenUntilMs }));
  });
  const load = { rate: 20, duration: "300ms" };
  const result = await capacity({ target, tool: "work", load }, { maxRate: 40 });
  const failing = result.capacity.steps.filter(({ run }) => run.calls.failed > 0);
  expect(failing.map(({ rate }) => rate)).toEqual([40]);
});

test("a queue is blamed on the generator when that was saturated", () => {
  const limitOf = (busyShare) => {
    const steps = [
      judgeStep(100, runOf(range(1000).map(() => 5))),
      judgeStep(
        104,
        runOf(
          range(1040).map((n) => 5 + n),
          { busyShare },
        ),
      ),
    ];
    const { limitedBy } = capacityResult({ steps, floors: [], ending: "finished" }).capacity;
    return `${limitedBy}: ${steps[1].broke[0].id}`;
  };
  expect([limitOf(0.1), limitOf(0.99)]).toEqual(["target: queue", "generator: generator"]);
});
