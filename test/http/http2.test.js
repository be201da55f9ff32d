import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { constants, createServer as createHttp2Server, createSecureServer } from "node:http2";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { createProxy } from "proxy";
import { describe, expect, test } from "vitest";
import { run } from "../../src/index.ts";
import { certificate } from "../support/certificate.js";
import { failureCounts, freePort, listen, scratch } from "../support/context.js";
import { installed } from "../support/installed.js";
import { startProgram } from "../support/programs.js";
import { event, openStream, progress, response, routine, sendJson } from "../support/scripted.js";
import { startSdk } from "../support/sdk.js";

/** Each connection takes 50 requests, 4 at a time, and then gets GOAWAY. */
async function behindNginx(nginx, backend, { certFile, keyFile }) {
  const [folder, port] = [scratch(), await freePort()];
  const paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (name) => `${name}_temp_path ${folder(name)};`,
  );
  const tls = certFile ? `ssl_certificate ${certFile}; ssl_certificate_key ${keyFile};` : "";
  writeFileSync(
    folder("nginx.conf"),
    `daemon off; master_process off; pid ${folder("pid")}; events {} http { access_log off; ${paths.join(" ")}
     server { listen 127.0.0.1:${port} ${tls && "ssl"} http2; ${tls} keepalive_requests ${backend.goesAway ? 50 : 10_000}; http2_max_concurrent_streams 4;
     location / { proxy_pass ${backend.origin}; proxy_http_version 1.1; proxy_buffering off; } } }`,
  );
  await startProgram([nginx, "-p", folder(), "-e", "stderr", "-c", folder("nginx.conf")], port);
  return port;
}

async function behindCaddy(caddy, backend, { certFile, keyFile }) {
  const [folder, port] = [scratch(), await freePort()];
  writeFileSync(
    folder("Caddyfile"),
    `{\nadmin off\nauto_https off\nservers {\nprotocols h1 h2 h2c\n}\n}\n${certFile ? "https" : "http"}://:${port} {\nbind 127.0.0.1\n${certFile ? `tls ${certFile} ${keyFile}\n` : ""}reverse_proxy 127.0.0.1:${backend.port}\n}\n`,
  );
  const home = { HOME: folder(), XDG_CONFIG_HOME: folder(), XDG_DATA_HOME: folder() };
  await startProgram(
    [caddy, "run", "--adapter", "caddyfile", "--config", folder("Caddyfile")],
    port,
    home,
  );
  return port;
}

describe.each([
  ["nginx", behindNginx],
  ["caddy", behindCaddy],
])("through %s", (program, behind) => {
  test.for([
    ["v2 modern", "https"],
    ["v1 sessions", "http"],
    ["v1 legacy SSE", "https"],
  ])("%s over %s counts the calls that we report", async ([kind, scheme], context) => {
    const backend = { ...(await startSdk(kind)), goesAway: true };
    const files = scheme === "https" ? await certificate() : {};
    const port = await behind(installed(program, context), backend, files);
    const target = {
      url: `${scheme}://127.0.0.1:${port}/mcp`,
      http2: true,
      cacert: files.certFile,
    };
    const result = await run({
      target,
      tool: "slow",
      args: { progressAtMs: [20], endMs: 100 },
      load: { clients: 1, rate: 100, count: 200 },
    });
    expect(result.calls).toMatchObject({ ok: 200, failed: 0 });
    expect(backend.seen().calls).toBe(200);
    // About ten calls are in flight at a time, and none waits for another.
    expect(result.latencyMs.p50).toBeLessThan(500);
    expect(result.traffic.peakConnections).toBeLessThan(program === "caddy" ? 2 : 30);
  });
});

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
        gzipSync(response(id, { content: [`${Array.from({ length: 2e5 }, Math.random)}`] })),
        200,
        { "content-encoding": "gzip" },
      ),
  ],
])("%s gives %j", async (name, failures, onCall) => {
  const target = await startScripted2(onCall);
  const result = await run({
    target,
    tool: "work",
    load: { clients: 1, count: 2, timeout: name === "silence" ? "700ms" : "20s" },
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
