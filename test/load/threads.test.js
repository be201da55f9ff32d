import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { run } from "../../src/index.ts";
import { CLIENT, startProtected } from "../support/authorization.js";
import { findingOf, scratch } from "../support/context.js";
import { response, sendJson, startScripted } from "../support/scripted.js";
import { startSdk } from "../support/sdk.js";

test.each([{}, { rate: 500 }])(
  "three workers send exactly the requests that one does, with %o",
  async (more) => {
    const file = scratch();
    writeFileSync(
      file("rows.csv"),
      `n\n${Array.from({ length: 100 }, (_, row) => row).join("\n")}`,
    );
    const sent = async (workers) => {
      const { target, seen } = await startSdk("v1 sessions");
      const scenario = {
        target,
        data: { rows: file("rows.csv") },
        tool: "echo",
        args: { message: "${rows.n} ${uuid}" },
      };
      const result = await run(
        { ...scenario, load: { clients: 7, count: 100, seed: 1, workers, ...more } },
        { trace: file("trace") },
      );
      expect(result).toMatchObject({
        calls: { ok: 100 },
        latencyMs: { count: 100 },
        handshakes: { ok: 7 },
      });
      expect(readFileSync(file("trace"), "utf8")).toContain("tools/call");
      expect(seen().sessions.size).toBe(0);
      return seen().messages.sort();
    };
    expect(await sent(3)).toEqual(await sent(1));
  },
);

test("arrivals from several workers stay evenly spaced, and their seconds are reported once", async () => {
  const arrivalsMs = [];
  const { target } = await startScripted(
    ({ id }, out) => arrivalsMs.push(performance.now()) && sendJson(out, response(id)),
  );
  const ticks = [];
  await run(
    { target, tool: "work", load: { rate: 5, duration: "4s", workers: 4 } },
    { onProgress: (event) => event.kind === "tick" && ticks.push(event) },
  );
  const gapsMs = arrivalsMs
    .slice(1)
    .map((ms, index) => ms - arrivalsMs[index])
    .sort((a, b) => a - b);
  // Evenly, each gap is 200 ms. Workers that kept their own time would send four at once.
  expect(gapsMs[Math.floor(gapsMs.length / 3)]).toBeGreaterThan(80);
  expect(ticks.slice(0, 2).map(({ elapsedMs }) => elapsedMs)).toEqual([1000, 2000]);
  expect(ticks.at(-1).ok).toBe(20);
});

test("workers share one refresh token, which rotates", async () => {
  const { url, issued, refreshToken } = await startProtected("v2 modern", { lifetimeS: 3 });
  const auth = { ...CLIENT, refreshToken: await refreshToken() };
  const result = await run({
    target: { url, auth },
    tool: "echo",
    load: { rate: 20, duration: "4s", workers: 3 },
  });
  expect(result.calls).toMatchObject({ ok: 80, failed: 0 });
  expect(issued.length).toBeLessThan(8);
});

test("a worker that dies fails the run, and the rest is kept", async () => {
  const module = scratch()("dying.mjs");
  writeFileSync(
    module,
    `import { workerData } from "node:worker_threads";
     export default ({ receive }) => ({
       close() {},
       send(text) {
         const { id, method } = JSON.parse(text);
         const result = { supportedVersions: ["2026-07-28"], tools: [], resultType: "complete", ttlMs: 0, cacheScope: "private" };
         const isDoomed = workerData?.part.index === 1 && method === "tools/list";
         setImmediate(() => { if (isDoomed) throw new Error("out of luck"); receive(JSON.stringify({ jsonrpc: "2.0", id, result })); });
       },
     });`,
  );
  const result = await run({
    target: { module, protocol: "2026-07-28" },
    load: { rate: 100, count: 40, workers: 2 },
  });
  expect(result).toMatchObject({ verdict: "fail", complete: false, calls: { ok: 20 } });
  expect(findingOf(result, "worker-died").summary).toContain("out of luck");
});

test("--start-at holds the load until then", async () => {
  const { target } = await startSdk("v2 modern");
  const startAt = new Date(Date.now() + 2000).toISOString();
  const result = await run({ target, load: { count: 1, startAt } });
  expect(Math.abs(Date.parse(result.startedAt) - Date.parse(startAt))).toBeLessThan(100);
  expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(startAt));
});
