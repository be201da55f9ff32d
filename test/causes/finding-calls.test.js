import { setTimeout as sleep } from "node:timers/promises";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { context, propagation, trace } from "@opentelemetry/api";
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-node";
import { expect } from "vitest";
import { waiting } from "../support/concurrent.js";
import { onTestFinished, serveHttp } from "../support/context.js";
import { inProcess } from "../support/in-process.js";
import { response, sendJson, startScripted } from "../support/scripted.js";
import { startSdk } from "../support/sdk.js";

const run = async (...argv) => JSON.parse((await inProcess("run", ...argv, "--json")).stdout);
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

waiting("one slow call among many is found in the server's log, from any thread", async () => {
  const log = [];
  const { url } = await startScripted(async ({ id }, out) => {
    const isPlanted = id % 2 === 1 && log.length >= 40 && !log.some((one) => one.isPlanted);
    const requestId = `request-${log.push({ id, isPlanted, atMs: Date.now() }) - 1}`;
    if (isPlanted) await sleep(1500);
    sendJson(out, response(id), 200, { "x-request-id": requestId, "x-pod": "pod-2" });
  });
  const flags = ["--workers", 2, "--instance-header", "x-pod"];
  const { slowest, steps } = await run(url, "--tool", "work", "-n", 120, ...flags);
  const at = log.findIndex(({ isPlanted }) => isPlanted);
  const [found] = slowest;
  expect(log.filter(({ id }) => id === found.id)).toEqual([log[at]]);
  expect(found).toMatchObject({ step: "work", requestId: `request-${at}`, instance: "pod-2" });
  const { waiting, connecting, headers, events } = found.spentMs;
  expect(waiting + connecting + headers + events).toBeCloseTo(found.latencyMs, 1);
  expect(headers).toBeGreaterThan(1490);
  // The request reached the server after the start, and before all that was not the planted wait.
  const afterMs = log[at].atMs - Date.parse(found.startedAt);
  expect(afterMs).toBeGreaterThanOrEqual(-2);
  expect(afterMs).toBeLessThan(found.latencyMs - 1490);
  expect(steps[0].slowest).toEqual(slowest);
  const odd = log.map(({ id }) => id).filter((id) => id % 2 === 1);
  expect(new Set(odd).size).toBe(odd.length);
});

waiting("with the SDK's OpenTelemetry on, the slowest call's trace id finds its span", async () => {
  const spans = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] }).register();
  onTestFinished(() => [trace, context, propagation].map((api) => api.disable()));
  let calls = 0;
  const handle = toNodeHandler(
    createMcpHandler(() => {
      const server = new McpServer({ name: "traced", version: "1" }, { openTelemetry: true });
      server.registerTool("work", {}, async () => {
        if (++calls === 7) {
          trace.getActiveSpan().setAttribute("planted", true);
          await sleep(1500);
        }
        return { content: [] };
      });
      return server;
    }),
  );
  const headers = [];
  const { origin } = await serveHttp((request, out) => {
    headers.push(request.headers.traceparent);
    void handle(request, out);
  });
  const { slowest } = await run("--traceparent", `${origin}/mcp`, "--tool", "work", "-n", 20);
  const [{ traceId, id }] = slowest;
  expect(
    spans.getFinishedSpans().filter((span) => span.spanContext().traceId === traceId),
  ).toMatchObject([{ attributes: { planted: true, "jsonrpc.request.id": `${id}` } }]);
  expect(headers.filter((one) => one?.startsWith(`00-${traceId}-`))).toHaveLength(1);
  expect(new Set(headers.filter(Boolean)).size).toBe(20);
});

waiting("a share of calls is traced, alike in both places, and none unless asked", async () => {
  const seen = [];
  const { url } = await startScripted(({ id, params }, out, request) => {
    seen.push([params._meta.traceparent, request.headers.traceparent]);
    sendJson(out, response(id));
  });
  await run(url, "--tool", "work", "-n", 20);
  expect(seen.splice(0).flat().filter(Boolean)).toEqual([]);
  await run(url, "--tool", "work", "-n", 200, "--seed", 1, "--traceparent", "25%");
  const traced = seen.filter((places) => places.some(Boolean));
  expect(Math.abs(traced.length - 50)).toBeLessThan(20);
  for (const [inMeta, inHeader] of traced) {
    expect(inMeta).toMatch(/^00-[\da-f]{32}-[\da-f]{16}-01$/);
    expect(inHeader).toBe(inMeta);
  }
});

waiting(
  "a header's placeholders are filled anew for every request, in run and in check",
  async () => {
    const { url, requests } = await startSdk("v2 sessions");
    const flags = ["x-request-id: ${uuid}", "x-user: u${client}", "x-key: a${b}"].flatMap(
      (line) => ["-H", line],
    );
    const valuesOf = (name) => requests.map(({ headers }) => headers[name]);
    await run(url, "--tool", "echo", "-c", 2, "-n", 6, ...flags);
    expect(new Set(valuesOf("x-user"))).toEqual(new Set(["u1", "u2"]));
    expect(new Set(requests.map(({ method }) => method))).toEqual(
      new Set(["POST", "GET", "DELETE"]),
    );
    const inRun = requests.length;
    await inProcess("check", url, "--only", "connect", ...flags);
    expect(requests.length).toBeGreaterThan(inRun);
    expect(valuesOf("x-request-id").filter((one) => !UUID.test(one))).toEqual([]);
    expect(new Set(valuesOf("x-request-id")).size).toBe(requests.length);
    expect(new Set(valuesOf("x-key"))).toEqual(new Set(["a${b}"]));
  },
);

waiting(
  "a call with no response has the request id that we sent, and no secret beside it",
  async () => {
    const sent = [];
    const { url } = await startScripted((_, __, { headers }) => sent.push(headers["x-request-id"]));
    const flags = ["-n", 1, "--timeout", "1500ms", "-H", "x-request-id: k3yZx81Qpw7-${uuid}"];
    const result = await run(url, "--tool", "work", ...flags);
    for (const { requestId } of [result.slowest[0], result.failures.timeout.examples[0]])
      expect(requestId).toContain(sent[0].slice(-36));
    expect(JSON.stringify(result)).not.toContain("k3yZx81Qpw7");
  },
);

waiting("the report blames the commonest message, not the first", async () => {
  let calls = 0;
  const { url } = await startScripted(({ id }, out) => {
    const text = ++calls <= 3 ? "cache not warm" : `pool exhausted after ${calls} ms`;
    sendJson(out, response(id, { content: [{ type: "text", text }], isError: true }));
  });
  const { stdout } = await inProcess("run", url, "--tool", "work", "-n", 50, "-c", 1);
  expect(stdout).toMatch(
    /47 × the tool failed: pool exhausted after 4 ms\n +such as work at \S+\.\d{3}Z, id 1000007\n +3 × the tool failed: cache not warm/,
  );
});
