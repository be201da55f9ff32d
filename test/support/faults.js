// Ways to send a reply wrongly, byte by byte. Each takes the proper reply and the stream to write to.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";

/** "Endless" ends here, should a reader neither stop nor die. */
const ENDLESS_MS = 60_000;
/** Between single pieces, and between blocks of those that a reader may take for ever. */
const [SLOWLY_MS, STEADILY_MS] = [1000, 20];

/** Writes `piece` until the reader goes away. */
export async function pour(out, piece, pauseMs = 0) {
  const repeats = pauseMs === SLOWLY_MS ? 1 : Math.ceil(2 ** 16 / piece.length);
  const block = Buffer.alloc(repeats * piece.length, piece);
  let isOpen = true;
  const closed = once(out, "close")
    .catch(() => {})
    .then(() => {
      isOpen = false;
    });
  for (const endMs = Date.now() + ENDLESS_MS; isOpen && Date.now() < endMs; ) {
    await Promise.race([closed, new Promise((written) => out.write(block, written))]);
    await sleep(pauseMs);
  }
}

const DEEP = "[".repeat(9990) + "]".repeat(9990);
/** JSON in which each `"DEEP"` is just within the limit on nesting, and past what recursion survives. */
export const deepJson = (value) => JSON.stringify(value).replaceAll('"DEEP"', DEEP);
const json = JSON.stringify;
const withResult = (reply, more) => ({ ...reply, result: { ...reply.result, ...more } });
const errorFor = ({ jsonrpc, id }, error) => ({ jsonrpc, id, error });

/** For any transport. `frame` puts a message between what the transport needs before and after it. */
export const MESSAGE_FAULTS = {
  "an endless message": (_, out, [before]) => {
    out.write(`${before}"`);
    return pour(out, "x");
  },
  "one byte a second": (_, out, [before]) => {
    out.write(`${before}"`);
    return pour(out, "x", SLOWLY_MS);
  },
  ...Object.fromEntries(
    Object.entries({
      "a reply sent twice": (reply) => [json(reply), json(reply)],
      "invalid UTF-8": (reply) => [
        Buffer.from(json(withResult(reply, { note: "caf\xe9" })), "latin1"),
      ],
      "a deep result": (reply) => [
        deepJson(
          withResult(reply, {
            structuredContent: { a: "DEEP" },
            serverInfo: { name: "DEEP", version: "DEEP" },
            capabilities: { tools: { listChanged: "DEEP" }, other: "DEEP" },
            instructions: "DEEP",
            _meta: { "io.modelcontextprotocol/serverInfo": { name: "DEEP" } },
            tools: [
              {
                name: "work",
                description: "DEEP",
                annotations: { readOnlyHint: "DEEP" },
                inputSchema: { type: "object", properties: { a: { default: "DEEP" } } },
              },
            ],
          }),
        ),
      ],
      "a result nested 100,000 deep": (reply) => [
        json(withResult(reply, { a: "@" })).replace('"@"', "[".repeat(1e5) + "]".repeat(1e5)),
      ],
      "a deep error": (reply) => [
        deepJson(errorFor(reply, { code: -32022, message: "DEEP", data: { supported: "DEEP" } })),
      ],
      "a deep id": (reply) => [deepJson({ ...reply, id: "DEEP" })],
      "a deep batch": () => [DEEP],
      "deep notifications": (reply, token) => [
        deepJson({ jsonrpc: "2.0", method: "notifications/message", params: "DEEP" }),
        deepJson({ jsonrpc: "2.0", method: "elicitation/create", id: "a", params: "DEEP" }),
        deepJson({
          jsonrpc: "2.0",
          method: "notifications/progress",
          params: { progressToken: token, progress: "DEEP", message: "DEEP" },
        }),
        json(reply),
      ],
      "a new error text each time": (reply) => [
        json(
          errorFor(reply, {
            code: Math.floor(Math.random() * 1e9),
            message: `${Math.random()} `.repeat(500),
          }),
        ),
      ],
    }).map(([name, messagesFor]) => [
      name,
      (reply, out, [before, after], token) => {
        const parts = messagesFor(reply, token).flatMap((message) => [before, message, after]);
        out.write(Buffer.concat(parts.map((part) => Buffer.from(part))));
      },
    ]),
  ),
};

