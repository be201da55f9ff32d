import { once } from "node:events";
import { expect } from "vitest";
import { startRelay } from "../../src/demo/relay.ts";
import { soak } from "../../src/index.ts";
import { alone, waiting } from "../support/concurrent.js";
import { findingOf } from "../support/context.js";
import { STICK_TABLE, startProxy } from "../support/proxies.js";
import { startSdk } from "../support/sdk.js";
import { atSecond, startServer } from "../support/soaking.js";

// The other tests start servers and threads in this process, and its stalls would excuse the lost calls.
alone(
  "losing one of two backends behind HAProxy is one outage, and the run recovers",
  async (context) => {
    const backends = [await startSdk("v1 sessions"), await startSdk("v1 sessions")];
    const lines = [
      "retries 0",
      "balance leastconn",
      "default-server check inter 500ms fall 2",
      ...STICK_TABLE,
    ];
    const { port } = await startProxy(context, "HAProxy", lines, backends);
    const load = { clients: 10, rate: 40, duration: "8s", sessionFlows: 1e6 };
    const result = await soak(
      { target: `http://127.0.0.1:${port}/mcp`, tool: "echo", load },
      atSecond(3, () => backends[0].stop()),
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
    expect(outage.startMs).toSatisfy((ms) => ms > 1000 && ms < 6000);
    expect(outage.recoveredAfterMs).toBeLessThan(3000);
    expect(result.calls.total).toBe(320);
    expect(result.windows[7].failed).toBe(0);
  },
);

for (const kind of ["v1 legacy SSE", "v1 sessions", "v2 modern"]) {
  waiting(`${kind}: drops at one age are a timeout`, async () => {
    const relay = await startRelay([(await startSdk(kind)).origin], { idleMs: 2000 });
    const load = { clients: 1, rate: 2, streams: 10, duration: "8s" };
    const cut = await soak({ target: `${relay.origin}/mcp`, load }).finally(relay.stop);
    const [timeout] = findingOf(cut, "dropped-streams").evidence.clusters;
    expect(timeout.cause).toBe("timeout");
    expect(timeout.valueMs).toSatisfy((ms) => ms > 1500 && ms < 3500);
  });
}

waiting("a restart drops the streams at one moment, and shows in the metrics", async () => {
  const { child, port, target, metrics } = await startServer("v1 sessions");
  const stop = new AbortController();
  let restarted;
  const restart = async () => {
    child.kill("SIGKILL");
    await once(child, "exit");
    await startServer("v1 sessions", undefined, port);
  };
  const result = await soak(
    {
      target,
      load: { clients: 1, rate: 2, streams: 20, duration: "40s" },
      watch: { serverMetrics: [metrics] },
    },
    {
      signal: stop.signal,
      onProgress({ elapsedMs }) {
        if (elapsedMs >= 1000) restarted ??= restart();
      },
      onCheckpoint: ({ durationMs, snapshot: { streams, resources } }) =>
        durationMs > 8000 &&
        resources[0].restartsMs?.length > 0 &&
        streams.open.at(-1)[1] > 10 &&
        stop.abort(),
    },
  );
  await restarted;
  expect(findingOf(result, "dropped-streams").evidence).toMatchObject({
    dropped: 20,
    clusters: [{ cause: "restart", count: 20 }],
  });
  expect(result.snapshot.streams.open.at(-1)[1]).toBeGreaterThan(10);
  expect(findingOf(result, "restarts").evidence.restartsMs.length).toBe(1);
});

waiting("a quiet client keeps no connection but its stream", async () => {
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
