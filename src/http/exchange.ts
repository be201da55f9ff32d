import type { Transform } from "node:stream";
import type { Dispatcher } from "undici";
import type { Expiring } from "../core/deadlines.ts";
import { type Failure, systemFailure } from "../core/failure.ts";
import { maskUrl } from "../core/urls.ts";
import type { HttpAgent } from "./agent.ts";
import type { Connection } from "./connection.ts";
import { createDecoder } from "./decoding.ts";
import { RawHeaders } from "./headers.ts";
import { pathOf } from "./route.ts";
import { lastRead } from "./socket.ts";
import type { Exchange, HttpHandler, HttpRequest } from "./types.ts";

/** Longer than a delayed acknowledgement can hold back the end of a response. */
const DRAIN_MS = 250;
const MAX_REDIRECTS = 5;
const REDIRECTS = new Set([301, 302, 307, 308]);

/**
 * One request and its response. It uses undici's older handler methods because the newer ones
 * wrap them, and decode every header of every response.
 */
export class Http1Exchange implements Exchange, Dispatcher.DispatchHandler, Expiring {
  deadlineMs = 0;
  earlier: Expiring | undefined;
  later: Expiring | undefined;
  readonly #agent: HttpAgent;
  readonly #request: HttpRequest;
  readonly #redirects: number;
  #handler: HttpHandler | undefined;
  #connection: Connection | undefined;
  #decoder: Transform | undefined;
  #redirected: Exchange | undefined;
  #wasSent = false;
  #hasHeaders = false;

  constructor(agent: HttpAgent, request: HttpRequest, handler: HttpHandler, redirects = 0) {
    this.#agent = agent;
    this.#request = request;
    this.#handler = handler;
    this.#redirects = redirects;
  }

  get holdsConnection(): boolean {
    return this.#connection !== undefined;
  }

  start(): this {
    const agent = this.#agent;
    const { method, path, body = null, longLived = false } = this.#request;
    const headers = agent.headersFor(this.#request);
    this.#connection = agent.acquire(longLived);
    this.#connection.client.dispatch(
      { method, path: agent.route.pathPrefix + path, headers, body, blocking: false },
      this,
    );
    return this;
  }

  /** Listens until the connection closes or is used again. */
  onDisconnect(listener: () => void): void {
    this.#connection?.client.removeAllListeners("disconnect").once("disconnect", listener);
  }

  abort(): void {
    this.#redirected?.abort();
    if (this.deadlineMs > 0) this.#agent.route.draining.delete(this);
    this.#stopListening();
    this.#discardConnection();
  }

  drain(): void {
    this.#redirected?.drain();
    this.#stopListening();
    if (this.#connection === undefined || this.deadlineMs > 0) return;
    this.deadlineMs = performance.now() + DRAIN_MS;
    this.#agent.route.draining.add(this);
    if (this.#hasHeaders) this.#agent.limitDraining(this);
  }

  expire(): void {
    if (this.#connection !== undefined) this.#agent.route.notify("stream-left-open");
    this.#discardConnection();
  }

  onConnect(): void {
    this.#wasSent = true;
    if (this.#redirects === 0) this.#handler?.onSent(performance.now());
  }

  onHeaders(status: number, raw: Buffer[], resume: () => void): boolean {
    const handler = this.#handler;
    if (status < 200 || handler === undefined) return true;
    this.#hasHeaders = true;
    const { atMs } = lastRead;
    const headers = new RawHeaders(raw);
    this.#agent.cookies?.store(this.#request.path, headers);
    if (status === 401) this.#agent.route.tokens?.noteRefusal();
    const location = REDIRECTS.has(status) ? headers.get("location") : undefined;
    if (location !== undefined) {
      this.#follow(status, location, handler);
      return true;
    }
    const encoding = headers.get("content-encoding");
    if (encoding !== undefined) this.#decode(encoding, resume);
    handler.onHeaders(status, headers, atMs);
    return true;
  }

  onData(chunk: Buffer): boolean {
    if (this.#decoder !== undefined) return this.#decoder.write(chunk);
    this.#handler?.onData(chunk, lastRead.atMs);
    return true;
  }

  onComplete(): void {
    if (this.#connection !== undefined) this.#agent.release(this.#connection);
    this.#connection = undefined;
    if (this.deadlineMs > 0) this.#agent.route.draining.delete(this);
    this.#end(undefined);
  }

  onError(error: Error): void {
    this.#discardConnection();
    if (this.#handler !== undefined) this.#end(classify(error, this.#wasSent));
  }

  /** Bytes still inside the decoder arrived before the end, so they go first. */
  #end(failure: Failure | undefined): void {
    if (this.#decoder === undefined) this.#report(failure);
    else this.#decoder.once("end", () => this.#report(failure)).end();
  }

  #report(failure: Failure | undefined): void {
    const handler = this.#handler;
    this.#handler = undefined;
    if (failure === undefined) handler?.onEnd(performance.now());
    else handler?.onError(failure, performance.now());
  }

  #decode(encoding: string, resume: () => void): void {
    this.#decoder = createDecoder(encoding)
      ?.on("data", (chunk: Buffer) => this.#handler?.onData(chunk, performance.now()))
      .on("drain", resume)
      .on("close", () => this.#connection && resume())
      .on("error", ({ message }) => {
        this.#discardConnection();
        this.#report({ kind: "protocol", reason: "the body cannot be decoded", detail: message });
      });
  }

  #follow(status: number, location: string, handler: HttpHandler): void {
    const { url, notify } = this.#agent.route;
    const from = url.origin + this.#request.path;
    const to = URL.canParse(location, from) ? new URL(location, from) : undefined;
    const detail = to && maskUrl(to);
    this.drain();
    if (to?.origin === url.origin && this.#redirects < MAX_REDIRECTS) {
      notify("redirect", `${maskUrl(from)} to ${detail}`);
      const request = { ...this.#request, path: pathOf(to) };
      this.#redirected = new Http1Exchange(
        this.#agent,
        request,
        handler,
        this.#redirects + 1,
      ).start();
      return;
    }
    const problem = to?.origin === url.origin ? "in a loop" : "to another origin";
    const reason = `HTTP ${status} redirects ${problem}`;
    handler.onError({ kind: "http", reason, detail, status }, performance.now());
  }

  #stopListening(): void {
    this.#handler = undefined;
    this.#decoder?.destroy();
    this.#decoder = undefined;
  }

  #discardConnection(): void {
    const connection = this.#connection;
    this.#connection = undefined;
    if (connection !== undefined) this.#agent.discard(connection);
  }
}

function classify(error: Error, wasSent: boolean): Failure {
  if (!wasSent) return systemFailure("connect", "cannot connect", error);
  return error.name === "HTTPParserError" || error.name === "HeadersOverflowError"
    ? systemFailure("protocol", "the reply is not valid HTTP", error)
    : systemFailure("stream-cut", "the connection ended before the response", error);
}
