// A healthy server that uses most of the protocol, and can be bent in one way for each URL.
import { text } from "node:stream/consumers";
import { serveHttp } from "../support/context.js";

export const MODERN = "2026-07-28";
export const HANDSHAKE = "2025-11-25";

const icons = [{ src: "https://example.com/a.png", mimeType: "image/png", sizes: ["48x48"] }];
const serverInfo = { name: "bendable", version: "1", title: "Bendable", icons };
const capabilities = {
  tools: { listChanged: false },
  prompts: {},
  resources: { subscribe: false },
  experimental: { tracing: {} },
};
const annotations = { audience: ["user"], priority: 0.5, lastModified: "2027-01-02T03:04:05Z" };
const resource = { uri: "memo://notes", name: "notes", mimeType: "text/plain", size: 8 };

/** `work` is the one that is called. */
const tools = [
  {
    name: "work",
    inputSchema: { type: "object" },
    outputSchema: {
      type: "object",
      properties: { count: { type: "integer" }, at: { type: "string", format: "date-time" } },
      required: ["count"],
    },
  },
  {
    name: "other",
    title: "Other",
    description: "Stands by.",
    inputSchema: {
      type: "object",
      properties: { region: { type: "string", "x-mcp-header": "Region" } },
      required: ["region"],
    },
    annotations: { title: "Other", readOnlyHint: true },
    _meta: { owner: "tests" },
  },
];

const SHARED = {
  "tools/list": { tools },
  "prompts/list": { prompts: [{ name: "greet", arguments: [{ name: "who", required: true }] }] },
  "resources/list": { resources: [resource] },
  "tools/call": {
    content: [
      { type: "text", text: "fine", annotations },
      { type: "image", data: "AAAA", mimeType: "image/png" },
      { type: "resource_link", ...resource },
      { type: "resource", resource: { uri: resource.uri, text: "remember" } },
    ],
    structuredContent: { count: 1, at: annotations.lastModified },
    isError: false,
    _meta: { tookMs: 1 },
  },
};

const modern = ([method, result]) => [
  method,
  {
    resultType: "complete",
    ...(method !== "tools/call" && { ttlMs: 0, cacheScope: "private" }),
    ...result,
  },
];

export const RESULTS = {
  [HANDSHAKE]: {
    initialize: { protocolVersion: HANDSHAKE, capabilities, serverInfo, instructions: "Work." },
    ping: {},
    ...SHARED,
  },
  [MODERN]: Object.fromEntries(
    Object.entries({
      "server/discover": {
        supportedVersions: [MODERN],
        capabilities,
        instructions: "Work.",
        _meta: { "io.modelcontextprotocol/serverInfo": serverInfo },
      },
      ...SHARED,
    }).map(modern),
  ),
};

export const events = (...texts) => texts.map((one) => `event: message\ndata: ${one}\n\n`).join("");

/** What a healthy server answers: a status, headers, and a `message` or a whole `body`. */
function properReply(era, { id, method }) {
  if (method === "GET" || method === "DELETE") return { status: 405, headers: {}, body: "" };
  if (id === undefined) return { status: 202, headers: {}, body: "" };
  const result = structuredClone(RESULTS[era][method]);
  const outcome = result ? { result } : { error: { code: -32601, message: "Method not found" } };
  return {
    status: 200,
    headers: {
      "content-type": method === "tools/call" ? "text/event-stream" : "application/json",
      ...(method === "initialize" && { "mcp-session-id": "a-session" }),
    },
    message: { jsonrpc: "2.0", id, ...outcome },
  };
}

/**
 * `urlFor(era, bend)` gives a server's address. A bend is `{ method, change(reply, request) }`: it
 * changes each reply to that method, or to any if it names none.
 */
export async function startBendable() {
  const servers = [];
  const { origin } = await serveHttp(async (request, out) => {
    const { era, bend } = servers[request.url.split("/")[1]] ?? {};
    if (era === undefined) return out.writeHead(404).end();
    const sent = await text(request).catch(() => "");
    const asked = { method: request.method, ...(sent && JSON.parse(sent)) };
    const reply = properReply(era, asked);
    const isStream = reply.headers["content-type"] === "text/event-stream";
    if (bend && (bend.method ?? asked.method) === asked.method)
      bend.change(reply, { ...asked, sent, url: request.url, headers: request.headers });
    const json = JSON.stringify(reply.message);
    out.writeHead(reply.status, reply.headers);
    out[reply.staysOpen ? "write" : "end"](reply.body ?? (isStream ? events(json) : json));
  });
  return { urlFor: (era, bend) => `${origin}/${servers.push({ era, bend }) - 1}/mcp` };
}
