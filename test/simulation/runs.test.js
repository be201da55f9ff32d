import { expect, test } from "vitest";
import { blocksOf } from "../../src/report/result-blocks.ts";
import { resultSchema } from "../../src/result/result.ts";
import { findingOf } from "../support/context.js";
import { everyone, resultIn, simulate } from "./made-to-order.js";
import { worldOf } from "./world.js";

const minute = { rate: 10, duration: "1m" };
const hour = { rate: 5, duration: "1h" };
const cached = (slowShare) => ({ work: { baseMs: 10, slowShare, slowMs: 35_000 } });
const during = (fromS, toS, how, touches = everyone) => ({
  fromMs: 1000 * fromS,
  toMs: 1000 * toS,
  how,
  touches,
});
const onlyCalls = (tool) => tool !== undefined;

// biome-ignore format: a table
test.each([
  ["nine of ten clients hang", { fault: during(0, 1e9, "hangs", (tool, client) => tool && client > 0) }, "fail", /9 of 10 clients went unserved/],
  ["one of 300 hangs", { tools: { work: 500 }, load: { clients: 300 }, fault: during(1, 1e9, "hangs", (tool, client) => tool && client === 7) }, "fail", /1 of 300 clients/],
  ["one client is frozen for 40 s of an hour", { load: hour, fault: during(100, 140, "freezes", (_, client) => client === 3) }, "fail", /A client went unserved for 3\d/],
  ["a rare step is dead for 40 s", { tools: { a: 5, b: 5 }, load: hour, fault: during(100, 140, "refuses", (tool) => tool === "b") }, "fail", /The step b went unserved/],
  ["or is a black hole for as long", { tools: { a: 5, b: 5 }, load: hour, fault: during(100, 140, "hangs", (tool) => tool === "b") }, "fail", /The step b went unserved/],
  ["the server dies 10 s before the end", { load: hour, fault: during(3590, 1e9, "refuses") }, "fail", /never ended/],
  ["or at its last call", { load: hour, fault: during(3599.7, 1e9, "refuses") }, "fail", /never ended/],
  ["only the last call fails", { load: hour, fault: during(3599.7, 1e9, "refuses", onlyCalls) }, "pass", /No client or step/],
  ["it freezes under one waiting client", { load: { clients: 1, duration: "1m" }, tools: { work: 50 }, fault: during(10, 50, "freezes") }, "fail", /No call succeeded for (39|40)/],
  ["it freezes from the start", { load: minute, fault: during(0, 40, "freezes") }, "fail", /No call succeeded for (39|40)/],
  ["its tools stall while pings are answered", { tools: { work: 50 }, load: { duration: "1m" }, fault: during(10, 50, "freezes", onlyCalls) }, "fail", /No call succeeded for (39|40)/],
  ["it freezes for a third of the run", { load: minute, fault: during(10, 30, "freezes") }, "fail", /33.*% of their time/],
  ["it freezes for 2 s", { load: minute, fault: during(10, 12, "freezes") }, "pass", /No call succeeded for (1\.9|2)/],
  ["it is down for 10 s of an hour", { load: hour, fault: during(100, 110, "refuses") }, "pass", /No call succeeded for 9/],
  ["2% of calls take 35 s", { tools: cached(0.02) }, "pass", /No client or step/],
  ["most do, under one client", { tools: cached(0.8), load: { clients: 1, duration: "10m" } }, "pass", /No client or step/],
  ["or at a low rate", { tools: cached(0.85), load: { rate: 0.2, duration: "10m" } }, "pass", /No client or step/],
  ["every call takes 40 s", { tools: { work: 40_000 }, load: minute }, "pass", /No client or step/],
  ["errors are many, and allowed", { errorShare: 0.3, load: hour, assert: ["errors < 40%"] }, "pass", /No client or step/],
  ["the run is too short for its tool", { tools: { work: 5000 }, load: { warmup: "1s", duration: "2s" } }, "not-tested", /No call reached the target/],
])("availability where %s", async (_name, world, status, words) => {
  const result = await resultIn(world);
  expect(findingOf(result, "availability")).toMatchObject({ status, summary: expect.stringMatching(words) });
  expect(result.verdict).toBe(status === "not-tested" ? "inconclusive" : status);
  expect(resultSchema.safeParse(JSON.parse(JSON.stringify(result))).error).toBeUndefined();
});

test.each([
  [2, "not-tested"],
  [20, "fail"],
])("tools that stall for 4 s after %i s never pass `outage < 3s`", async (fromS, status) => {
  const fault = during(fromS, fromS + 4, "freezes", onlyCalls);
  const load = { rate: 5, duration: "40s" };
  const result = await resultIn({ load, fault, assert: ["outage < 3s"] });
  expect(findingOf(result, "outage < 3s").status).toBe(status);
});

test("an outage is listed once, with what was lost, and has recovered only if all of it has", async () => {
  const outagesOf = async (fault) =>
    (await resultIn({ tools: { a: 5, b: 5 }, load: minute, fault })).outages;
  expect(await outagesOf(during(10, 20, "refuses"))).toMatchObject([
    { isTotal: true, callsLost: 100, recoveredAfterMs: expect.closeTo(11_000, -3.5) },
  ]);
  expect(await outagesOf(during(10, 1e9, "refuses", (tool) => tool === "b"))).toMatchObject([
    { isTotal: false, recoveredAfterMs: null },
  ]);
});

