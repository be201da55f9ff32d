import "../support/concurrent.js";
import { randomBytes } from "node:crypto";
import { createServer as createHttp2Server } from "node:http2";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { HttpAgent } from "../../src/http/agent.ts";
import { createRoute } from "../../src/http/route.ts";
import { waiting } from "../support/concurrent.js";
import { listen, serveHttp } from "../support/context.js";

const reply = (headers = "") => `HTTP/1.1 200 OK\r\n${headers}content-length: 2\r\n\r\nhi`;

async function agentFor(url, more) {
  const target = { url, headers: {}, resolve: [], ...more };
  return new HttpAgent(await createRoute(target, { notify() {} }));
}

/** Resolves to the body, or to the failure. */
const send = (agent, request) =>
  new Promise((resolve) => {
    const chunks = [];
    agent.send(
      { method: "POST", path: "/", headers: [], body: "{}", ...request },
      {
        onSent() {},
        onHeaders() {},
        onData: (chunk) => chunks.push(chunk),
        onEnd: () => resolve(Buffer.concat(chunks).toString()),
        onError: resolve,
      },
    );
  });

/** A server on bare sockets, which takes each read for a request, and an agent for it. */
async function startBare(answer) {
  const [sockets, requests] = [[], []];
  const server = createServer((socket) => {
    sockets.push(socket.on("error", () => {}));
    socket.on("data", (bytes) => answer(socket, requests.push(bytes.toString("latin1"))));
  });
  const { origin } = await listen(server);
  return { sockets, requests, origin, agent: await agentFor(origin) };
}

test("a request is written as it was given, with headers in Latin-1 and a body in UTF-8", async () => {
  const { agent, requests, origin } = await startBare((socket) => socket.write(reply()));
  await send(agent, { path: "/a?b", headers: ["x-name", "\xe9"], body: '"\xe9"' });
  await send(agent, { method: "DELETE", body: undefined });
  expect(requests[0].replace(/(user-agent|accept-encoding):.*\r\n/g, "")).toBe(
    `POST /a?b HTTP/1.1\r\nhost: ${new URL(origin).host}\r\nconnection: keep-alive\r\n` +
      'x-name: \xe9\r\ncontent-length: 4\r\n\r\n"\xc3\xa9"',
  );
  expect(requests[1]).toMatch(/^DELETE \/ HTTP\/1.1\r\n(?!.*content-length).*\r\n\r\n$/s);
});

test.for(["headers", "callHeaders"])("no CR, LF or NUL in %s is ever sent", async (where) => {
  const { agent, requests } = await startBare((socket) => socket.write(reply()));
  // As Latin-1, the last would be cut down to a line feed.
  for (const bad of ["\r\nx: y", "\n", "\r", "\0", "\u010a"]) {
    const failure = await send(agent, { [where]: ["x-name", `private${bad}`] });
    expect(failure.detail).toBe("invalid x-name header");
    expect((await send(agent, { [where]: [`x${bad}`, "a"] })).detail).toBe("invalid header name");
  }
  expect(requests).toEqual([]);
});

test.for([false, true])("a call's own headers replace the others (HTTP/2: %s)", async (http2) => {
  const echo = ({ headers }, out) => out.end(`${headers["x-fixed"]} ${headers["x-call"]}`);
  const { origin } = await (http2 ? listen(createHttp2Server(echo)) : serveHttp(echo));
  const agent = await agentFor(origin, { http2, headers: { "X-Fixed": "a" } });
  const headers = [];
  const seen = [];
  for (const callHeaders of [["x-call", "1"], ["x-call", "2"], ["x-fixed", "b"], undefined])
    seen.push(await send(agent, { headers, callHeaders }));
  agent.close();
  expect(seen).toEqual(["a 1", "a 2", "b undefined", "a undefined"]);
});

