import type { Notify } from "../core/notice.ts";
import { within } from "../core/waiting.ts";
import type { HttpAgent } from "../http/agent.ts";
import type { Exchange, HttpRequest, ResponseHeaders } from "../http/handler.ts";
import { pathOf } from "../http/route.ts";
import { Post } from "./post.ts";
import { SessionStream } from "./session-stream.ts";
import { StreamableCall } from "./streamable-call.ts";
import type { Inbox, Outgoing, Transport, TransportContext } from "./transport.ts";

/** A server that ignores DELETE must not hold up the end of a run. */
const DELETE_MS = 2000;

export const POST_HEADERS: readonly string[] = [
  ...["content-type", "application/json"],
  ...["accept", "application/json, text/event-stream"],
];

/** Streamable HTTP in both eras. One that never hears of `initialize` has no session or GET. */
export class StreamableHttp implements Transport {
  readonly agent: HttpAgent;
  readonly inbox: Inbox;
  readonly maxMessageBytes: number;
  readonly notify: Notify;
  readonly #context: TransportContext;
  readonly #path: string;
  #sessionId: string | undefined;
  #version: string | undefined;
  #mayGetSessionId = false;
  #postHeaders = POST_HEADERS;
  #stream: SessionStream | undefined;
  #releaseSecret: (() => void) | undefined;

  constructor(agent: HttpAgent, inbox: Inbox, context: TransportContext) {
    this.agent = agent;
    this.inbox = inbox;
    this.maxMessageBytes = context.maxMessageBytes;
    this.notify = context.notify;
    this.#context = context;
    this.#path = pathOf(agent.route.url);
  }

  get hasSession(): boolean {
    return this.#sessionId !== undefined;
  }

  get canResume(): boolean {
    return this.hasSession || this.#version !== undefined;
  }

  async open(): Promise<undefined> {}

  send(message: Outgoing): void {
    const { body, routingHeaders, awaitsResponse } = message;
    this.#mayGetSessionId = routingHeaders === undefined && !this.canResume;
    const post = awaitsResponse ? new StreamableCall(this, message) : new Post(this, message);
    const headers = routingHeaders ?? this.#postHeaders;
    post.send({ method: "POST", path: this.#path, headers, body }, this.hasSession);
  }

  /** The id comes with the headers of `initialize`, and a ping may need it before the result. */
  readSessionId(headers: ResponseHeaders): void {
    if (!this.#mayGetSessionId) return;
    this.#mayGetSessionId = false;
    this.#sessionId = headers.get("mcp-session-id") || undefined;
    this.#releaseSecret = this.#context.secrets.hold("session", this.#sessionId ?? "");
    this.#postHeaders = [...POST_HEADERS, ...this.#sessionHeaders()];
  }

  adopt(protocolVersion: string): void {
    this.#version = protocolVersion;
    this.#postHeaders = [...POST_HEADERS, ...this.#sessionHeaders()];
  }

  /** The official clients open it after any `initialize`, on a stateless server too. */
  listen(onOpen = () => {}): void {
    if (this.#stream !== undefined || this.#version === undefined) onOpen();
    else {
      this.#stream = new SessionStream(this, onOpen);
      this.#stream.open();
    }
  }

  streamRequest(lastEventId: string | undefined): HttpRequest {
    const headers = ["accept", "text/event-stream", ...this.#sessionHeaders()];
    // Header values travel as bytes, and the standard sends this one as UTF-8.
    if (lastEventId) headers.push("last-event-id", Buffer.from(lastEventId).toString("latin1"));
    return { method: "GET", path: this.#path, headers, longLived: true };
  }

  async close(politely: boolean): Promise<void> {
    this.#stream?.close();
    // The failure that ended the session is recorded first, and may quote its id.
    await (politely && this.hasSession ? this.#delete() : undefined);
    this.#releaseSecret?.();
  }

  /** Any answer will do: a server may refuse to end a session. */
  async #delete(): Promise<void> {
    const ignore = () => {};
    let exchange: Exchange | undefined;
    const answered = new Promise((done) => {
      exchange = this.agent.send(
        { method: "DELETE", path: this.#path, headers: this.#sessionHeaders() },
        { onSent: ignore, onHeaders: ignore, onData: ignore, onEnd: done, onError: done },
      );
    });
    await within(DELETE_MS, answered);
    exchange?.abort();
  }

  #sessionHeaders(): string[] {
    return [
      ...(this.#sessionId === undefined ? [] : ["mcp-session-id", this.#sessionId]),
      ...(this.#version === undefined ? [] : ["mcp-protocol-version", this.#version]),
    ];
  }
}
