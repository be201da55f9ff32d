import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { constants, createBrotliCompress, createGzip, gzipSync } from "node:zlib";
import { createProxy } from "proxy";
import { expect, test } from "vitest";
import { run } from "../../src/index.ts";
import { certificate } from "../support/certificate.js";
import { findingOf, listen, serveHttp } from "../support/context.js";
import { faultyHandler } from "../support/faults.js";
import { cli, execute, LAUNCHER } from "../support/programs.js";
import {
  event,
  openStream,
  progress,
  response,
  sendJson,
  startScripted,
} from "../support/scripted.js";
import { startSdk } from "../support/sdk.js";

const load = { clients: 2, count: 6 };
const succeeds = async (target) =>
  expect((await run({ target, tool: "echo", load })).calls.ok).toBe(6);

test("TLS is verified, against --cacert if given, unless --insecure", async () => {
  const { tls, certFile: cacert } = await certificate();
  const { url, port } = await startSdk("v1 sessions", { tls });
  await expect(run({ target: { url } })).rejects.toThrow(/self.signed.*\n.*--cacert/);
  await succeeds({ url, cacert });
  await succeeds({ url, insecure: true });
  const named = (host) => ({
    url: `https://${host}:${port}/mcp`,
    cacert,
    resolve: [`${host}:${port}:127.0.0.1`],
  });
  await succeeds(named("mcp.test"));
  await expect(run({ target: named("other.test") })).rejects.toThrow(
    /certificate is for another name/,
  );
});

test.each(["http", "https"])(
  "a forward proxy carries %s, and only it sees its password",
  async (scheme) => {
    const { tls, certFile: cacert } = await certificate();
    const { url, requests } = await startSdk("v1 legacy SSE", { tls: scheme === "https" && tls });
    const forwarder = createProxy(createServer());
    const methods = new Set();
    forwarder.authenticate = ({ method, headers }) =>
      methods.add(method) && headers["proxy-authorization"] === `Basic ${btoa("user:p@ss")}`;
    const { port } = await listen(forwarder);
    await succeeds({ url, cacert, proxy: `http://user:p%40ss@127.0.0.1:${port}` });
    expect([...methods].sort()).toEqual(scheme === "https" ? ["CONNECT"] : ["GET", "POST"]);
    expect(requests.some(({ headers }) => headers["proxy-authorization"])).toBe(false);
    await expect(
      run({ target: { url, cacert, proxy: `http://127.0.0.1:${port}` } }),
    ).rejects.toThrow(/407.*\n.*--proxy/);
  },
);

test("the user's headers go on every request, in place of ours", async () => {
  const { url, requests } = await startSdk("v1 sessions");
  await succeeds({
    url: url.replace("//", "//me:pw@"),
    headers: { "X-Team": "blue", "Content-Type": "application/json" },
  });
  expect(new Set(requests.map(({ method }) => method))).toEqual(new Set(["POST", "GET", "DELETE"]));
  for (const { headersDistinct } of requests) {
    expect(headersDistinct).toMatchObject({
      "x-team": ["blue"],
      "content-type": ["application/json"],
      authorization: [`Basic ${btoa("me:pw")}`],
    });
  }
});

test.each([
  [true, 2],
  [false, 0],
])("with cookies %s, %i clients keep their own", async (cookies, jars) => {
  let issued = 0;
  const before = ({ headers }, out) =>
    void (headers.cookie || out.setHeader("set-cookie", `route=${++issued}; Path=/`));
  const { url, requests } = await startSdk("v2 modern", { before });
  await succeeds({ url, cookies });
  const calls = requests.filter(({ headers }) => headers["mcp-method"] === "tools/call");
  expect(new Set(calls.map(({ headers }) => headers.cookie).filter(Boolean)).size).toBe(jars);
});

test.each([
  ["gzip", () => createGzip({ flush: constants.Z_SYNC_FLUSH })],
  ["br", () => createBrotliCompress({ flush: constants.BROTLI_OPERATION_FLUSH })],
])("%s is decoded as it arrives", async (encoding, compressor) => {
  const { target } = await startScripted((call, out) => {
    const packed = compressor();
    packed.pipe(openStream(out, { "content-encoding": encoding }));
    packed.write(event(progress(call)));
    setTimeout(() => packed.end(event(response(call.id))), 1000);
  });
  const result = await run({ target, tool: "work", load: { clients: 4, count: 4 } });
  expect(result.calls.ok).toBe(4);
  expect(result.latencyMs.p50 - result.firstEventMs.p50).toBeGreaterThan(300);
});

test("a compressed body that outruns its decoder arrives whole", async () => {
  const content = [{ type: "text", text: randomBytes(5e5).toString("hex") }];
  const { target } = await startScripted(({ id }, out) =>
    sendJson(out, gzipSync(response(id, { content })), 200, { "content-encoding": "gzip" }),
  );
  expect((await run({ target, tool: "work", load: { clients: 1, count: 3 } })).calls.ok).toBe(3);
});

test("a redirect on the same origin is followed, with a warning", async () => {
  const before = ({ url }, out) => url === "/old" && out.writeHead(307, { location: "/mcp" }).end();
  const { origin, seen } = await startSdk("v1 sessions", { before });
  const result = await run({ target: { url: `${origin}/old` }, tool: "echo", load });
  expect(result.calls.ok).toBe(seen().calls);
  expect(result.verdict).toBe("pass");
  expect(findingOf(result, "redirect").summary).toContain(`${origin}/old to ${origin}/mcp`);
});

test("a redirect to another origin is never followed, and neither is a loop", async () => {
  const elsewhere = await startSdk("v2 modern");
  const { origin } = await serveHttp(({ url }, out) =>
    out.writeHead(307, { location: url === "/loop" ? url : elsewhere.url }).end(),
  );
  await expect(
    run({ target: { url: origin, headers: { Authorization: "Bearer abc" } } }),
  ).rejects.toThrow(/another origin/);
  expect(elsewhere.requests).toEqual([]);
  await expect(run({ target: { url: `${origin}/loop` } })).rejects.toThrow(/in a loop/);
});

test("a client in a closed loop keeps one connection", async () => {
  const sockets = new Set();
  const { target } = await startScripted(({ id }, out, { socket }) => {
    sockets.add(socket);
    openStream(out).end(event(response(id)));
  });
  await run({ target, tool: "work", load: { clients: 3, count: 300 } });
  expect(sockets.size).toBe(3);
});

test("Node's flag moves the limit on response headers", async () => {
  const handle = faultyHandler("JSON", [], "none");
  const { origin } = await serveHttp((request, out) =>
    handle(request, out.setHeader("x-large", "x".repeat(40_000))),
  );
  const runWith = (...flags) =>
    execute([process.execPath, ...flags, LAUNCHER, "run", origin, "-c", "1", "-n", "1"]);
  const [usual, raised] = await Promise.all([runWith(), runWith("--max-http-header-size=65536")]);
  expect(usual.stderr).toMatch(/not valid HTTP.*too long/s);
  expect(raised.code).toBe(0);
});

// From another process, as only then can an answer come before TLS has called its write done.
test("a client keeps one connection over TLS too", async () => {
  const sockets = new Set();
  const handle = faultyHandler("JSON", [], "none");
  const server = createHttpsServer((await certificate()).tls, (request, out) => {
    if (request.headers["mcp-method"] === "tools/call") sockets.add(request.socket);
    return handle(request, out);
  });
  const { port } = await listen(server);
  await cli("run", `https://127.0.0.1:${port}`, "-k", "--tool", "work", "-c", "8", "-n", "800");
  expect(sockets.size).toBe(8);
});
