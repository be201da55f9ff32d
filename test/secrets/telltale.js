// An MCP server, its token endpoint, its metrics and a proxy. Each repeats the secrets that it is sent.
import { text } from "node:stream/consumers";
import { serveHttp } from "../support/context.js";
import { event, openStream, sendJson } from "../support/scripted.js";
import { BAD_MESSAGES, echoOf, routine, secret, word } from "./planted.js";

const BAD_RESPONSES = [
  (out, echo) => out.writeHead(500, echo).end(`<h1>${echo}</h1>`),
  (out, echo) => out.writeHead(403, { "www-authenticate": `Bearer error="${echo}"` }).end(echo),
  (out, echo) => out.writeHead(429).end(JSON.stringify({ detail: JSON.stringify(echo) })),
  (out, echo) => sendJson(out, `{"cut": "${echo}`),
  (out, echo) => openStream(out).end(event(echo)),
  (out, echo) => out.writeHead(200, { "content-type": echo }).end(echo),
  (out, echo) => out.writeHead(307, { location: `//127.0.0.1:1/${encodeURI(echo)}?${echo}` }).end(),
];

/** `refuses` matches the paths and methods that are turned away. `/sse` serves legacy SSE. */
export async function startTelltale(refuses = /^$/) {
  const streams = [];
  const asking = [];
  let calls = 0;
  const listening = await serveHttp(async (request, out) => {
    const body = await text(request).catch(() => "");
    const { url, method, rawHeaders, socket } = request;
    const message = body.startsWith("{") ? JSON.parse(body) : {};
    const stream = streams[/stream=(\d+)/.exec(url)?.[1]];
    const echo = echoOf([url, stream?.url, rawHeaders, socket.tunnel, body].join(" "));
    for (const name of ["x-request-id", "x-backend", "server", "via"]) out.setHeader(name, echo);
    const send = (reply) => {
      const json = JSON.stringify({ jsonrpc: "2.0", ...reply });
      if (stream === undefined) return sendJson(out, json);
      out.writeHead(202).end();
      stream.out.write(event(json));
    };

    if (refuses.test(`${url} ${message.method}`)) {
      const refusal = JSON.stringify({ error: echo, error_description: echo });
      return sendJson(out, refusal, 401, { "www-authenticate": `Bearer error="${echo}"` });
    }
    if (url.includes("/token")) {
      const tokens = { access_token: secret("issued"), refresh_token: secret("rotated") };
      return sendJson(out, JSON.stringify({ ...tokens, token_type: "Bearer", expires_in: 600 }));
    }
    if (url.includes("/metrics")) return out.writeHead(500, echo).end(echo);
    if (url.includes("/sse") && method === "GET") {
      const endpoint = `/messages?stream=${streams.push({ out, url }) - 1}&id=${word("endpoint")}`;
      return openStream(out).write(`event: endpoint\ndata: ${endpoint}\n\n`);
    }
    if (url.includes("/sse") || method !== "POST") return out.writeHead(405).end(echo);
    if (message.result) asking[message.id]?.(echo);
    if (message.id === undefined || !message.method) return out.writeHead(202).end();
    if (message.method === "initialize" && !stream) {
      out.setHeader("mcp-session-id", secret("session"));
      if (url.includes("/jar")) out.setHeader("set-cookie", `sid=${secret("jar")}; Path=/`);
    }
    const { id, params } = message;
    const result = routine(message, echo);
    if (result?.protocolVersion && url.includes("/version")) result.protocolVersion = echo;
    if (result) return send({ id, result });
    if (message.method !== "tools/call")
      return send({ id, error: { code: -32601, message: echo } });
    if (params.arguments?.login)
      return send({ id, result: { content: [], structuredContent: { token: secret("login") } } });
    if (params.arguments?.ask) {
      const line = (more) => event(JSON.stringify({ jsonrpc: "2.0", ...more }));
      const question = {
        message: echo,
        requestedSchema: { properties: { note: { type: "string" } } },
      };
      const number = asking.push((answer) => out.end(line(BAD_MESSAGES[0](id, answer)))) - 1;
      return openStream(out).write(
        line({ id: number, method: "elicitation/create", params: question }),
      );
    }
    const turn = calls++ % (BAD_MESSAGES.length + BAD_RESPONSES.length);
    if (turn < BAD_MESSAGES.length) send(BAD_MESSAGES[turn](id, echo));
    else BAD_RESPONSES[turn - BAD_MESSAGES.length](out, echo);
  });
  // As a proxy, it leads only to itself.
  listening.server.on("connect", ({ rawHeaders }, socket) => {
    if (refuses.test("CONNECT"))
      return socket.end(`HTTP/1.1 407 ${echoOf(rawHeaders.join(" "))}\r\n\r\n`);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    listening.server.emit("connection", Object.assign(socket, { tunnel: rawHeaders }));
  });
  return `127.0.0.1:${listening.port}`;
}
