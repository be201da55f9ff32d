import { describe, expect, test } from "vitest";
import { run } from "../../src/index.ts";
import { failureCounts, findingOf, supportFile } from "../support/context.js";
import {
  event,
  openStream,
  progress,
  RESULT,
  response,
  routine,
  sendJson,
  startScripted,
  startScriptedLegacy,
} from "../support/scripted.js";

const twice = (target, load) =>
  run({ target, tool: "work", load: { clients: 1, count: 2, timeout: "20s", ...load } });
const json = (make, status) => (call, out) => sendJson(out, make(call), status);
const stream = (make) => (call, out) => openStream(out).end(make(call));
const rpcError = (id) =>
  JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32603, message: "no" } });

test.each([
  ["a wrong id", "protocol", json(({ id }) => response(id + 1))],
  ["a wrong id in a stream", "protocol", stream(({ id }) => event(response(id + 1)))],
  ["the id as a string", "protocol", json(({ id }) => response(String(id)))],
  ["a JSON-RPC error", "rpc-error", json(({ id }) => rpcError(id))],
  ["an error with a null id", "rpc-error", json(() => rpcError(null))],
  ["an error with status 400", "rpc-error", json(({ id }) => rpcError(id), 400)],
  ["isError", "tool-error", json(({ id }) => response(id, { ...RESULT, isError: true }))],
  ["no result", "protocol", json(({ id }) => JSON.stringify({ jsonrpc: "2.0", id }))],
  ["a result with no content", "protocol", json(({ id }) => response(id, {}))],
  [
    "an unknown resultType",
    "protocol",
    json(({ id }) => response(id, { ...RESULT, resultType: "task" })),
  ],
  ["no jsonrpc member", "protocol", json(({ id }) => JSON.stringify({ id, result: RESULT }))],
  ["broken JSON", "protocol", json(() => "{")],
  ["progress as the whole body", "protocol", json(progress)],
  ["202 and no body", "protocol", (_, out) => out.writeHead(202).end()],
  [
    "a page with status 200",
    "protocol",
    (_, out) => out.writeHead(200, { "content-type": "text/html" }).end("<p>Log in"),
  ],
  [
    "endless input_required",
    "protocol",
    json(({ id }) => response(id, { resultType: "input_required", requestState: "s" })),
  ],
  [
    "broken gzip",
    "protocol",
    (_, out) => sendJson(out, "plain", 200, { "content-encoding": "gzip" }),
  ],
  ["a stream with no response", "stream-cut", stream((call) => event(progress(call)))],
  ["a last event never ended", "stream-cut", stream(({ id }) => `data: ${response(id)}\n`)],
  ["401", "auth", json(() => "{}", 401)],
  ["429", "rate-limited", json(() => "{}", 429)],
  ["503", "http", json(() => "{}", 503)],
  ["a large body", "too-large", json(({ id }) => response(id, { content: ["x".repeat(200_000)] }))],
])("%s fails as %s", async (_name, kind, onCall) => {
  const { target } = await startScripted(onCall);
  const result = await twice(target, { maxMessage: "100KB" });
  expect(failureCounts(result)).toEqual({ [kind]: 2 });
  expect(result.verdict).toBe("fail");
});

test.each([
  ["CRLF", stream(({ id }) => `event: message\r\ndata: ${response(id)}\r\n\r\n`)],
  ["lone CRs", (call, out) => openStream(out).write(`data: ${response(call.id)}\r\r`)],
  ["comments", stream(({ id }) => `: hello\n\n:\ndata: ${response(id)}\n: between\n\n`)],
  ["a priming event", stream(({ id }) => `id: 1\nretry: 5\ndata: \n\n${event(response(id))}`)],
  ["multi-line data", stream(({ id }) => `data: ${response(id).replaceAll(",", ",\ndata: ")}\n\n`)],
  ["a byte order mark", stream(({ id }) => `\ufeffdata: ${response(id)}\n\n`)],
  [
    "events of another type",
    stream(({ id }) => `event: ping\ndata: now\n\n${event(response(id))}`),
  ],
  [
    "a charset",
    ({ id }, out) =>
      sendJson(out, response(id), 200, { "content-type": "Application/JSON; charset=utf-8" }),
  ],
  [
    "early hints",
    ({ id }, out) =>
      out.writeEarlyHints({ link: "</a>; rel=preload" }, () => sendJson(out, response(id))),
  ],
  ["Connection: close", ({ id }, out) => sendJson(out, response(id), 200, { connection: "close" })],
  [
    "a reply of 3 MB",
    json(({ id }) => response(id, { content: [{ type: "text", text: "é".repeat(1_500_000) }] })),
  ],
])("%s is no failure", async (_name, onCall) => {
  const { target } = await startScripted(onCall);
  expect((await twice(target)).calls).toMatchObject({ ok: 2, failed: 0 });
});

