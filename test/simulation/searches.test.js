import { expect, test } from "vitest";
import { findingOf } from "../support/context.js";
import { resultIn } from "./made-to-order.js";

const search = (world) => resultIn({ command: "capacity", ...world });
const limiter = (kind, code) => ({ kind, code, perSecond: 20, windowMs: 60_000, phaseMs: 12_345 });
const pausing = [{ name: "a", steps: [{ tool: "read" }, { think: "5s..15s" }, { tool: "work" }] }];

// biome-ignore format: a table
test.each([
  ["a pool, amid errors that are allowed", { tools: { work: 50 }, workers: 5, errorShare: 0.006 }, 100, /^It holds/],
  ["a pool that flows reach after a long pause", { tools: { read: 0.01, work: 40 }, workers: 2, flows: pausing }, 50, /^It holds/],
  ["a pool of slow workers", { tools: { work: 8000 }, workers: 100, assert: ["p99 < 12s"] }, 12.5, /^It holds/],
  ["a limit for each minute", { limiter: limiter("fixed", 429) }, 20, /^A rate limiter/],
  ["a sliding minute", { limiter: limiter("sliding", 429) }, 20, /^A rate limiter/],
  ["a bucket that holds a minute's worth", { limiter: limiter("bucket", 429) }, 20, /^A rate limiter/],
  ["a limit that does not say 429", { limiter: limiter("fixed", -32000) }, 20, /^It holds/],
  ["a limit that only a long run meets", { limiter: limiter("fixed", 429), options: { maxRate: 30 } }, 20, /^A rate limiter/],
])("the capacity of %s", async (_name, world, perSecond, words) => {
  const { capacity, summary, verdict } = await search(world);
  expect(capacity.perSecond / perSecond).toSatisfy((ratio) => ratio > 0.9 && ratio < 1.03);
  expect([verdict, capacity.confirmed, summary]).toEqual(["pass", true, expect.stringMatching(words)]);
});

test("calls that are merely slow are no queue, and a floor is asked only of the answer", async () => {
  const assert = ["throughput > 60", "errors{window:1s} < 1"];
  const result = await search({ tools: { work: 800 }, assert, options: { maxRate: 8 } });
  expect(result.capacity).toMatchObject({ perSecond: 8, limitedBy: "max-rate" });
  expect(assert.map((id) => findingOf(result, id).status)).toEqual(["not-tested", "pass"]);
});

test("the last run lasts until the thresholds have their evidence", async () => {
  const result = await search({ assert: ["p99.9 < 1s"], options: { maxRate: 5 } });
  expect(result.verdict).toBe("pass");
  expect(result.capacity.steps.at(-1).run.calls.total).toBeGreaterThan(1500);
});

test("an answer from steps too short for a limiter's minute says that it is unsure", async () => {
  const result = await search({ load: { duration: "1s" }, options: { maxRate: 40 } });
  expect(findingOf(result, "capacity")).toMatchObject({
    status: "warn",
    summary: expect.stringMatching(/unsure/),
  });
});

test("the next step waits until the target has recovered, and the search ends if it never does", async () => {
  const brokenFor = (ms) =>
    search({
      fault: {
        fromMs: 15_000,
        toMs: 15_000 + ms,
        how: "refuses",
        touches: (tool) => tool !== undefined,
      },
      options: { maxRate: 40 },
    });
  const { steps } = (await brokenFor(30_000)).capacity;
  expect(steps.filter(({ run }) => run.calls.failed > 0).map(({ rate }) => rate)).toEqual([20]);
  const stuck = await brokenFor(1e9);
  expect(findingOf(stuck, "drain").summary).toMatch(/^90 s after the step at 20\/s/);
  expect(stuck).toMatchObject({ verdict: "fail", complete: false, capacity: { confirmed: false } });
});