waiting("an idle connection is closed two seconds before the server's hint", async () => {
  const hinting = (socket) => socket.write(reply("keep-alive: timeout=3\r\n"));
  const { agent, sockets } = await startBare(hinting);
  await send(agent);
  await sleep(300);
  const sentMs = performance.now();
  await send(agent);
  await new Promise((resolve) => sockets[0].on("close", resolve));
  expect(performance.now() - sentMs).toBeGreaterThan(990);
  expect(performance.now() - sentMs).toBeLessThan(3000);
  expect(sockets).toHaveLength(1);
});

test.for([
  ["closed", (socket) => socket.destroy()],
  ["reset", (socket) => socket.resetAndDestroy()],
  ["spoken on", (socket) => socket.write(reply().replace("hi", "no"))],
])("an idle connection that has just been %s is not used", async ([, disturb]) => {
  const { agent, sockets } = await startBare((socket) => socket.write(reply()));
  await send(agent);
  // In a timer, so that the call is made before the event loop has read anything.
  await sleep(1);
  disturb(sockets[0]);
  expect(await send(agent)).toBe("hi");
  expect(sockets).toHaveLength(2);
});

test("a request that asks to close its connection is the last on it", async () => {
  const { agent, sockets } = await startBare((socket) => socket.write(reply()));
  for (const _ of [1, 2]) await send(agent, { headers: ["connection", "close"] });
  expect(sockets).toHaveLength(2);
});

test("a request whose connection closes unanswered fails, and is not sent again", async () => {
  const answerOnce = (socket, nth) => (nth === 2 ? socket.end() : socket.write(reply()));
  const { agent, requests } = await startBare(answerOnce);
  await send(agent);
  expect(await send(agent, { method: "GET", body: undefined })).toHaveProperty(
    "kind",
    "stream-cut",
  );
  await send(agent);
  expect(requests.map((text) => text.split(" ")[0])).toEqual(["POST", "GET", "POST"]);
});

test("a request that is aborted, or whose client closes, before it is written never is", async () => {
  const { agent, requests } = await startBare((socket) => socket.write(reply()));
  await send(agent);
  agent.send({ method: "GET", path: "/", headers: [] }, {}).abort();
  await send(agent);
  const last = send(agent);
  agent.close();
  expect(await last).toHaveProperty("kind", "connect");
  expect(requests.map((text) => text.split(" ")[0])).toEqual(["POST", "POST"]);
});

test("a server that outruns the decoder is held back", async () => {
  // Each megabyte that is read takes a gigabyte of decoding, so reading on would soon be far ahead.
  const member = gzipSync(Buffer.alloc(2 ** 20));
  const block = Buffer.concat(Array(1000).fill(member));
  const { agent, sockets } = await startBare((socket) => {
    socket.write("HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\n\r\n");
    for (let count = 0; count < 32; count++) socket.write(block);
  });
  let decodedBytes = 0;
  await new Promise((resolve) => {
    const onData = ({ length }) => {
      decodedBytes += length;
      if (decodedBytes > 20e6) resolve();
    };
    const handler = { onSent() {}, onHeaders() {}, onData, onError() {} };
    agent.send({ method: "GET", path: "/", headers: [] }, handler);
  });
  expect(sockets[0].writableLength).toBeGreaterThan(0);
  agent.close();
});

test.for([
  ["small", "hi"],
  ["too large to decode at once", "x".repeat(3e6)],
  ["of many reads", randomBytes(1e6).toString("hex")],
])("a gzip body that is %s arrives whole, unless its checksum is wrong", async ([, text]) => {
  const body = gzipSync(text, { level: 1 });
  const { origin } = await serveHttp((_, out) => {
    out.setHeader("content-encoding", "gzip").end(Buffer.from(body));
    body[body.length - 5] ^= 1;
  });
  const agent = await agentFor(origin);
  expect((await send(agent)) === text).toBe(true);
  expect(await send(agent)).toHaveProperty("reason", "the body cannot be decoded");
});
