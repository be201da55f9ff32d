import { createServer } from "node:http";
import { expect, test } from "vitest";
import { WebSocketServer } from "ws";
import { run, StartError } from "../../src/index.ts";
import { failureCounts, freePort, listen, supportFile } from "../support/context.js";
import { execute } from "../support/programs.js";
import { startSdk } from "../support/sdk.js";
import { newSeen, v1Server } from "../support/sdk-tools.js";

test("the library prints nothing, sets no exit code, and lets the process end", async () => {
  const { url } = await startSdk("v1 sessions");
  const program = `
    import { check, run } from "mcp-soak";
    const failed = await run({ target: "${url}", tool: "fail", load: { count: 3 } });
    const checked = await check({ target: { url: "${url}" }, only: ["connect"] });
    const refused = await run({ target: "${url}", tool: "none" }).catch((error) => error.name);
    console.log(failed.verdict, checked.verdict, refused);`;
  const ended = await execute([process.execPath, "--input-type=module", "-e", program], {
    cwd: supportFile("../.."),
  });
  expect(ended).toEqual({ code: 0, stdout: "fail pass StartError\n", stderr: "" });
});

test("progress events arrive, and an AbortSignal gives the partial result", async () => {
  const { url } = await startSdk("v2 modern");
  const stop = new AbortController();
  const kinds = [];
  const onProgress = ({ kind }) => kinds.push(kind) && kind === "tick" && stop.abort();
  const result = await run(
    { target: url, tool: "echo", load: { rate: 20, duration: "1h" } },
    { signal: stop.signal, onProgress },
  );
  expect([...new Set(kinds)].slice(-3)).toEqual(["opening", "started", "tick"]);
  expect(result).toMatchObject({ complete: false, verdict: "inconclusive" });
  expect(result.calls.ok).toBeGreaterThan(10);
});

const module = supportFile("../../examples/websocket-transport.js");

async function startWebSocketServer() {
  const seen = newSeen();
  const { port, server } = await listen(createServer());
  const sockets = new WebSocketServer({ server }).on("connection", (socket) => {
    const transport = {
      start: async () => {},
      close: async () => {},
      send: async (message) => socket.send(JSON.stringify(message)),
    };
    socket.on("message", (data) => transport.onmessage(JSON.parse(data)));
    void v1Server(seen).connect(transport);
  });
  return {
    target: { module, options: { url: `ws://127.0.0.1:${port}/?key=private-value` } },
    seen,
    sockets,
  };
}

test("the example WebSocket transport carries a run", async () => {
  const { target, seen, sockets } = await startWebSocketServer();
  const result = await run({
    target,
    tool: "slow",
    args: { progressAtMs: [5], endMs: 10 },
    load: { clients: 3, count: 30 },
  });
  expect(result).toMatchObject({
    verdict: "pass",
    target: { transport: "custom" },
    calls: { ok: seen.calls },
    eventGapMs: { count: 30 },
  });
  expect(JSON.stringify(result)).not.toContain("private");
  await expect.poll(() => sockets.clients.size).toBe(0);
});

test("a channel that closes fails its call, and is opened again", async () => {
  const { target, seen, sockets } = await startWebSocketServer();
  const running = run({
    target,
    tool: "slow",
    args: { endMs: 500 },
    load: { clients: 1, count: 2 },
  });
  await expect.poll(() => seen.calls, { timeout: 20_000 }).toBe(1);
  for (const socket of sockets.clients) socket.terminate();
  const result = await running;
  expect([result.calls.ok, failureCounts(result)]).toEqual([1, { "stream-cut": 1 }]);
});

test("a transport that cannot load or connect is a StartError", async () => {
  await expect(run({ target: { module: "./missing.js" } })).rejects.toThrow(StartError);
  await expect(
    run({ target: { module, options: { url: `ws://127.0.0.1:${await freePort()}` } } }),
  ).rejects.toThrow(/ECONNREFUSED/);
});

test("an error from onProgress ends the job, and is thrown to its caller", async () => {
  const { url } = await startSdk("v2 modern");
  const onProgress = ({ kind }) => {
    if (kind === "tick") throw new Error("mine");
  };
  const running = run({ target: url, load: { rate: 20, duration: "1h" } }, { onProgress });
  await expect(running).rejects.toThrow("mine");
});
