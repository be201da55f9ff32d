import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { run } from "../../src/index.ts";
import { engine } from "../../src/load/engine.ts";
import { survey } from "../../src/load/survey.ts";
import { mergeSnapshots } from "../../src/metrics/merge.ts";
import { resultSchema } from "../../src/result/result.ts";
import { toPlan } from "../../src/scenario/scenario.ts";
import { failureCounts, findingOf, freePort } from "../support/context.js";
import { cli, LAUNCHER, startProgram } from "../support/programs.js";
import { response, sendJson, startScripted } from "../support/scripted.js";
import { startSdk } from "../support/sdk.js";

const afterSeconds = (seconds, action) => ({
  onProgress: ({ kind, elapsedMs }) => kind === "tick" && elapsedMs === seconds * 1000 && action(),
});

test("a one-second stall in a five-second run shows in p99", async () => {
  const port = await freePort();
  const server = await startProgram([process.execPath, LAUNCHER, "serve", "--port", port], port);
  const stall = async () => {
    server.kill("SIGSTOP");
    await sleep(1000);
    server.kill("SIGCONT");
  };
  const target = { url: `http://127.0.0.1:${port}/mcp` };
  const load = { rate: 30, duration: "5s" };
  const result = await run(
    { target, tool: "echo", load, assert: ["p99 < 300ms"] },
    afterSeconds(2, stall),
  );
  expect(result.calls).toMatchObject({ total: 150, ok: 150 });
  expect(result.latencyMs.p99).toBeGreaterThan(800);
  expect(result.latencyMs.p50).toBeLessThan(300);
  expect(findingOf(result, "p99 < 300ms").status).toBe("fail");
  expect(resultSchema.parse(result)).toEqual(result);
});

test("our own stall is reported as lag, and is not charged to the target", async () => {
  const port = await freePort();
  await startProgram([process.execPath, LAUNCHER, "serve", "--port", port], port);
  const freeze = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500);
  const target = { url: `http://127.0.0.1:${port}/mcp` };
  const load = { rate: 5, duration: "3s", timeout: "1400ms" };
  const scenario = { target, tool: "sleep", args: { ms: 200 }, load, assert: ["p99 < 1s"] };
  // Between two releases, so that each call which has been released is also written.
  const result = await run(
    scenario,
    afterSeconds(1, () => setTimeout(freeze, 50)),
  );
  expect(result.calls).toMatchObject({ total: 15, failed: 0 });
  expect(result.generator.saturated).toBe(true);
  expect(result.generator.lagMs.max).toBeGreaterThan(1100);
  expect(findingOf(result, "p99 < 1s").status).toBe("not-tested");
  expect(result.verdict).toBe("inconclusive");
});

test("headers, the first event and the result are three figures", async () => {
  const { target } = await startSdk("v1 resumable");
  const args = { progressAtMs: [100], endMs: 300 };
  const result = await run({ target, tool: "slow", args, load: { rate: 20, count: 21 } });
  const [headers, firstEvent, latency] = [
    result.headersMs.p50,
    result.firstEventMs.p50,
    result.latencyMs.p50,
  ];
  expect(headers).toBeLessThan(70);
  expect(firstEvent).toBeGreaterThan(98);
  expect(firstEvent).toBeLessThan(200);
  expect(latency).toBeGreaterThan(298);
  expect(latency).toBeLessThan(400);
  expect(result.eventGapMs.p50).toBeCloseTo(200, -2);
});

test("warm-up is sent but not counted, and throughput is what ended inside the interval", async () => {
  const { target, seen } = await startSdk("v2 modern");
  const load = { rate: 20, warmup: "1s", duration: "2s" };
  const result = await run({ target, tool: "slow", args: { endMs: 700 }, load });
  expect(seen().calls).toBe(60);
  expect(result).toMatchObject({
    durationMs: 2000,
    calls: { total: 40, ok: 40 },
    latencyMs: { count: 40 },
  });
  expect(result.calls.perSecond).toBeGreaterThan(17);
  expect(result.calls.perSecond).toBeLessThan(23);
});

test.each([{}, { rate: 500 }, { rate: 500, arrivals: "poisson" }, { warmup: "100ms" }])(
  "-n is exact with %o",
  async (more) => {
    const { target } = await startScripted(({ id }, out) => sendJson(out, response(id)));
    const result = await run({ target, tool: "work", load: { clients: 7, count: 100, ...more } });
    expect(result.calls.total).toBe(100);
    expect(result.windows.reduce((total, { ok }) => total + ok, 0)).toBe(100);
  },
);

