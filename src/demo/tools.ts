import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { BUILT_IN } from "../core/built-in.ts";
import { VERSION } from "../core/version.ts";

const HOUR_MS = 3600e3;
const annotations = { readOnlyHint: true, openWorldHint: false };
const text = (words: string) => ({ content: [{ type: "text" as const, text: words }] });
const upTo = (most: number, usually: number) => z.number().int().min(0).max(most).default(usually);
const tool = <Shape extends z.ZodRawShape>(description: string, shape: Shape) => ({
  description,
  inputSchema: z.object(shape),
  annotations,
});

// Built once: the 2026-07-28 handler makes a server for every request.
const ECHO = tool("Returns its message", { message: z.string().default("hello") });
const SLEEP = tool("Waits in silence, then answers", { ms: upTo(HOUR_MS, 100) });
const PROGRESS = tool(
  "Reports progress at an interval, each report stamped with the server's clock",
  {
    steps: upTo(100_000, 5),
    intervalMs: upTo(HOUR_MS, 100),
    padBytes: upTo(2 ** 20, 0),
  },
);
const FAIL = tool("Fails, for the given share of calls", {
  share: z.number().min(0).max(1).default(1),
});
const LARGE = tool("Returns text of the given size", { bytes: upTo(64 * 2 ** 20, 100_000) });

const NOTIFY = tool(
  "Tells every listening client of this process that the list of tools has changed",
  {},
);

/** Emits `change` when the `notify` tool is called. */
export const changes = new EventEmitter().setMaxListeners(0);

/** For a connection that lasts, on which the server can speak unasked. */
export function createLastingServer(): McpServer {
  const server = createServer();
  const announce = () => void server.server.sendToolListChanged().catch(() => {});
  changes.on("change", announce);
  server.server.onclose = () => void changes.off("change", announce);
  return server;
}

export function createServer(): McpServer {
  const server = new McpServer({ name: BUILT_IN.name, version: VERSION });
  server.registerTool("echo", ECHO, ({ message }) => text(message));
  server.registerTool("sleep", SLEEP, async ({ ms }, { mcpReq: { signal } }) => {
    await sleep(ms, undefined, { signal });
    return text(`slept ${ms} ms`);
  });
  server.registerTool("progress", PROGRESS, async ({ steps, intervalMs, padBytes }, { mcpReq }) => {
    const progressToken = mcpReq._meta?.progressToken;
    for (let progress = 1; progress <= steps; progress++) {
      await sleep(intervalMs, undefined, { signal: mcpReq.signal });
      if (progressToken === undefined) continue;
      const message = new Date().toISOString() + " ".repeat(padBytes);
      await mcpReq.notify({
        method: "notifications/progress",
        params: { progressToken, progress, total: steps, message },
      });
    }
    // A pause before the result keeps it from arriving with the last report.
    await sleep(intervalMs, undefined, { signal: mcpReq.signal });
    return text(`finished at ${new Date().toISOString()}`);
  });
  server.registerTool("fail", FAIL, ({ share }) =>
    Math.random() < share ? { ...text("failed as asked"), isError: true } : text("spared"),
  );
  server.registerTool("notify", NOTIFY, () => {
    changes.emit("change");
    return text("notified");
  });
  server.registerTool("large", LARGE, ({ bytes }) => text("x".repeat(bytes)));
  return server;
}