test("a request of 3 MB arrives whole", async () => {
  const text = "é".repeat(1_500_000);
  const { target } = await startScripted(
    json(({ id, params }) => response(params.arguments.text === text ? id : -1)),
  );
  expect(
    (await run({ target, tool: "work", args: { text }, load: { clients: 1, count: 3 } })).calls.ok,
  ).toBe(3);
});

test("a stream left open after its response succeeds at once, and is closed", async () => {
  let open = 0;
  const { target } = await startScripted(({ id }, out) => {
    open++;
    out.on("close", () => open--);
    openStream(out).write(event(response(id)));
  });
  const result = await run({ target, tool: "work", load: { clients: 1, rate: 20, count: 20 } });
  expect(result.calls.ok).toBe(20);
  expect(result.latencyMs.p50).toBeLessThan(200);
  expect(findingOf(result, "stream-left-open").status).toBe("warn");
  await expect.poll(() => open, { timeout: 10_000 }).toBe(0);
});

test("streams left open hold only a few connections", async () => {
  let [open, most] = [0, 0];
  const { target } = await startScripted(({ id }, out) => {
    most = Math.max(most, ++open);
    out.on("close", () => open--);
    openStream(out).write(event(response(id)));
  });
  expect((await twice(target, { count: 200 })).calls.ok).toBe(200);
  expect(most).toBeLessThan(10);
});

test("a warm-up call that hangs into the measured interval is reported", async () => {
  let calls = 0;
  const { target } = await startScripted(
    ({ id }, out) => calls++ > 0 && sendJson(out, response(id)),
  );
  const result = await twice(target, { clients: 2, warmup: "200ms", timeout: "2s" });
  expect(findingOf(result, "warm-up-failure").evidence).toEqual({
    count: 1,
    examples: ["timeout"],
  });
});

test("a list is followed through every page, an empty cursor included", async () => {
  const pages = {
    undefined: { tools: [{ name: "a" }], nextCursor: "" },
    "": { tools: [], nextCursor: "last" },
  };
  const answer = (message) =>
    (message.method === "tools/list" && pages[message.params.cursor]) || routine(message);
  const { target } = await startScripted(
    json(({ id }) => response(id)),
    answer,
  );
  expect((await twice(target)).calls.ok).toBe(2);
});

describe("on legacy SSE", () => {
  test("a reply may beat its 202", async () => {
    const { target } = await startScriptedLegacy(({ id }, events, out) => {
      events.write(event(response(id)));
      setTimeout(() => out.writeHead(202).end(), 100);
    });
    expect((await twice(target)).calls).toMatchObject({ ok: 2, failed: 0 });
  });

  test("an unknown id is counted apart, and its call times out", async () => {
    const { target } = await startScriptedLegacy(({ id }, events, out) => {
      out.writeHead(202).end();
      events.write(event(response(id + 100)));
    });
    const result = await twice(target, { clients: 2, timeout: "1s" });
    expect(failureCounts(result)).toEqual({ timeout: 2 });
    expect(findingOf(result, "unknown-id").evidence.count).toBe(2);
  });

  test("a lost stream fails each pending call once", async () => {
    let pending = 0;
    const { target } = await startScriptedLegacy((_call, events, out) => {
      out.writeHead(202).end();
      if (++pending === 5) events.end();
    });
    expect(failureCounts(await twice(target, { rate: 100, count: 5 }))).toEqual({
      "stream-cut": 5,
    });
  });

  test("an endpoint on another origin is refused", async () => {
    const { target } = await startScriptedLegacy(
      () => {},
      () => "http://127.0.0.1:9/messages?session=private",
    );
    await expect(twice(target)).rejects.toThrow(
      /another origin: http:\/\/127.0.0.1:9\/messages\?session=\*\*\*/,
    );
  });
});

describe("on stdio", () => {
  const faulty = (...args) => ({
    command: [process.execPath, supportFile("scripted-stdio.js"), ...args],
  });
  const calls = (target, count = 2) => twice(target, { count });

  test("stray lines are counted and shown as text", async () => {
    const result = await calls(faulty("chatty"));
    expect(result.calls.ok).toBe(2);
    expect(findingOf(result, "stray-output").evidence).toEqual({
      count: 1,
      examples: ["Server listening \ufffd[31mnow"],
    });
  });

  test.each(["logs-json", "exits-on-probe", "ignores-probe"])(
    "a server that is %s still runs",
    async (fault) => {
      expect(await calls(faulty(fault))).toMatchObject({
        calls: { ok: 2 },
        target: { protocolVersion: "2025-06-18" },
      });
    },
  );

  test("a crash fails its call, quotes stderr, and the process is replaced", async () => {
    const result = await calls(faulty("crashes"), 5);
    expect(result.calls).toMatchObject({ ok: 4, failed: 1 });
    expect(result.failures["process-exit"].examples[0].message).toBe(
      "the server exited with code 1: Error: out of cheese",
    );
  });
});
