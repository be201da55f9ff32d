// Who would have suffered, on the virtual clock.
import { expect, test } from "vitest";
import { mergeSnapshots } from "../../src/metrics/merge.ts";
import { resultSchema } from "../../src/result/result.ts";
import { runResult } from "../../src/result/run-result.ts";
import { resultIn } from "../simulation/made-to-order.js";
import { failureCounts, findingOf } from "../support/context.js";

const affected = ({ compatibility }) =>
  Object.fromEntries(
    compatibility.flatMap((row) => (row.affected ? [[row.client, row.affected]] : [])),
  );
const inTurn = (...tools) => [{ name: "all", steps: tools.map((tool) => ({ tool })) }];
const slowSecond = { tools: { quick: 3000, slow: 8000 }, flows: inTurn("quick", "slow") };

test("a slow step is named, with the client that gives up and its setting", async () => {
  const result = await resultIn({ ...slowSecond, load: { count: 20 } });
  expect(findingOf(result, "client-limits")).toMatchObject({
    status: "warn",
    summary: "20 of 20 calls to slow took over 5 s and would have failed in openai-agents.",
    fix: "Users can raise client_session_timeout_seconds in openai-agents.",
  });
  expect(result.verdict).toBe("pass");
  expect(result.compatibility).toHaveLength(11);
  expect(affected(result)).toEqual({ "openai-agents": 20 });

  const { snapshot, plan, target } = resultSchema.parse(JSON.parse(JSON.stringify(result)));
  const merged = (...parts) => runResult(mergeSnapshots(parts), plan, target);
  expect(affected(merged(snapshot, snapshot))).toEqual({ "openai-agents": 40 });
  expect(merged(snapshot, snapshot).resultBytes).toEqual({ ...result.resultBytes, count: 80 });
  // A part that an older version saved counted none, which must not read as nobody.
  expect(merged(snapshot, { ...snapshot, overruns: undefined }).compatibility).toBeUndefined();
});

test("nobody affected is one line, and calls that we gave up on are not called fine", async () => {
  const quick = await resultIn({ load: { count: 20 } });
  expect(findingOf(quick, "client-limits").status).toBe("pass");
  expect(quick.compatibility.find(({ client }) => client === "codex").unknown).toEqual(["size"]);
  const cut = await resultIn({ tools: { work: 9000 }, load: { count: 3, timeout: "2s" } });
  expect(findingOf(cut, "client-limits")).toMatchObject({
    status: "warn",
    summary: expect.stringMatching(/^We gave up on 3 calls/),
  });
});

test("a call that our own stall delayed is not held against the server", async () => {
  const fault = { kind: "own stall", fromMs: 1000, toMs: 8000 };
  const result = await resultIn({ tools: { work: 300 }, load: { duration: "20s" }, fault });
  expect(result.latencyMs.max).toBeGreaterThan(5000);
  expect(affected(result)).toEqual({});
  expect(findingOf(result, "client-limits").summary).toMatch(/openai-agents.*a stall of our own/);
});

test("--as splits the clients, and only the impatient one fails", async () => {
  const as = ["openai-agents", "claude-ai"];
  const load = { as, clients: 2, duration: "10m" };
  const result = await resultIn({ tools: { work: 100_000 }, load });
  const [impatient, patient] = result.byClient;
  expect(impatient).toMatchObject({ name: as[0], calls: { ok: 0, failed: 120 } });
  expect(impatient.failures.timeout.examples[0].message).toMatch(/openai-agents gave up.*5 s/);
  // Our own minute would have cut these short.
  expect(patient).toMatchObject({ name: as[1], calls: { ok: 6, failed: 0 } });
  expect(affected(result)).toMatchObject({
    "openai-agents": 126,
    "typescript-sdk": 6,
    "langchain-js": 6,
    n8n: 6,
  });
  expect(result.verdict).toBe("fail");
});

test("a latency is not passed on calls that the client cut short", async () => {
  const world = { tools: { work: 20_000 }, assert: ["p50 < 10s"] };
  const result = await resultIn({ ...world, load: { as: "openai-agents", count: 50 } });
  expect(failureCounts(result)).toEqual({ timeout: 50 });
  expect(findingOf(result, "p50 < 10s").status).toBe("not-tested");
});

test.each([
  ["langchain", 20],
  ["n8n", 10],
  ["vscode", 2],
])("%s makes 10 flows of two calls in %i sessions", async (as, sessions) => {
  const world = { tools: { a: 5, b: 5 }, flows: inTurn("a", "b") };
  const result = await resultIn({ ...world, load: { as, clients: 2, count: 10 } });
  expect([result.calls.ok, result.handshakes.ok]).toEqual([20, sessions]);
});

test.each([
  ["python-sdk", false],
  ["vscode", true],
  ["langchain", true],
])("after a restart, whether %s is served again is %s", async (as, recovers) => {
  const fault = { fromMs: 5000, toMs: 7000, how: "exits" };
  const result = await resultIn({ load: { as, rate: 5, duration: "20s" }, fault });
  expect(result.calls.failed).toBeGreaterThan(0);
  expect(result.windows[18].ok > 0).toBe(recovers);
});
