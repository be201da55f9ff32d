import { randomBytes } from "node:crypto";
import { createServer as createHttp2Server } from "node:http2";
import { connect, createServer } from "node:net";
import { json } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { expect } from "vitest";
import { run } from "../../src/index.ts";
import { waiting } from "../support/concurrent.js";
import { failureCounts, listen, serveHttp } from "../support/context.js";
import { faultyHandler } from "../support/faults.js";
import { cli } from "../support/programs.js";
import { response, sendJson } from "../support/scripted.js";

const sound = (kind) => faultyHandler(kind, [], "none");
const startHttp2 = (handler) => listen(createHttp2Server(handler));
const call = (target, load) =>
  run({ target, tool: "work", load: { clients: 1, count: 1, ...load } });

/** Passes bytes on, but never an end. It ignores the connections whose numbers are `ignored`. */
async function startRelay({ port }, ignored = []) {
  let accepted = 0;
  const relay = createServer({ allowHalfOpen: true }, (near) => {
    near.on("error", () => {});
    if (ignored.includes(++accepted)) return;
    const far = connect(port, "127.0.0.1").on("error", () => {});
    near.pipe(far).pipe(near, { end: false });
  });
  return (await listen(relay)).origin;
}

waiting("an HTTP/2 connection that never greets is replaced", async () => {
  const url = await startRelay(await startHttp2(sound("JSON")), [2]);
  const result = await call({ url, http2: true, protocol: "2026-07-28" }, { timeout: "30s" });
  expect(result.handshakes).toMatchObject({ ok: 1, failed: 1 });
  expect(result.calls.ok).toBe(1);
});

waiting("a server that says GOAWAY and never closes does not keep the process alive", async () => {
  const handle = sound("JSON");
  const server = await startHttp2((request, out) => {
    request.stream.session.goaway();
    return handle(request, out);
  });
  const url = await startRelay(server);
  expect((await cli("run", url, "--http2", "-c", "1", "-n", "3")).code).toBe(0);
});

waiting("a header that HTTP/2 forbids is named", async () => {
  const { origin: url } = await startHttp2(sound("JSON"));
  await expect(
    call({ url, http2: true, headers: { "Proxy-Connection": "close" } }),
  ).rejects.toThrow(/proxy-connection/);
});

waiting("an event id that no header can carry fails its call", async () => {
  const handle = sound("sessions");
  const { origin: url } = await serveHttp((request, out) =>
    request.headers["content-length"] > 500
      ? out
          .writeHead(200, { "content-type": "text/event-stream" })
          .end("id: \x01\nretry: 1\ndata:\n\n")
      : handle(request, out),
  );
  const load = { clients: 1, count: 1 };
  const result = await run({ target: { url }, tool: "work", args: { a: "x".repeat(500) }, load });
  expect(failureCounts(result)).toEqual({ "stream-cut": 1 });
});

waiting("a DELETE that is never answered does not keep its connection", async () => {
  const handle = sound("sessions");
  const open = { now: 0, most: 0, ever: 0 };
  const { origin: url } = await serveHttp((request, out) => {
    if (request.headers["content-length"] > 500) return out.writeHead(404).end();
    if (request.method !== "DELETE") return handle(request, out);
    Object.assign(open, { most: Math.max(open.most, ++open.now), ever: open.ever + 1 });
    out.on("close", () => open.now--);
  });
  const load = { clients: 1, rate: 0.5, count: 4 };
  await run({ target: { url }, tool: "work", args: { a: "x".repeat(500) }, load });
  expect(open.ever).toBeGreaterThan(3);
  expect(open.most).toBeLessThan(4);
});

waiting("a GET stream that is rate limited is asked for again", async () => {
  const handle = sound("sessions");
  let gets = 0;
  const { origin: url } = await serveHttp((request, out) =>
    request.method === "GET" && ++gets === 1 ? out.writeHead(429).end() : handle(request, out),
  );
  await call({ url }, { rate: 1, count: 3 });
  expect(gets).toBe(2);
});

waiting("an HTTP/2 reply that is still being decoded survives its connection", async () => {
  const handle = sound("JSON");
  const content = [{ type: "text", text: randomBytes(1e6).toString("hex") }];
  const sockets = new Map();
  const { origin: url, server } = await startHttp2((request, out) => {
    if (request.headers["mcp-method"] !== "tools/call") return handle(request, out);
    const socket = sockets.get(request.socket.remotePort);
    out.stream.on("close", () => setImmediate(() => socket.end()));
    void json(request).then(({ id }) => {
      const body = gzipSync(response(id, { content }), { level: 1 });
      sendJson(out, body, 200, { "content-encoding": "gzip" });
    });
  });
  server.prependListener("connection", (socket) => sockets.set(socket.remotePort, socket));
  expect((await call({ url, http2: true }, { clients: 4, count: 4 })).calls.ok).toBe(4);
});
