import { expect } from "vitest";
import { run, soak } from "../../src/index.ts";
import { waiting } from "../support/concurrent.js";
import { findingOf } from "../support/context.js";
import { response, sendJson, startScripted } from "../support/scripted.js";
import { startSdk } from "../support/sdk.js";
import { atSecond, startServer, statuses } from "../support/soaking.js";

const startTimed = (delayMs) =>
  startScripted(({ id }, out) => setTimeout(() => sendJson(out, response(id)), delayMs()));

waiting("a leaking process fails, and its mended twin passes", async () => {
  const [leaky, mended] = await Promise.all(
    ["leaky", "mended"].map((trait) => startServer("v1 sessions", trait)),
  );
  const load = { duration: "15s", rate: 20, clients: 2, abandon: "100%" };
  const [leak, sound] = await Promise.all([
    soak({
      ...{ target: leaky.target, tool: "echo", load },
      watch: { serverMetrics: [leaky.metrics], gauges: ["mcp_sessions"], coolDown: "2s" },
    }),
    soak({
      ...{ target: mended.target, tool: "echo", load },
      watch: { pids: [mended.child.pid], coolDown: "0s" },
    }),
  ]);
  const ids = ["memory-growth", "handle-growth", "restarts"];
  const report = (result) => ids.map((id) => findingOf(result, id).summary).join("\n");
  expect(statuses(leak, ...ids), report(leak)).toEqual(["fail", "fail", "pass"]);
  // Each session holds 3 MB.
  const { perThousandSessions } = findingOf(leak, "memory-growth").evidence;
  expect(perThousandSessions / 1000 / 2 ** 20).toSatisfy((each) => each > 2 && each < 4.5);
  expect(report(leak)).toMatch(/an hour.*per 1,000 calls.*did not come back/);
  expect(JSON.stringify(leak)).not.toContain("metrics-secret");
  expect(statuses(sound, ...ids), report(sound)).toEqual(["warn", "warn", "pass"]);
  expect(report(sound)).toMatch(/Growth of .* an hour would have shown/);
});

waiting("a slow decline fails, and mere noise passes", async () => {
  let calls = 0;
  const delays = [() => 20 + 5 * calls++, () => 300 + 100 * Math.random()];
  const [declining, noisy] = await Promise.all(
    delays.map(async (delayMs) => {
      const { target } = await startTimed(delayMs);
      return soak({ target, tool: "work", load: { duration: "16s", rate: 10, clients: 2 } });
    }),
  );
  const ids = ["latency-drift", "error-drift", "memory-growth"];
  expect(statuses(declining, ...ids)).toEqual(["fail", "pass", "not-tested"]);
  expect(statuses(noisy, ...ids)).toEqual(["pass", "pass", "not-tested"]);
  expect(noisy.verdict).toBe("pass");
});

waiting("a server that freezes has an outage, though no call fails", async () => {
  let [calls, thawMs] = [0, 0];
  const { target } = await startTimed(() => {
    if (++calls === 30) thawMs = performance.now() + 4000;
    return Math.max(0, thawMs - performance.now());
  });
  const load = { rate: 20, duration: "6s" };
  const result = await run({ target, tool: "work", load, assert: ["outage < 2s"] });
  expect(statuses(result, "errors < 1%", "outage < 2s")).toEqual(["pass", "fail"]);
  expect(result.outages).toContainEqual(expect.objectContaining({ isTotal: true, callsLost: 0 }));
});

waiting(
  "a window can miss a threshold that the whole run meets, and can stop the run",
  async () => {
    let isDown = false;
    const { url } = await startSdk("v2 modern", {
      before: (_request, out) => isDown && out.writeHead(503).end(),
    });
    const goDown = () => {
      isDown = true;
    };
    const assert = ["errors < 90%", "errors{window:1s} < 50%", "p99{window:1s} < 5s"];
    const result = await run(
      { target: url, load: { rate: 20, duration: "1m", stopEarly: true }, assert },
      atSecond(2, goDown),
    );
    expect(statuses(result, "errors < 90%", "errors{window:1s} < 50%")).toEqual([
      "not-tested",
      "fail",
    ]);
    expect(result).toMatchObject({ verdict: "fail", complete: false });
    expect(result.durationMs).toBeLessThan(10_000);
  },
);
