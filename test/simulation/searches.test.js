import { expect, test } from "vitest";
import { findingOf } from "../support/context.js";
import { trueCapacity, trueUsers } from "./capacity-truth.js";
import { resultIn, simulate } from "./made-to-order.js";
import { usersWorldOf, worldOf } from "./world.js";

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

test("an answer that a lucky queue let through says that it is unsure", async () => {
  const world = worldOf(819_959_617);
  const { capacity, findings } = (await simulate(world)).result;
  expect(capacity.perSecond).toBeGreaterThan(1.1 * trueCapacity(world));
  expect(findings[0]).toMatchObject({ status: "warn", summary: expect.stringMatching(/unsure/) });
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

const byUsers = (world, options) => search({ ...world, options: { by: "users", ...options } });
const thinking = [{ name: "a", steps: [{ tool: "work" }, { think: "1s..3s" }] }];

test.each([2, 3])("the users of world %i are found to within 10%", async (seed) => {
  const world = usersWorldOf(seed);
  const { result } = await simulate(world);
  expect(Math.abs(result.capacity.users / trueUsers(world) - 1)).toBeLessThanOrEqual(0.1);
});

test("an answer in users comes with their calls and sessions, whatever rate the scenario has", async () => {
  const world = { tools: { work: 500 }, flows: thinking, load: { rate: 3 } };
  const { capacity, summary, findings } = await byUsers(world, { maxUsers: 25 });
  expect(capacity).toMatchObject({ users: 25, sessions: 25, limitedBy: "max-users" });
  expect([capacity.perSecond, capacity.callsPerSecond].map(Math.round)).toEqual([10, 10]);
  expect(capacity.steps.map(({ users }) => users)).toEqual([10, 20, 25, 25]);
  expect(summary).toMatch(/^At least 25 users, which is --max-users. That is .* 25 open sessions/);
  expect(findings[0].status).toBe("pass");
});

test("limits on single steps take the place of the default on all calls", async () => {
  const flows = [{ name: "a", steps: [{ tool: "read" }, { tool: "work" }, { think: "1s" }] }];
  const world = { tools: { read: 10, work: 1500 }, flows, assert: ["p95{step:read} < 100ms"] };
  const { capacity, verdict } = await byUsers(world, { maxUsers: 10 });
  expect([verdict, capacity.users]).toEqual(["pass", 10]);
});

test("users who never pause get a warning, and 2026-07-28 gives them no sessions", async () => {
  const world = { tools: { work: 400 }, workers: 2, protocol: "2026-07-28" };
  const { capacity, findings } = await byUsers(world);
  expect(capacity).toMatchObject({ users: 4, sessions: 0, limitedBy: "target" });
  expect(findings[0]).toMatchObject({
    status: "warn",
    summary: expect.stringMatching(/no pauses/),
  });
});

test.each([
  [{ maxUsers: 5 }, "maxUsers needs by users"],
  [{ by: "users", maxRate: 5 }, "maxRate needs by rate"],
  [{ by: "user" }, /Did you mean.*users/],
])("a search refuses %j", (options, words) => expect(search({ options })).rejects.toThrow(words));

test("a rate is put in users, and users in a rate, where flows pause", async () => {
  const notesOf = async (load, flows = thinking) =>
    (
      await resultIn({ tools: { work: 500 }, flows, load: { duration: "60s", ...load } })
    ).notes.join();
  expect(await notesOf({ rate: 9.8 })).toMatch(/takes 2.5 s .* 9.8 flows\/s .* about 25 users/);
  expect(await notesOf({ clients: 25 })).toMatch(/25 users made (10|9.99) flows\/s/);
  expect(await notesOf({ rate: 10 }, [{ steps: [{ tool: "work" }] }])).not.toMatch(/users/);
});

test("a user whose calls fail is no quicker for it", async () => {
  const { calls } = await resultIn({ flows: thinking, errorShare: 1, load: { duration: "20s" } });
  expect(calls.failed).toSatisfy((failed) => failed > 85 && failed < 115);
});
