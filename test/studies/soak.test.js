import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { startRelay } from "../../src/demo/relay.ts";
import { run, soak } from "../../src/index.ts";
import { findingOf, freePort, scratch, supportFile } from "../support/context.js";
import { cli, LAUNCHER, startProgram } from "../support/programs.js";
import { STICK_TABLE, startProxy } from "../support/proxies.js";
import { startSdk } from "../support/sdk.js";

async function startServer(kind, trait, port) {
  const at = port ?? (await freePort());
  const child = await startProgram(
    [process.execPath, supportFile("soak-server.js"), at, kind, ...(trait ? [trait] : [])],
    at,
  );
  const metrics = {
    url: `http://127.0.0.1:${at}/metrics`,
    headers: { Authorization: "Bearer metrics-secret" },
  };
  return { child, port: at, target: `http://127.0.0.1:${at}/mcp`, metrics };
}

const atSecond = (second, action) => ({
  onProgress: ({ kind, elapsedMs }) => kind === "tick" && elapsedMs === second * 1000 && action(),
});
const statuses = (result, ...ids) => ids.map((id) => findingOf(result, id).status);

test("in 40 s under the defaults, a leak and a slow decline fail, and their sound twins pass", {
  timeout: 120_000,
}, async () => {
  const [leaky, mended] = [
    await startServer("v1 sessions", "leaky"),
    await startServer("v1 sessions", "mended"),
  ];
  const delayed = (delayMs) => async () => {
    const { url, seen } = await startSdk("v1 sessions");
    Object.defineProperty(seen(), "gate", { get: () => sleep(delayMs(seen().calls)) });
    return soak({ target: url, tool: "echo", load: { duration: "40s", rate: 20 } });
  };
  const load = { duration: "40s" };
  const [leak, sound, declining, noisy] = await Promise.all([
    soak({
      target: leaky.target,
      tool: "echo",
      load,
      watch: { serverMetrics: [leaky.metrics], gauges: ["mcp_sessions"], coolDown: "2s" },
    }),
    soak({
      target: mended.target,
      tool: "echo",
      load,
      watch: { pids: [mended.child.pid], coolDown: "0s" },
    }),
    delayed((calls) => 20 + calls / 2)(),
    delayed(() => 20 + 100 * Math.random())(),
  ]);
  expect(statuses(leak, "memory-growth", "handle-growth", "restarts")).toEqual([
    "fail",
    "fail",
    "pass",
  ]);
  // Half of the sessions are left behind, with a megabyte each.
  expect(findingOf(leak, "memory-growth").evidence.perThousandSessions / 2 ** 30).toBeCloseTo(
    0.6,
    0,
  );
  expect(findingOf(leak, "memory-growth").summary).toMatch(
    /an hour.*per 1,000 calls.*did not come back/,
  );
  expect(JSON.stringify(leak)).not.toContain("metrics-secret");
  expect(statuses(sound, "memory-growth", "handle-growth", "restarts")).toEqual([
    "pass",
    "pass",
    "pass",
  ]);
  expect(findingOf(sound, "memory-growth").summary).toMatch(
    /Growth of .* an hour would have shown/,
  );
  expect(
    statuses(declining, "latency-drift", "error-drift", "memory-growth"),
    findingOf(declining, "latency-drift").summary,
  ).toEqual(["fail", "pass", "not-tested"]);
  expect(statuses(noisy, "latency-drift")).toEqual(["pass"]);
  expect(noisy.verdict).toBe("pass");
});

test("killing one of two backends behind HAProxy is one outage, and the run recovers", async (context) => {
  const backends = [await startServer("v1 sessions"), await startServer("v1 sessions")];
  const lines = [
    "retries 0",
    "balance leastconn",
    "default-server check inter 300ms fall 2",
    ...STICK_TABLE,
  ];
  const { port } = await startProxy(context, "HAProxy", lines, backends);
  const load = { clients: 10, rate: 100, duration: "8s", sessionFlows: 1e6 };
  const result = await soak(
    { target: `http://127.0.0.1:${port}/mcp`, tool: "echo", load },
    atSecond(3, () => backends[0].child.kill("SIGKILL")),
  );

  const [outage, ...others] = result.outages;
  expect(others).toEqual([]);
  expect(outage).toMatchObject({
    isTotal: false,
    callsLost: result.calls.failed,
    sessionsLost: result.handshakes.ok - 10,
  });
  expect(outage.sessionsLost).toBeGreaterThan(1);
  expect(outage.sessionsLost).toBeLessThan(9);
  expect(outage.startMs).toBeCloseTo(3300, -3);
  expect(outage.recoveredAfterMs).toBeLessThan(3000);
  expect(result.calls.total).toBe(800);
  expect(result.windows[7].failed).toBe(0);
});

