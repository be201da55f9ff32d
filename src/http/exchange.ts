import type { Transform } from "node:stream";
import type { Expiring } from "../core/deadlines.ts";
import { type Failure, systemFailure } from "../core/failure.ts";
import { maskUrl } from "../secrets/urls.ts";
import type { Cookies } from "./cookies.ts";
import { type Coding, codingOf, createDecoder, decodeAtOnce } from "./decoding.ts";
import type { Exchange, HttpHandler, HttpRequest, ResponseHeaders } from "./handler.ts";
import { InvalidResponse } from "./response-parser.ts";
import { pathOf, type Route } from "./route.ts";

/** Longer than a delayed acknowledgement can hold back the end of a response. */
const DRAIN_MS = 250;
/** A sound server needs one, as for a missing slash. More than a few are a loop. */
const MAX_REDIRECTS = 5;
const REDIRECTS = new Set([301, 302, 307, 308]);

/** The client on whose behalf an exchange is made. */
export interface Sender {
  readonly route: Route;
  readonly cookies: Cookies | undefined;
  readonly pool: Pool;
  /** All but the request's `callHeaders`. It is the same array for as long as nothing changes. */
  constantHeadersFor(request: HttpRequest): readonly string[];
}

/** One client's connections, in one version of HTTP. */
export interface Pool {
  keepsIdle: boolean;
  send(request: HttpRequest, handler: HttpHandler): HttpExchange;
  closeIdle(): void;
  close(): void;
}

/** One request and its response, in any version of HTTP: cookies, redirects, decoding and draining. */
export abstract class HttpExchange implements Exchange, Expiring {
  deadlineMs = 0;
  earlier: Expiring | undefined;
  later: Expiring | undefined;
  protected readonly request: HttpRequest;
  protected readonly sender: Sender;
  #handler: HttpHandler | undefined;
  #coding: Coding | undefined;
  #decoder: Transform | undefined;
  #redirected: Exchange | undefined;
  #stage: "waiting" | "sent" | "answered" = "waiting";

  constructor(sender: Sender, request: HttpRequest, handler: HttpHandler) {
    this.sender = sender;
    this.request = request;
    this.#handler = handler;
  }

  /** It holds, or waits for, a connection or a stream. */
  abstract readonly isOnWire: boolean;
  /** Listens until the connection closes or is used again. */
  abstract onDisconnect(listener: () => void): void;
  protected abstract leaveWire(): void;
  protected abstract resumeReading(): void;
  /** A response that has begun is being drained. */
  protected lingers(): void {}

  abort(): void {
    this.#redirected?.abort();
    if (this.deadlineMs > 0) this.sender.route.draining.delete(this);
    this.#stopListening();
    this.leaveWire();
  }

  drain(): void {
    this.#redirected?.drain();
    this.#stopListening();
    if (!this.isOnWire || this.deadlineMs > 0) return;
    this.deadlineMs = performance.now() + DRAIN_MS;
    this.sender.route.draining.add(this);
    if (this.#stage === "answered") this.lingers();
  }

  expire(): void {
    if (this.isOnWire) this.sender.route.notify("stream-left-open");
    this.leaveWire();
  }

  protected sent(): void {
    this.#stage = "sent";
    if (this.request.redirects === undefined) this.#handler?.onSent(performance.now());
  }

  protected gotHeaders(status: number, headers: ResponseHeaders, atMs: number): void {
    const handler = this.#handler;
    if (handler === undefined) return;
    this.#stage = "answered";
    const { cookies, route } = this.sender;
    route.handedOut.note(status, headers);
    cookies?.store(this.request.path, headers);
    if (status === 401) route.tokens?.noteRefusal();
    const location = REDIRECTS.has(status) ? headers.get("location") : undefined;
    if (location !== undefined) {
      this.#follow(status, location, handler);
      return;
    }
    this.#coding = codingOf(headers.get("content-encoding"));
    handler.onHeaders(status, headers, atMs);
  }

  /** Returns false to stop the reading until `resumeReading`. */
  protected gotData(chunk: Buffer, atMs: number, isLast = false): boolean {
    if (this.#handler === undefined) return true;
    if (this.#coding === undefined) {
      this.#handler.onData(chunk, atMs, isLast);
      return true;
    }
    const whole = isLast && !this.#decoder ? decodeAtOnce(this.#coding, chunk) : undefined;
    if (whole === undefined) {
      this.#decoder ??= this.#startDecoding(this.#coding);
      return this.#decoder.write(chunk);
    }
    this.#handler.onData(whole, atMs, isLast);
    return true;
  }

  protected ended(error: Error | undefined, atMs = performance.now()): void {
    if (this.deadlineMs > 0) this.sender.route.draining.delete(this);
    if (this.#handler === undefined) return;
    const failure = error && classify(error, this.#stage !== "waiting");
    // Bytes still inside the decoder arrived before the end, so they go first.
    // It ends early where something other than compressed data follows.
    if (this.#decoder === undefined || this.#decoder.readableEnded) this.#report(failure, atMs);
    else this.#decoder.once("end", () => this.#report(failure)).end();
  }

  #report(failure: Failure | undefined, atMs = performance.now()): void {
    const handler = this.#handler;
    this.#handler = undefined;
    if (failure === undefined) handler?.onEnd(atMs);
    else handler?.onError(failure, atMs);
  }

  #startDecoding(coding: Coding): Transform {
    return createDecoder(coding)
      .on("data", (chunk: Buffer) => this.#handler?.onData(chunk, performance.now()))
      .on("drain", () => this.resumeReading())
      .on("close", () => this.resumeReading())
      .on("error", ({ message }) => {
        this.leaveWire();
        this.#report({ kind: "protocol", reason: "the body cannot be decoded", detail: message });
      });
  }

  #follow(status: number, location: string, handler: HttpHandler): void {
    const sender = this.sender;
    const { url, notify } = sender.route;
    const from = url.origin + this.request.path;
    const to = URL.canParse(location, from) ? new URL(location, from) : undefined;
    const detail = to && maskUrl(to);
    const redirects = (this.request.redirects ?? 0) + 1;
    this.drain();
    if (to?.origin === url.origin && redirects <= MAX_REDIRECTS) {
      notify("redirect", `${maskUrl(from)} to ${detail}`);
      this.#redirected = sender.pool.send(
        { ...this.request, path: pathOf(to), redirects },
        handler,
      );
      return;
    }
    const isLoop = to?.origin === url.origin;
    const problem = isLoop ? "in a loop" : "to another origin";
    const code = isLoop ? "REDIRECT_LOOP" : undefined;
    const reason = `HTTP ${status} redirects ${problem}`;
    handler.onError({ kind: "http", reason, detail, status, code }, performance.now());
  }

  #stopListening(): void {
    this.#handler = undefined;
    this.#decoder?.destroy();
    this.#decoder = undefined;
  }
}

function classify(error: Error, wasSent: boolean): Failure {
  if (!wasSent) return systemFailure("connect", "cannot connect", error);
  return breaksHttp(error)
    ? { ...systemFailure("protocol", "the reply is not valid HTTP", error), code: "INVALID_HTTP" }
    : systemFailure("stream-cut", "the connection ended before the response", error);
}

const breaksHttp = (error: NodeJS.ErrnoException): boolean =>
  error instanceof InvalidResponse || error.code === "ERR_HTTP2_ERROR";