test("stages ramp the rate or, without one, the clients", async () => {
  const levels = [];
  let open = 0;
  const { target } = await startScripted(async ({ id }, out) => {
    levels.push(++open);
    await sleep(50);
    open--;
    sendJson(out, response(id));
  });
  await run({ target, tool: "work", load: { stages: ["1s:8", "500ms:8", "1s:1"] } });
  expect([levels[0], Math.max(...levels)]).toEqual([1, 8]);
  expect(levels.at(-1)).toBeLessThan(4);
  const ramped = await run({
    target,
    tool: "work",
    load: { rate: 0, stages: ["1s:100", "500ms:100"] },
  });
  expect(ramped).toMatchObject({ durationMs: 1500, calls: { total: 100 } });
});

test("calls over --max-in-flight are not sent, and are not the target's failure", async () => {
  const { target, seen } = await startSdk("v2 modern");
  const load = { rate: 100, count: 20, maxInFlight: 5 };
  const result = await run({ target, tool: "slow", args: { endMs: 1500 }, load });
  expect(failureCounts(result)).toEqual({ "not-sent": 15 });
  expect(seen().calls).toBe(5);
  expect(result).toMatchObject({
    verdict: "inconclusive",
    generator: { saturated: true, peakInFlight: 5 },
  });
});

test("a server that goes away is an outage, and the run carries on", async () => {
  const { target, stop } = await startSdk("v1 legacy SSE");
  const load = { clients: 4, rate: 50, duration: "3s" };
  const result = await run(
    { target, tool: "echo", load, assert: ["outage < 1s"] },
    afterSeconds(1, stop),
  );
  expect(result.calls.total).toBe(150);
  expect(result.failures.connect.count).toBeGreaterThan(80);
  expect(findingOf(result, "outage < 1s").status).toBe("fail");
  // Back-off: a few attempts for each client, not one for each call.
  expect(result.handshakes.failed).toBeLessThan(45);
});

test("the parts of a plan make up the whole", async () => {
  const { target, seen } = await startSdk("v2 modern");
  const plan = toPlan({
    target,
    tool: "echo",
    load: { clients: 5, rate: 200, arrivals: "poisson", count: 50 },
  });
  const options = { survey: await survey(plan) };
  const parts = await Promise.all(
    [0, 1, 2].map((index) => engine(structuredClone(plan), { index, count: 3 }, options)),
  );
  expect(parts.map(({ steps }) => steps[0].ok)).toEqual([17, 17, 16]);
  expect(mergeSnapshots(structuredClone(parts))).toMatchObject({
    clients: 5,
    steps: [{ ok: 50 }],
    handshakes: { ok: 5 },
  });
  expect(new Set(seen().tokens).size).toBe(50);
});

test("a timer that fires before the agreed start sends no call that goes uncounted", async () => {
  let served = 0;
  const { target } = await startScripted(({ id }, out) => ++served && sendJson(out, response(id)));
  const plan = toPlan({ target, tool: "work", load: { clients: 2, count: 2 } });
  // Timers drop the fraction of a millisecond.
  const options = { survey: await survey(plan), whenToStart: () => 5.99 };
  for (let round = 0; round < 20; round++) await engine(plan, { index: 0, count: 1 }, options);
  expect(served).toBe(40);
});

test("a rate that we cannot keep up is owned up to", async () => {
  const { url } = await startScripted(({ id }, out) => sendJson(out, response(id)));
  const { code, stdout } = await cli(
    "run",
    url,
    "--tool",
    "work",
    "-R",
    "1000000",
    "-d",
    "1s",
    "--max-in-flight",
    "50",
    "--json",
  );
  expect(JSON.parse(stdout)).toMatchObject({
    calls: { total: 1_000_000 },
    generator: { saturated: true },
  });
  expect(code).toBe(3);
});

test("bytes and connections agree with the server's own count", async () => {
  const sockets = new Map();
  const { target } = await startScripted(({ id }, out, { socket }) => {
    sockets.set(socket, sockets.get(socket) ?? socket.bytesWritten);
    sendJson(out, response(id));
  });
  const { traffic } = await run({ target, tool: "work", load: { clients: 3, count: 300 } });
  const total = (pick) => [...sockets].reduce((sum, entry) => sum + pick(...entry), 0);
  expect(traffic.peakConnections).toBe(3);
  expect(traffic.bytesReceived).toBe(total((socket, before) => socket.bytesWritten - before));
  expect(traffic.bytesSent / total((socket) => socket.bytesRead)).toBeCloseTo(0.99, 1);
});
