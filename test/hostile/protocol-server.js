// Serves the faults of protocol-faults.js, in a process of its own so that a flood is a real one.
//   http                  prints a port, and serves /STYLE/FAULT there until its stdin ends
//   ERA FAULT [PID_LOG]   speaks on stdio

import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { DEEP, FAULTS, TEXT, work } from "./protocol-faults.js";

/** Just within the limit on nesting, and past what recursion survives. */
const DEEP_TEXT = `${'{"not":'.repeat(9990)}{}${"}".repeat(9990)}`;
const MODERN_FIELDS = { resultType: "complete", ttlMs: 0, cacheScope: "private" };
const encode = (message) =>
  JSON.stringify({ jsonrpc: "2.0", ...message }).replaceAll(`"${DEEP}"`, DEEP_TEXT);
const asEvent = (json) => `data: ${json}\n\n`;

function usual({ method, params }, isModern) {
  const capabilities = { tools: { listChanged: true } };
  const serverInfo = { name: "hostile", version: "1" };
  if (method === "server/discover")
    return isModern && { supportedVersions: ["2026-07-28"], capabilities };
  if (method === "initialize")
    return !isModern && { protocolVersion: "2025-11-25", capabilities, serverInfo };
  if (method === "tools/list") return { tools: [work(TEXT)] };
  if (method === "tools/call")
    return { content: [{ type: "text", text: `${params.arguments?.text}` }] };
  return method === "ping" && {};
}

/** Answers a request on `out`. `end` follows the response, and `stopReading` makes the server deaf. */
function serve(message, fault, isModern, { out, frame, end, stopReading }) {
  const send = (one) => out.write(frame(encode(one)));
  const respond = (response) => {
    send({ id: message.id, ...response });
    end?.();
  };
  const peer = {
    usual: (one) => usual(one, isModern),
    reply: (result) => respond({ result: { ...MODERN_FIELDS, ...result } }),
    reset: () =>
      out.socket ? out.socket.resetAndDestroy() : out === process.stdout && process.exit(1),
    drip() {
      const timer = setInterval(() => out.write(" "), 50);
      out.once("close", () => clearInterval(timer));
    },
    async flood(make, { isDeaf, burst = 100 } = {}) {
      if (isDeaf) stopReading();
      if (out.isFlooded) return;
      out.isFlooded = true;
      for (let index = 0; !out.destroyed; index++) {
        if (!send(make(index))) await once(out, "drain").catch(() => {});
        // Far faster than any sound server, and yet no burden on the other tests.
        if (index % burst === 0) await sleep(20);
      }
    },
  };
  const result = usual(message, isModern);
  const isOfOtherEra = result === false && /initialize|discover/.test(message.method);
  const misbehave = !isOfOtherEra && FAULTS[fault][message.method];
  if (misbehave) misbehave(message, peer);
  else if (message.method !== "GET")
    result ? peer.reply(result) : respond({ error: { code: -32601, message: "?" } });
}

const streams = new Map();
const deafTo = new Set();
const openStream = (out, headers) =>
  out.writeHead(200, { "content-type": "text/event-stream", ...headers });

async function onRequest(request, out) {
  const [, style, name, given] = request.url.split("/");
  const fault = name.replaceAll("-", " ");
  const session = given ?? request.headers["mcp-session-id"] ?? crypto.randomUUID();
  const channel = { out, frame: asEvent, stopReading: () => deafTo.add(session) };
  if (request.method === "GET" && style !== "modern") {
    streams.set(session, openStream(out));
    out.once("close", () => streams.delete(session)).flushHeaders();
    if (style === "legacy")
      return out.write(`event: endpoint\n${asEvent(`${request.url}/${session}`)}`);
    return serve({ method: "GET" }, fault, false, channel);
  }
  if (request.method !== "POST" || (style === "legacy" && !given)) return out.writeHead(405).end();
  const message = JSON.parse(await text(request));
  if (message.method === undefined && deafTo.has(session)) return;
  if (message.method === undefined || message.id === undefined) return out.writeHead(202).end();
  if (style === "legacy") {
    out.writeHead(streams.has(session) ? 202 : 404).end();
    return (
      streams.has(session) &&
      serve(message, fault, false, { ...channel, out: streams.get(session) })
    );
  }
  openStream(out, style === "sessions" ? { "mcp-session-id": session } : {}).flushHeaders();
  serve(message, fault, style === "modern", { ...channel, end: () => out.end() });
}

const [mode, fault, pidLog] = process.argv.slice(2);
if (mode === "http") {
  const server = createServer((request, out) => onRequest(request, out).catch(() => out.destroy()));
  server.listen(0, "127.0.0.1", () => console.log(server.address().port));
  process.stdin.resume().on("end", () => process.exit());
} else {
  if (pidLog) appendFileSync(pidLog, `${process.pid}\n`);
  process.stdout.on("error", () => process.exit());
  const lines = createInterface(process.stdin).on("close", () => process.exit());
  const channel = {
    out: process.stdout,
    frame: (json) => `${json}\n`,
    stopReading: () => lines.pause(),
  };
  lines.on("line", (line) => {
    const message = JSON.parse(line);
    if (message.method && message.id !== undefined)
      serve(message, fault, mode === "modern", channel);
  });
}