/** For an event stream, and for stdout, where they are all stray lines. */
export const LINE_FAULTS = {
  "endless data lines": (_, out) => pour(out, "data:\n"),
  "endless data lines among comments": (_, out) => pour(out, "data: xy\n:\n:\n"),
  "endless comments": (_, out) => pour(out, ": hello\n\n", STEADILY_MS),
  "endless blank lines": (_, out) => pour(out, "\r", STEADILY_MS),
  "endless lines of no field": (_, out) => pour(out, "y\n"),
  "endless events of no field": (_, out) => pour(out, "y\n\n"),
  "endless broken JSON": (_, out, [before, after]) => pour(out, `${before}{${after}`),
};

const head = (out, status, type, more) => out.writeHead(status, { "content-type": type, ...more });
const gzipped = (out, type) => head(out, 200, type, { "content-encoding": "gzip" });
const reset = (out) =>
  out.stream ? out.stream.destroy(new Error("reset")) : out.socket.resetAndDestroy();
let bomb;
const pourBomb = (out) => {
  bomb ??= gzipSync(Buffer.alloc(2 ** 24, "x"));
  return pour(out, bomb);
};

/** For a response whose head has not been written, in either version of HTTP. */
const RESPONSE_FAULTS = {
  "a gzip bomb": (_, out) => pourBomb(gzipped(out, "application/json")),
  "a gzip bomb of events": (_, out) => pourBomb(gzipped(out, "text/event-stream")),
  "a gzip bomb as an error": (_, out) =>
    pourBomb(head(out, 500, "text/html", { "content-encoding": "gzip" })),
  "padding after gzip": (reply, out) => {
    gzipped(out, "application/json").write(Buffer.concat([gzipSync(json(reply)), Buffer.alloc(9)]));
    setTimeout(() => out.end(Buffer.alloc(9)), 50);
  },
  "an endless error page": (_, out) => pour(head(out, 503, "text/html"), "<p>"),
  "an endless acknowledgement": (_, out) => pour(head(out, 202, "text/plain"), "x"),
  "an endless redirect": (_, out) => out.writeHead(307, { location: `/${Math.random()}` }).end(),
  "an endless redirect with endless bodies": (_, out) =>
    pour(out.writeHead(307, { location: `/${Math.random()}` }), "x"),
  "a new cookie each time": (reply, out) =>
    head(out, 200, "application/json", {
      "set-cookie": Array.from({ length: 20 }, () => `${Math.random()}=${Math.random()}`),
    }).end(json(reply)),
  silence() {},
  "a reset before the head": (_, out) => reset(out),
  "a reset after the head": (_, out) =>
    head(out, 200, "text/event-stream").write(":\n\n", () => reset(out)),
  "a reset in the body": (_, out) =>
    head(out, 200, "application/json").write("{", () => reset(out)),
};

const OK = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n";
const CHUNKED = "transfer-encoding: chunked\r\n\r\n";
const raw = (start, piece, pauseMs) => (_, socket) => {
  socket.write(start);
  return pour(socket, piece, pauseMs);
};

