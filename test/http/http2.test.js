import { createServer } from "node:http";
import { constants, createServer as createHttp2Server, createSecureServer } from "node:http2";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { createProxy } from "proxy";
import { expect, test } from "vitest";
import { startServerProcess } from "../../src/demo/process.ts";
import { check, run } from "../../src/index.ts";
import { certificate } from "../support/certificate.js";
import { waiting } from "../support/concurrent.js";
import { failureCounts, listen } from "../support/context.js";
import { startProxy } from "../support/proxies.js";
import { event, openStream, progress, response, routine, sendJson } from "../support/scripted.js";
import { startSdk } from "../support/sdk.js";

for (const [product, lines, mostConnections] of [
  // Each connection takes 25 requests, 4 at a time, and then gets GOAWAY.
  [
    "nginx",
    ["http2", "keepalive_requests 25;", "http2_max_concurrent_streams 4;", "proxy_buffering off;"],
    30,
  ],
  ["Caddy", ["protocols h1 h2 h2c"], 1],
]) {
  for (const [kind, scheme] of [
    ["v2 modern", "https"],
    ["v1 sessions", "http"],
    ["v1 legacy SSE", "https"],
  ]) {
    waiting(
      `through ${product}, ${kind} over ${scheme} counts the calls that we report`,
      async (context) => {
        const backend = await startSdk(kind);
        const { tls, certFile: cacert } = scheme === "https" ? await certificate() : {};
        const { url } = await startProxy(context, product, lines, [backend], tls);
        const result = await run({
          target: { url, http2: true, cacert },
          tool: "slow",
          args: { progressAtMs: [20], endMs: 500 },
          load: { clients: 1, rate: 20, count: 60 },
        });
        // This Caddy cuts about one stream in a hundred by itself, which we must report and not hide.
        expect(result.calls.failed).toBeLessThanOrEqual(product === "Caddy" ? 6 : 0);
        expect(result.calls.total).toBe(60);
        expect(backend.seen().calls).toBeGreaterThanOrEqual(result.calls.ok);
        expect(backend.seen().calls).toBeLessThanOrEqual(60);
        // About ten calls are in flight at a time. One after another, the median would wait 13 s.
        expect(result.latencyMs.p50).toBeLessThan(5000);
        expect(result.traffic.peakConnections).toBeLessThanOrEqual(mostConnections);
      },
    );
  }
}

test.for([false, true])(
  "with --http2 %s, check finds the nginx listener that holds only HTTP/1.1",
  async (http2, context) => {
    const { origin, stop } = await startServerProcess();
    context.onTestFinished(stop);
    const { tls, certFile: cacert } = await certificate();
    const { url } = await startProxy(
      context,
      "nginx",
      ["http2", "proxy_http_version 1.1;"],
      [new URL(origin)],
      tls,
    );
    const { findings } = await check({
      target: { url, http2, cacert, protocol: "2026-07-28" },
      only: ["buffering"],
    });
    expect(findings[0]).toMatchObject({
      status: "fail",
      summary: expect.stringMatching(/HTTP\/1\.1.*other version of HTTP, the result was pass/),
    });
  },
);

async function startScripted2(onCall, tls) {
  const handle = async (request, out) => {
    const message = JSON.parse((await text(request).catch(() => "")) || "{}");
    if (message.method === "tools/call") onCall(message, out);
    else sendJson(out, response(message.id, routine(message)));
  };
  const { origin } = await listen(
    tls ? createSecureServer(tls, handle) : createHttp2Server(handle),
    tls ? "https" : "http",
  );
  return { url: origin, http2: true, protocol: "2026-07-28" };
}

test.each([
  [
    "a reset in mid-stream",
    { "stream-cut": 2 },
    (call, out) =>
      openStream(out).write(event(progress(call)), () =>
        out.stream.close(constants.NGHTTP2_INTERNAL_ERROR),
      ),
  ],
  ["a lost connection", { "stream-cut": 2 }, (_, out) => out.stream.session.destroy()],
  [
    "endless refusals",
    { "stream-cut": 2 },
    (_, out) => out.stream.close(constants.NGHTTP2_REFUSED_STREAM),
  ],
  ["silence", { timeout: 2 }, () => {}],
  ["a stream left open", {}, ({ id }, out) => openStream(out).write(event(response(id)))],
  [
    "a large gzip body",
    {},
    ({ id }, out) =>
      sendJson(
        out,
        gzipSync(
          response(id, {
            content: [{ type: "text", text: `${Array.from({ length: 5e4 }, Math.random)}` }],
          }),
        ),
        200,
        { "content-encoding": "gzip" },
      ),
  ],
])("%s gives %j", async (name, failures, onCall) => {
  const target = await startScripted2(onCall);
  const result = await run({
    target,
    tool: "work",
    load: {
      clients: name === "silence" ? 2 : 1,
      count: 2,
      timeout: name === "silence" ? "1s" : "20s",
    },
  });
  expect(failureCounts(result)).toEqual(failures);
  expect(result.calls.total).toBe(2);
});

test.each(["http", "https"])("%s goes through a forward proxy", async (scheme) => {
  const { tls, certFile: cacert } = await certificate();
  const target = await startScripted2(
    async ({ id }, out) => sendJson(await sleep(1, out), response(id)),
    scheme === "https" && tls,
  );
  const { origin: proxy } = await listen(createProxy(createServer()));
  expect(
    (await run({ target: { ...target, cacert, proxy }, tool: "work", load: { count: 20 } })).calls
      .ok,
  ).toBe(20);
});

test.each(["http", "https"])("a server without HTTP/2 over %s is named as such", async (scheme) => {
  const { tls, certFile: cacert } = await certificate();
  const { url } = await startSdk("v2 modern", { tls: scheme === "https" && tls });
  await expect(run({ target: { url, cacert, http2: true } })).rejects.toThrow(
    /does not speak HTTP\/2/,
  );
});
