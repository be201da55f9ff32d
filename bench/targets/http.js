// A canned MCP server on bare sockets, cheap enough that the generator is what gets measured.
import { createServer } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { gzipSync } from "node:zlib";
import { answer } from "./replies.js";

/** What the `timed` route takes, which the `accuracy` suite measures. */
const SERVICE_MS = 2;
// The headers are those that the official SDK sends.
const USUAL =
  "Date: Thu, 01 Jan 2026 00:00:00 GMT\r\nConnection: keep-alive\r\nKeep-Alive: timeout=5";
const head = (status, ...headers) =>
  `HTTP/1.1 ${status}\r\n${headers.join("\r\n")}\r\n${USUAL}\r\n\r\n`;
const STREAM = head(
  "200 OK",
  "content-type: text/event-stream",
  "cache-control: no-cache, no-transform",
  "x-accel-buffering: no",
  "Transfer-Encoding: chunked",
);
const JSON_TYPE = "content-type: application/json";
const ACCEPTED = head("202 Accepted", "content-length: 0");
const chunk = (text) => `${text.length.toString(16)}\r\n${text}\r\n`;
const event = (message) => chunk(`event: message\ndata: ${message}\n\n`);
const json = ([message]) =>
  message === undefined
    ? ACCEPTED
    : head("200 OK", JSON_TYPE, `content-length: ${message.length}`) + message;

/** About 100 bytes. */
const row = (n) => ({
  id: n,
  title: `Result ${n}`,
  score: n / 7,
  owner: { name: "Zoë" },
  tags: ["a", "b"],
});

/** A route whose reply has about as many bytes as its argument says, in the place of `marker`. */
function padded(marker, fill) {
  const fillers = {};
  return (socket, body, bytes) => {
    const [before, after] = answer(body)[0]?.split(marker) ?? [];
    if (after === undefined) return ROUTES.json(socket, body);
    fillers[bytes] ??= fill(Number(bytes));
    const length = before.length + fillers[bytes].length + after.length;
    socket.cork();
    socket.write(head("200 OK", JSON_TYPE, `content-length: ${length}`) + before);
    socket.write(fillers[bytes]);
    socket.write(after);
    socket.uncork();
  };
}

/** About 2 KB, as from behind a CDN and a gateway. */
const MANY_HEADERS = Array.from(
  { length: 40 },
  (_, nth) => `X-Gateway-${"Header".slice(nth % 6)}-${nth}: ${"0123456789".repeat(1 + (nth % 5))}`,
);

const legacyStreams = [];
let turn = 0;
const ROUTES = {
  json: (socket, body) => socket.write(json(answer(body))),
  events: (socket, body, count = 3) =>
    socket.write(`${STREAM + answer(body, Number(count)).map(event).join("")}0\r\n\r\n`),
  headers: (socket, body) =>
    socket.write(json(answer(body)).replace("\r\n", `\r\n${MANY_HEADERS.join("\r\n")}\r\n`)),
  // As servers really stream: the head, each event and the end are writes of their own.
  trickle(socket, body) {
    for (const part of [STREAM, ...answer(body, 3).map(event), "0\r\n\r\n"]) socket.write(part);
  },
  failing: (socket, body) =>
    socket.write(
      json(answer(body).map((text) => text.replace('"content"', '"isError":true,"content"'))),
    ),
  large: padded("hello", (bytes) => Buffer.alloc(bytes, "Some words of a tool's result. ")),
  rows: padded('"a1"', (bytes) => {
    const rows = Array.from({ length: bytes / 100 }, (_, n) => row(n));
    return Buffer.from(JSON.stringify(rows));
  }),
  gzip(socket, body) {
    const packed = gzipSync(answer(body)[0] ?? "");
    socket.write(
      Buffer.concat([
        Buffer.from(
          head("200 OK", JSON_TYPE, "content-encoding: gzip", `content-length: ${packed.length}`),
        ),
        packed,
      ]),
    );
  },
  session(socket, body, _argument, method) {
    const reply = method === "GET" ? STREAM : json(answer(body));
    socket.write(
      body.includes('"initialize"')
        ? reply.replace("\r\n", `\r\nmcp-session-id: session-${++turn}\r\n`)
        : reply,
    );
  },
  sse(socket) {
    const number = legacyStreams.push(socket) - 1;
    socket.write(STREAM + chunk(`event: endpoint\ndata: /messages/${number}\n\n`));
  },
  messages(socket, body, number) {
    socket.write(ACCEPTED);
    for (const message of answer(body)) legacyStreams[number].write(event(message));
  },
  // Sessions, of which one call in a hundred fails in one of three ways, each with new words.
  flaky(socket, body, argument, method) {
    if (!body.includes("tools/call") || ++turn % 100 > 0)
      ROUTES.session(socket, body, argument, method);
    else if (turn % 3000 === 0) socket.destroy();
    else
      socket.write(
        head(
          turn % 3000 === 100 ? "404 Not Found" : "500 Failed",
          `content-length: ${`${turn}`.length}`,
        ) + turn,
      );
  },
  // Spinning keeps the service time exact, where a timer would blur it by a millisecond.
  timed(socket, body) {
    for (const endMs = performance.now() + SERVICE_MS; performance.now() < endMs; );
    socket.write(json(answer(body)));
  },
};

function onConnection(socket) {
  let unread = "";
  socket.on("error", () => {});
  socket.on("data", (bytes) => {
    unread += bytes.latin1Slice();
    const bodyAt = unread.indexOf("\r\n\r\n") + 4;
    if (bodyAt < 4) return;
    const length = Number(/ength: (\d+)/.exec(unread)?.[1] ?? 0);
    if (unread.length < bodyAt + length) return;
    const pathAt = unread.indexOf("/") + 1;
    const [route, argument] = unread.slice(pathAt, unread.indexOf(" ", pathAt)).split("/");
    const body = unread.slice(bodyAt);
    const method = unread.slice(0, pathAt - 2);
    unread = "";
    ROUTES[route](socket, body, argument, method);
  });
}

const isSecure = process.argv[2] === "tls";
const { cert, private: key } = isSecure
  ? await (await import("selfsigned")).generate(undefined, { keyType: "ec", algorithm: "sha256" })
  : {};
const server = (isSecure ? createTlsServer : createServer)(
  { noDelay: true, cert, key },
  onConnection,
);
server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }, () => {
  console.log(`${isSecure ? "https" : "http"}://127.0.0.1:${server.address().port}`);
});
process.stdin.resume().on("end", () => process.exit());