/** For an HTTP/1.1 socket. */
export const SOCKET_FAULTS = {
  "an endless header": raw(`${OK}x: `, "x"),
  "endless headers": raw(OK, "x: y\r\n"),
  "an endless status line": raw("HTTP/1.1 200 ", "x", STEADILY_MS),
  "endless early hints": raw("", "HTTP/1.1 103 Early Hints\r\n\r\n", STEADILY_MS),
  "endless trailers": raw(`${OK}${CHUNKED}0\r\n`, "x: y\r\n"),
  "a head of one byte a second": raw(`${OK}x: `, "x", SLOWLY_MS),
  "an endless body in tiny chunks": raw(OK + CHUNKED, "2\r\nxy\r\n"),
  "an endless event in tiny chunks": raw(
    OK.replace("application/json", "text/event-stream") + CHUNKED,
    "2\r\nxy\r\n",
  ),
  "no HTTP": (_, socket) => socket.end("SSH-2.0-OpenSSH\r\n"),
  "an upgrade that nobody asked for": (_, socket) =>
    socket.write("HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: x\r\n\r\n"),
  "a cut in the head": (_, socket) => socket.end(OK),
  "a cut in a last body": (_, socket) => socket.end(`${OK}connection: close\r\n${CHUNKED}5\r\n{`),
  "a body shorter than its length": (_, socket) => socket.end(`${OK}content-length: 9\r\n\r\n{`),
  "a response sent twice": (reply, socket) =>
    socket.end(`${OK}content-length: ${json(reply).length}\r\n\r\n${json(reply)}`.repeat(2)),
};

const EVENT_FRAME = ["data: ", "\n\n"];

/** Answers a request of any kind with the named fault. */
export async function misanswer(fault, reply, out, { type = "text/event-stream", token } = {}) {
  if (fault in SOCKET_FAULTS) return SOCKET_FAULTS[fault](reply, out.socket);
  if (fault in RESPONSE_FAULTS) return RESPONSE_FAULTS[fault](reply, out);
  const frame = type === "application/json" ? ["", ""] : EVENT_FRAME;
  await (MESSAGE_FAULTS[fault] ?? LINE_FAULTS[fault])(reply, head(out, 200, type), frame, token);
  out.end();
}

const RESULTS = {
  "server/discover": { supportedVersions: ["2026-07-28"], capabilities: { tools: {} } },
  initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} } },
  "tools/list": { tools: [{ name: "work", inputSchema: { type: "object" } }] },
  "tools/call": { content: [] },
};

export const properReply = ({ id, method }) => ({
  jsonrpc: "2.0",
  id,
  result: { resultType: "complete", ttlMs: 0, cacheScope: "private", ...RESULTS[method] },
});

/**
 * A server of one `kind` that is sound except at one step (a JSON-RPC method, GET or DELETE),
 * where it shows each of its faults in turn.
 * "JSON" and "events" speak 2026-07-28; the others are "sessions" and "legacy SSE".
 */
export function faultyHandler(kind, faults, step = "tools/call") {
  const streams = [];
  let faulted = 0;
  const isModern = kind === "JSON" || kind === "events";
  return async (request, out) => {
    const body = Buffer.concat(await request.toArray().catch(() => [])).toString();
    const message = JSON.parse(body || "{}");
    const method = message.method ?? request.method;
    const reply = properReply(message);
    const token = message.params?._meta?.progressToken;
    const stream = streams[request.url.split("?stream=")[1]];
    const fault = faults[method === step ? faulted++ % faults.length : 0];
    const inStream = stream && (MESSAGE_FAULTS[fault] ?? LINE_FAULTS[fault]);
    if (kind === "sessions" && method === "initialize")
      out.setHeader("mcp-session-id", "the-session");

    if (method === step && !inStream)
      return misanswer(fault, reply, out, {
        token,
        ...(kind === "JSON" && { type: "application/json" }),
      });
    if (method === "GET" && kind === "legacy SSE") {
      const endpoint = `event: endpoint\ndata: /?stream=${streams.push(out) - 1}\n\n`;
      return head(out, 200, "text/event-stream").write(endpoint);
    }
    const isForeign = method === (isModern ? "initialize" : "server/discover");
    if (method === "GET" || isForeign || (kind === "legacy SSE" && !stream))
      return out.writeHead(405).end();
    if (message.id !== undefined && message.method && !stream)
      return head(out, 200, "application/json").end(json(reply));
    out.writeHead(202).end();
    if (method === step) inStream(reply, stream, EVENT_FRAME, token);
    else if (message.id !== undefined && message.method) stream.write(`data: ${json(reply)}\n\n`);
  };
}