test("clients that hang have not recovered because another was served", async () => {
  const fault = during(0, 1e9, "hangs", (tool, client) => tool && client > 0);
  expect((await resultIn({ fault })).outages).toMatchObject([
    { callsLost: 9, isTotal: false, recoveredAfterMs: null },
  ]);
});

test("a trickle of errors is no outage, even where they are timeouts that outlast the run", async () => {
  let calls = 0;
  const fault = during(0, 1e9, "hangs", (tool) => tool && ++calls % 199 === 0);
  const result = await resultIn({ load: { rate: 100, duration: "1m" }, fault });
  expect(result).toMatchObject({ verdict: "pass", calls: { failed: 30 }, outages: [] });
});

test.each([
  [[], "fail"],
  [["outage < 10s"], "warn"],
  [["errors.session-lost < 11"], "warn"],
  [["errors.session-lost < 5"], "fail"],
])("a restart that loses every session, with %j", async (assert, status) => {
  const result = await resultIn({
    load: minute,
    assert,
    fault: during(10.05, 10.06, "exits", null),
  });
  expect(findingOf(result, "lost-sessions")).toMatchObject({
    status,
    summary: expect.stringMatching(/^10 of 10 clients lost their session/),
  });
  expect(result.verdict).toBe(status === "warn" ? "pass" : "fail");
});

test("a pause that the run's end cuts off costs no other call its latency", async () => {
  const flows = [
    { name: "a", weight: 9, steps: [{ tool: "quick" }, { think: "3s..8s" }] },
    { name: "b", steps: [{ tool: "slow" }] },
  ];
  const tools = { quick: 2, slow: 7000 };
  const result = await resultIn({ tools, flows, load: { rate: 50 }, assert: ["p95 < 2s"] });
  expect(result).toMatchObject({ verdict: "fail", calls: { ok: 500 }, latencyMs: { count: 500 } });
  expect(findingOf(result, "suspended")).toBeUndefined();
});

test.each([
  ["a limiter", { limiter: { kind: "bucket", perSecond: 100, windowMs: 200, code: 429 } }],
  [
    "a limiter that says so in JSON-RPC",
    { limiter: { kind: "bucket", perSecond: 100, windowMs: 200, code: -1 } },
  ],
  ["a pool", { workers: 1, tools: { work: 15 }, assert: ["p90 < 100ms"] }],
])("our catch-up burst is not held against %s", async (_name, world) => {
  const fault = { kind: "own stall", fromMs: 2000, toMs: 2800 };
  const result = await resultIn({ load: { rate: 50 }, fault, ...world });
  expect(result.verdict).toBe("inconclusive");
  expect(result.calls.total).toBe(500);
});

test("our stall hides no fault that it cannot explain, and a long one is never a pass", async () => {
  const stalled = (toMs, world) =>
    resultIn({ fault: { kind: "own stall", fromMs: 2000, toMs }, ...world });
  expect((await stalled(2800, { load: { rate: 50 }, errorShare: 0.3 })).verdict).toBe("fail");
  expect((await stalled(7000, { load: { clients: 1 } })).verdict).toBe("inconclusive");
  expect((await stalled(42_000, { load: hour })).verdict).toBe("inconclusive");
});

// biome-ignore format: a table
test.each([
  ["a slow tool that keeps up", { tools: { work: 3000 }, load: { rate: 20 } }, 20],
  ["the same for a count of calls", { tools: { work: 3000 }, load: { rate: 20, count: 200 } }, 20],
  ["the same in a closed loop", { tools: { work: 3000 } }, 10 / 3],
  ["a pool that falls behind", { tools: { work: 40 }, workers: 4, load: { rate: 200 } }, 100],
  ["a pool of slow workers that does", { tools: { work: 2000 }, workers: 20, load: { rate: 20, duration: "30s" } }, 10],
])("the throughput of %s", async (_name, world, perSecond) => {
  const { calls } = await resultIn(world);
  expect(Math.abs(calls.perSecond / perSecond - 1)).toBeLessThan(0.05);
});

test("users who pause do not begin as one", async () => {
  const flows = [{ name: "a", steps: [{ tool: "work" }, { think: "3s..8s" }] }];
  const result = await resultIn({
    tools: { work: 40 },
    workers: 8,
    flows,
    load: { clients: 300, duration: "20s" },
  });
  expect(result.latencyMs.max).toBeLessThan(200);
  expect(result.windows[0].ok).toSatisfy((calls) => calls > 40 && calls < 70);
});

test("a soak that passes with no source of readings says so in its headline", async () => {
  const result = await resultIn({ command: "soak", load: { rate: 5, duration: "10m" } });
  expect(result.verdict).toBe("pass");
  expect(blocksOf(result)[0].headline).toMatch(/memory and handles were not read/);
});

test("a freeze that begins during a slow call is seen in the wait that follows it", async () => {
  const { result } = await simulate(worldOf(401_272_792));
  expect(findingOf(result, "availability").summary).toMatch(/No call succeeded for 5\d/);
  expect(result.verdict).toBe("fail");
});

test("a straggler's success is no recovery from a death in the last moment", async () => {
  const { result } = await simulate(worldOf(583_659_317));
  expect(findingOf(result, "availability").summary).toMatch(/never ended/);
});
