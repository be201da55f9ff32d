// A server for the misbehaviour that the official SDKs cannot be made to show.
import { text } from "node:stream/consumers";
import { serveHttp } from "./context.js";

/** What 2026-07-28 requires of a result or a list. The older revisions allow it. */
export const MODERN_FIELDS = { resultType: "complete", ttlMs: 0, cacheScope: "private" };
export const RESULT = { resultType: "complete", content: [{ type: "text", text: "fine" }] };
export const response = (id, result = RESULT) =>
  JSON.stringify({ jsonrpc: "2.0", id, result: { ...MODERN_FIELDS, ...result } });
export const progress = ({ params }) =>
  JSON.stringify({
    jsonrpc: "2.0",
    method: "notifications/progress",
    params: { progressToken: params._meta.progressToken, progress: 1 },
  });
export const event = (data) => `event: message\ndata: ${data}\n\n`;

export const sendJson = (out, body, status = 200, headers = {}) =>
  out.writeHead(status, { "content-type": "application/json", ...headers }).end(body);
export const openStream = (out, headers = {}) =>
  out.writeHead(200, { "content-type": "text/event-stream", ...headers });

/** The proper result for anything but a tool call. */
export function routine({ method }) {
  if (method === "server/discover")
    return { supportedVersions: ["2026-07-28"], capabilities: { tools: {} } };
  if (method === "tools/list")
    return { tools: [{ name: "work", inputSchema: { type: "object" } }] };
  const serverInfo = { name: "scripted", version: "1" };
  return method === "initialize"
    ? { protocolVersion: "2025-11-25", capabilities: {}, serverInfo }
    : undefined;
}

/** A 2026-07-28 server whose tool `work` is answered by `onCall(message, out, request)`. */
export async function startScripted(onCall, answerRoutine = routine) {
  const listening = await serveHttp(async (request, out) => {
    const message = JSON.parse((await text(request).catch(() => "")) || "{}");
    if (message.method === "tools/call") onCall(message, out, request);
    else if (message.id === undefined || message.method === "initialize") out.writeHead(400).end();
    else sendJson(out, response(message.id, answerRoutine(message)));
  });
  const url = `${listening.origin}/mcp`;
  return { ...listening, url, target: { url } };
}

/** The same for legacy SSE: `onCall(message, stream, out)` must also answer the POST. */
export async function startScriptedLegacy(
  onCall,
  endpoint = (number) => `/messages?session=${number}`,
) {
  const streams = [];
  const { origin } = await serveHttp(async (request, out) => {
    if (request.method === "GET") {
      return openStream(out).write(`event: endpoint\ndata: ${endpoint(streams.push(out) - 1)}\n\n`);
    }
    const stream = streams[request.url.split("=")[1]];
    if (!stream) return out.writeHead(405).end();
    const message = JSON.parse((await text(request).catch(() => "")) || "{}");
    if (message.method === "tools/call") return onCall(message, stream, out);
    out.writeHead(202).end();
    if (routine(message)) stream.write(event(response(message.id, routine(message))));
  });
  return { target: { url: `${origin}/sse` } };
}