test.each(["v1 legacy SSE", "v1 sessions", "v2 modern"])(
  "%s: drops at one age are a timeout, and at one moment a restart",
  async (kind) => {
    const [steady, restarting] = [await startServer(kind), await startServer(kind)];
    const relay = await startRelay([`http://127.0.0.1:${steady.port}`], { idleMs: 3000 });
    const load = { clients: 1, rate: 5, streams: 20, duration: "6s" };
    const restart = async () => {
      restarting.child.kill("SIGKILL");
      await sleep(100);
      await startServer(kind, undefined, restarting.port);
    };
    const [cut, restarted] = await Promise.all([
      soak({ target: `${relay.origin}/mcp`, load }).finally(relay.stop),
      soak(
        {
          target: restarting.target,
          load,
          watch: { serverMetrics: [restarting.metrics], coolDown: "0s" },
        },
        atSecond(1, restart),
      ),
    ]);
    const [timeout] = findingOf(cut, "dropped-streams").evidence.clusters;
    expect(timeout.cause).toBe("timeout");
    expect(timeout.valueMs).toBeCloseTo(3000, -3);
    expect(findingOf(restarted, "dropped-streams").evidence).toMatchObject({
      dropped: 20,
      clusters: [{ cause: "restart", count: 20 }],
    });
    expect(restarted.snapshot.streams.open.at(-1)[1]).toBeGreaterThan(10);
    expect(findingOf(restarted, "restarts").evidence.restartsMs.length).toBe(1);
  },
);

test("a quiet client keeps no connection but its stream", async () => {
  const { url, server } = await startSdk("v1 sessions");
  let open;
  const count = () =>
    server.getConnections((_error, connections) => {
      open = connections;
    });
  const result = await soak(
    { target: url, load: { clients: 1, rate: 1, streams: 30, duration: "2s" } },
    atSecond(1, count),
  );
  expect(open).toBeGreaterThanOrEqual(30);
  expect(open).toBeLessThan(36);
  expect(findingOf(result, "dropped-streams").status).toBe("pass");
});

test("stdio servers are watched unasked, and a source that cannot be read leaves the verdict open", async () => {
  const load = { clients: 2, rate: 10, duration: "2s" };
  const { snapshot } = await soak({
    target: { command: [process.execPath, LAUNCHER, "serve", "--stdio"] },
    load,
  });
  expect(snapshot.resources[0].gauges[0].processes[0].at(-1)[1]).toBeGreaterThan(2 * 30 * 2 ** 20);
  const { target, metrics } = await startServer("v2 modern");
  const unread = await soak({ target, load, watch: { serverMetrics: [metrics.url] } });
  expect(findingOf(unread, "memory-growth").summary).toContain("HTTP 401");
  expect(unread.verdict).toBe("inconclusive");
});

test("a window can miss a threshold that the whole run meets, and can stop the run", async () => {
  let isDown = false;
  const { url } = await startSdk("v2 modern", {
    before: (_request, out) => isDown && out.writeHead(503).end(),
  });
  const goDown = () => {
    isDown = true;
  };
  const assert = ["errors < 90%", "errors{window:1s} < 50%", "p99{window:1s} < 5s"];
  const result = await run(
    { target: url, load: { rate: 50, duration: "1m", stopEarly: true }, assert },
    atSecond(2, goDown),
  );
  expect(statuses(result, "errors < 90%", "errors{window:1s} < 50%")).toEqual([
    "not-tested",
    "fail",
  ]);
  expect(result).toMatchObject({ verdict: "fail", complete: false });
  expect(result.durationMs).toBeLessThan(6000);
});

test("after kill -9 the last checkpoint opens, and Prometheus was served meanwhile", async () => {
  const { url, seen } = await startSdk("v2 modern");
  const [file, port] = [scratch(), await freePort()];
  const running = cli(
    "soak",
    url,
    "--tool",
    "echo",
    "-R",
    "20",
    "-d",
    "1m",
    "-o",
    file("soak.json"),
    "--prometheus",
    port,
  );
  running.child.stdout.destroy();
  running.catch(() => {});
  await expect
    .poll(() => JSON.parse(readFileSync(file("soak.json"))).calls.ok, {
      timeout: 20_000,
      interval: 200,
    })
    .toBeGreaterThan(20);
  const scraped = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  running.child.kill("SIGKILL");
  const ok = Number(/^mcp_soak_calls_total\{step="echo",outcome="ok"\} (\d+)$/m.exec(scraped)[1]);
  expect(seen().calls - ok).toBeLessThan(20);
  expect(scraped).toContain(`mcp_soak_latency_seconds_bucket{step="echo",le="+Inf"} ${ok}`);
  expect((await cli("report", file("soak.json"), "-o", file("soak.html"))).stdout).toMatch(
    /^INCONCLUSIVE.*did not reach its end/s,
  );
});

test("a suspended generator does not read its sleep as latency, and SIGTERM gives the partial result", async () => {
  const { url, seen } = await startSdk("v2 modern");
  const flags = [
    "--tool",
    "slow",
    "--args",
    '{"endMs":300}',
    "-R",
    "20",
    "-d",
    "1m",
    "--timeout",
    "2s",
    "--json",
    "-o",
    scratch()("soak.json"),
  ];
  const running = cli("soak", url, ...flags);
  const after = (calls) =>
    expect.poll(() => seen().calls, { timeout: 20_000 }).toBeGreaterThan(calls);
  await after(10);
  running.child.kill("SIGSTOP");
  await sleep(5500);
  running.child.kill("SIGCONT");
  await after(30);
  running.child.kill("SIGTERM");
  const { code, stdout } = await running;
  const result = JSON.parse(stdout);
  expect(code).toBe(130);
  expect(result.latencyMs.max).toBeLessThan(2000);
  expect(result.calls).toMatchObject({
    failed: 0,
    total: expect.toSatisfy((total) => total < 100),
  });
  expect(findingOf(result, "suspended").status).toBe("warn");
});
