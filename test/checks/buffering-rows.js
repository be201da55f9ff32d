import compression from "compression";
import express from "express";
import { certificate } from "../support/certificate.js";
import { finding, pinned, SLOW } from "../support/checking.js";
import { NO_TRANSFORM, startFixture, XAB } from "../support/fixture.js";
import { startProxy } from "../support/proxies.js";

const V10 = "proxy_http_version 1.0;";
const V11 = "proxy_http_version 1.1;";
const GZIP = [V11, "gzip on;", "gzip_types text/event-stream;"];
const IGNORE_XAB = "proxy_ignore_headers X-Accel-Buffering;";
const HAPROXY_GZIP = ["compression algo gzip", "compression type text/event-stream"];

const xab = { streamHeaders: XAB };
const noTransform = { streamHeaders: NO_TRANSFORM };
const chunked = { streamHeaders: { "transfer-encoding": "chunked" } };
const unchunked = {
  onStream: (response) => response.removeHeader("transfer-encoding"),
  streamHeaders: { connection: "close" },
};
const tls = { isTls: true };
const large = { slowArgs: { steps: 6, gapMs: 400, padBytes: 2000 } };
const identity = { headers: { "accept-encoding": "identity" } };
const flushing = {
  onStream(response) {
    const { write } = response;
    response.write = (...args) => [write.apply(response, args), response.flush()][0];
  },
};

// The product, the set-up, its directives, and who holds the events if anyone does.
// biome-ignore format: one set-up a line
export const BUFFERING_ROWS = [
  ["nginx", "an HTTP/1.0 upstream", [V10], "proxy"],
  ["nginx", "an HTTP/1.0 upstream, large events", [V10], "proxy", large],
  ["nginx", "big buffers, large events", [V10, "proxy_buffer_size 128k;", "proxy_buffers 4 256k;"], "proxy", large],
  ["nginx", "an HTTP/1.1 upstream", [V11], "streams"],
  ["nginx", "a close-delimited upstream", [V11], "proxy", unchunked],
  ["nginx", "an HTTP/1.0 upstream that chunks anyway", [V10], "streams", chunked],
  ["nginx", "TLS", [V11], "proxy", tls],
  ["nginx", "TLS, large events", [V11], "proxy", { ...tls, slowArgs: { steps: 20, gapMs: 100, padBytes: 2000 } }],
  ["nginx", "buffering off", [V10, "proxy_buffering off;"], "streams"],
  ["nginx", "X-Accel-Buffering", [V10], "streams", xab],
  ["nginx", "X-Accel-Buffering, TLS and gzip", GZIP, "streams", { ...xab, ...tls }],
  ["nginx", "gzip, in spite of no-transform", GZIP, "compression", noTransform],
  ["nginx", "gzip that is not asked for", GZIP, "streams", identity],
  ["nginx", "gzip for other types", [V11, "gzip on;"], "streams"],
  ["nginx", "X-Accel-Buffering ignored, HTTP/1.0", [V10, IGNORE_XAB], "proxy", xab],
  ["nginx", "X-Accel-Buffering ignored, gzip", [...GZIP, IGNORE_XAB], "compression", xab],
  ["nginx", "X-Accel-Buffering ignored, HTTP/1.1", [V11, IGNORE_XAB], "streams", xab],
  ["nginx", "two hops", [V10], "proxy", { ...xab, hops: 2 }],
  ["HAProxy", "its defaults", [], "delayed", { slowArgs: { steps: 20, gapMs: 100 } }],
  ["HAProxy", "http-no-delay", ["option http-no-delay"], "streams"],
  ["HAProxy", "TLS", [], "streams", tls],
  ["HAProxy", "a close-delimited upstream", [], "streams", unchunked],
  ["HAProxy", "compression", HAPROXY_GZIP, "compression"],
  ["HAProxy", "compression and no-transform", HAPROXY_GZIP, "delayed", noTransform],
  ["HAProxy", "wait-for-body", ["http-response wait-for-body time 30s"], "proxy", xab],
  ["Caddy", "its defaults", [], "streams"],
  ["Caddy", "encode, small events", ["encode gzip"], "streams"],
  // A legacy stream opens with a small event, and so is never compressed.
  ["Caddy", "encode, large events", ["encode gzip"], "compression", { ...large, ...noTransform, legacy: "streams" }],
  ["Caddy", "buffer_responses", ["buffer_responses"], "proxy", xab],
  ["Express", "compression", [], "compression", xab],
  ["Express", "compression and no-transform", [], "streams", noTransform],
  ["Express", "compression and flush", [], "streams", flushing],
  ["Express", "compression that is not asked for", [], "streams", identity],
  ["Express", "compression behind Caddy", [], "compression", { front: "Caddy" }],
];

/** Starts a row's server and proxies, and returns a function that checks them. For Express, the line is a call. */
export async function startRow(context, style, product, lines, settings) {
  const { isTls, hops = 1, front = product, slowArgs, headers, ...served } = settings;
  const [call = "compression()"] = lines;
  const middleware =
    product === "Express" &&
    express().use(new Function("compression", `return ${call}`)(compression));
  const server = await startFixture(style, { ...served, middleware });
  const { tls, certFile } = isTls ? await certificate() : {};
  let outer = server;
  for (let hop = 0; hop < hops && front !== "Express"; hop++)
    outer = await startProxy(context, front, front === product ? lines : [], [outer], tls);
  const direct = product === "Express" ? undefined : server.url;
  const target = { cacert: certFile, headers, ...pinned(style) };
  return () => finding("buffering", outer, { ...SLOW, slowArgs, direct, target });
}
