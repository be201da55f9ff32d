import { randomUUID } from "node:crypto";
import { once } from "node:events";
import {
  createServer as createHttpServer,
  type IncomingMessage,
  type ServerResponse,
} from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { localhostOriginValidation, toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { serveStdio as serveSdkStdio } from "@modelcontextprotocol/server/stdio";
import { BUILT_IN } from "../core/built-in.ts";
import { valueAt } from "../core/json.ts";
import { Sessions } from "./sessions.ts";
import { shapeStream } from "./streams.ts";
import { changes, createLastingServer, createServer } from "./tools.ts";

// The build bundles this file with the SDK, so that users need not install it.

/** As in the SDK. */
const MAX_BODY_BYTES = 4 * 2 ** 20;

export function serveStdio(): void {
  serveSdkStdio(createLastingServer);
}

/** `/mcp` speaks 2026-07-28 and 2025 sessions; `/sse` speaks legacy HTTP+SSE. */
export async function serveHttp(host: string, port: number) {
  const modern = createMcpHandler(createServer);
  const serveModern = toNodeHandler(modern);
  const sessions = new Sessions();
  const instance = randomUUID().slice(0, 8);
  changes.on("change", () => modern.notify.toolsChanged());
  // Host is not checked, since users put this server behind their own proxy to test that.
  const allowsOrigin = localhostOriginValidation();

  async function route(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    if (!allowsOrigin(request, response)) return;
    response.setHeader(BUILT_IN.instanceHeader, instance);
    shapeStream(request, response);
    const { pathname, searchParams } = new URL(request.url ?? "", "http://localhost");
    const isPost = request.method === "POST";
    if (isPost && !(Number(request.headers["content-length"]) <= MAX_BODY_BYTES)) {
      return response.writeHead(413).end("A request needs a Content-Length of at most 4 MB\n");
    }
    const body = isPost ? await json(request) : undefined;
    if (pathname === "/sse" && request.method === "GET") return sessions.openLegacy(response);
    if (pathname === "/messages" && isPost) {
      return sessions.postLegacy(searchParams.get("sessionId"), request, response, body);
    }
    if (pathname !== "/mcp") return response.writeHead(404).end("Try /mcp or /sse\n");
    const hasSession =
      "mcp-session-id" in request.headers || valueAt(body, ["method"]) === "initialize";
    return hasSession
      ? sessions.serveStreamable(request, response, body)
      : serveModern(request as never, response, body);
  }

  const server = createHttpServer((request, response) => {
    route(request, response).catch(() =>
      response.headersSent ? response.destroy() : response.writeHead(400).end(),
    );
  });
  await once(server.listen({ host, port, backlog: 4096 }), "listening");
  const bound = server.address() as AddressInfo;
  return { origin: `http://${host.includes(":") ? `[${host}]` : host}:${bound.port}` };
}
