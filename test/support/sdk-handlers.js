// Node request handlers for each way that the official SDKs serve HTTP.
import { randomUUID } from "node:crypto";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { v1Server, v2Server } from "./sdk-tools.js";

export function eventStore() {
  const events = [];
  return {
    storeEvent: async (stream, message) => String(events.push({ stream, message }) - 1),
    async replayEventsAfter(lastId, { send }) {
      const { stream } = events[lastId];
      for (const [id, event] of events.entries()) {
        if (id > lastId && event.stream === stream) await send(String(id), event.message);
      }
      return stream;
    },
  };
}

const withSessions = (Transport, newServer, usual) => (seen, options) => {
  seen.sessions = new Map();
  seen.deleted = 0;
  return async (request, response) => {
    const id = request.headers["mcp-session-id"];
    let transport = seen.sessions.get(id);
    if (id === undefined) {
      transport = new Transport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (opened) => void seen.sessions.set(opened, transport),
        onsessionclosed(closed) {
          seen.sessions.delete(closed);
          seen.deleted++;
        },
        ...usual?.(),
        ...options,
      });
      await newServer(seen).connect(transport);
    }
    if (transport) await transport.handleRequest(request, response);
    else response.writeHead(404).end(`No session ${id}`);
  };
};

export const HANDLERS = {
  "v2 modern": (seen, options) => toNodeHandler(createMcpHandler(() => v2Server(seen), options)),
  "v2 sessions": withSessions(NodeStreamableHTTPServerTransport, v2Server),
  "v1 sessions": withSessions(StreamableHTTPServerTransport, v1Server),
  "v1 JSON sessions": withSessions(StreamableHTTPServerTransport, v1Server, () => ({
    enableJsonResponse: true,
  })),
  "v1 resumable": withSessions(StreamableHTTPServerTransport, v1Server, () => ({
    eventStore: eventStore(),
    retryInterval: 50,
  })),
  "v1 stateless": (seen, options) => async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: undefined,
      ...options,
    });
    await v1Server(seen).connect(transport);
    await transport.handleRequest(request, response);
  },
  "v1 legacy SSE": (seen, { endpoint = "/messages" } = {}) => {
    seen.sessions = new Map();
    return async (request, response) => {
      const { pathname, searchParams } = new URL(request.url, "http://localhost");
      if (request.method === "GET" && pathname === "/mcp") {
        const transport = new SSEServerTransport(endpoint, response);
        seen.sessions.set(transport.sessionId, transport);
        response.on("close", () => seen.sessions.delete(transport.sessionId));
        return v1Server(seen).connect(transport);
      }
      const transport =
        pathname === "/messages" && seen.sessions.get(searchParams.get("sessionId"));
      if (transport) await transport.handlePostMessage(request, response);
      else response.writeHead(404).end("Not found");
    };
  },
};
