import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { NodeStreamableHTTPServerTransport } from "@modelcontextprotocol/node";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import type { Transport } from "@modelcontextprotocol/server";
import { createLastingServer } from "./tools.ts";

/** Real clients leave without ending their session, so a server has to end it for them. */
const IDLE_MS = 10 * 60e3;

interface Session {
  transport: NodeStreamableHTTPServerTransport;
  openRequests: number;
  expiry: NodeJS.Timeout;
}

function refuseUnknown(response: ServerResponse): void {
  const error = { code: -32001, message: "Session not found" };
  response.writeHead(404, { "content-type": "application/json" });
  response.end(JSON.stringify({ jsonrpc: "2.0", id: null, error }));
}

/** The two HTTP styles that keep state for each client. */
export class Sessions {
  readonly #streamable = new Map<unknown, Session>();
  readonly #legacy = new Map<unknown, SSEServerTransport>();

  async serveStreamable(
    request: IncomingMessage,
    response: ServerResponse,
    body: unknown,
  ): Promise<void> {
    const id = request.headers["mcp-session-id"];
    const session = id === undefined ? await this.#open() : this.#streamable.get(id);
    if (session === undefined) return refuseUnknown(response);
    session.openRequests++;
    response.once("close", () => {
      session.openRequests--;
      session.expiry.refresh();
    });
    await session.transport.handleRequest(request, response, body);
  }

  async openLegacy(response: ServerResponse): Promise<void> {
    const transport = new SSEServerTransport("/messages", response);
    this.#legacy.set(transport.sessionId, transport);
    response.once("close", () => this.#legacy.delete(transport.sessionId));
    // The two SDK generations declare the same interface separately.
    await createLastingServer().connect(transport as Transport);
  }

  async postLegacy(
    id: string | null,
    request: IncomingMessage,
    response: ServerResponse,
    body: unknown,
  ) {
    const transport = this.#legacy.get(id);
    if (transport === undefined) refuseUnknown(response);
    else await transport.handlePostMessage(request, response, body);
  }

  async #open(): Promise<Session> {
    const id = randomUUID();
    const transport = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: () => id });
    const expiry = setTimeout(
      () => session.openRequests === 0 && void transport.close(),
      IDLE_MS,
    ).unref();
    const session: Session = { transport, openRequests: 0, expiry };
    this.#streamable.set(id, session);
    transport.onclose = () => {
      clearTimeout(expiry);
      this.#streamable.delete(id);
    };
    await createLastingServer().connect(transport as Transport);
    return session;
  }
}
