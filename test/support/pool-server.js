// An official SDK server whose tools share a pool of connections, with metrics. Usage: PORT SLOTS
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { collectDefaultMetrics, Gauge, register } from "prom-client";
import { z } from "zod";

const [port, slots] = process.argv.slice(2).map(Number);
const inUse = new Gauge({ name: "pool_in_use", help: "Connections taken" });
new Gauge({ name: "pool_size", help: "Connections in all" }).set(slots);
collectDefaultMetrics();

const waiting = [];
let taken = 0;

async function query(ms) {
  if (taken === slots) await new Promise((resolve) => waiting.push(resolve));
  else inUse.set(++taken);
  await sleep(ms);
  if (waiting.length > 0) waiting.shift()();
  else inUse.set(--taken);
}

function compute(ms) {
  for (const endMs = performance.now() + ms; performance.now() < endMs; );
}

const inputSchema = z.object({ ms: z.number() });
const handle = toNodeHandler(
  createMcpHandler(() => {
    const server = new McpServer({ name: "pool", version: "1" });
    for (const [name, work] of Object.entries({ query, compute, wait: sleep }))
      server.registerTool(name, { inputSchema }, async ({ ms }) => {
        await work(ms);
        return { content: [] };
      });
    return server;
  }),
);

createServer(async (request, response) =>
  request.url === "/metrics" ? response.end(await register.metrics()) : handle(request, response),
).listen(port, "127.0.0.1");
