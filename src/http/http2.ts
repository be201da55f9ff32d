import {
  type ClientHttp2Session,
  type ClientHttp2Stream,
  connect,
  constants,
  type IncomingHttpHeaders,
  type OutgoingHttpHeaders,
} from "node:http2";
import type { TLSSocket } from "node:tls";
import { isHogging } from "../io/hogging.ts";
import { CONNECT_MS, Dialer, timedOut } from "./dialer.ts";
import { HttpExchange, type Pool, type Sender } from "./exchange.ts";
import type { HttpHandler, HttpRequest, ResponseHeaders } from "./handler.ts";
import { mediaTypeOf, pairs } from "./headers.ts";

/** The default of 64 KB would make a large reply wait on round trips. */
const WINDOW_BYTES = 16 * 2 ** 20;
/** A stream is refused once as a server goes away. One that is refused again and again must fail. */
const MAX_REFUSALS = 3;
/** The least that RFC 9113 advises, for a server that states no limit. */
const USUAL_MAX_STREAMS = 100;
/** Past Node's 10 MB of queued data, large calls would be refused on our own side. */
const MAX_SESSION_MEGABYTES = 1024;

const notOffered = () =>
  Object.assign(new Error("the server does not speak HTTP/2 here"), { code: "NO_HTTP2" });

interface Connection {
  dialer: Dialer;
  session: ClientHttp2Session;
  streams: number;
  /** The server's limit. It is kept here because asking the session builds all its settings anew. */
  maxStreams: number;
}

/** One client's HTTP/2 connections: one, and another whenever the server's limit on streams is reached. */
export class Http2Pool implements Pool {
  keepsIdle = true;
  readonly #sender: Sender;
  #connections: Connection[] = [];
  readonly #waiting = new Set<Http2Exchange>();
  #opening: Dialer | undefined;

  constructor(sender: Sender) {
    this.#sender = sender;
  }

  send(request: HttpRequest, handler: HttpHandler): HttpExchange {
    const exchange = new Http2Exchange(this.#sender, request, handler, this);
    this.place(exchange);
    return exchange;
  }

  place(exchange: Http2Exchange): void {
    const connection = this.#connections.find(
      ({ session, streams, maxStreams }) =>
        streams < maxStreams && !session.closed && !session.destroyed,
    );
    if (connection !== undefined) {
      connection.streams++;
      if (this.#sender.route.freshConnections) connection.maxStreams = 0;
      exchange.begin(connection);
    } else {
      this.#waiting.add(exchange);
      if (this.#opening === undefined) this.#open();
    }
  }

  forget(exchange: Http2Exchange, connection: Connection | undefined): void {
    if (connection === undefined) this.#waiting.delete(exchange);
    else if (--connection.streams === 0 && !this.keepsIdle) connection.session.close();
  }

  closeIdle(): void {
    for (const { session, streams } of this.#connections) if (streams === 0) session.destroy();
  }

  close(): void {
    this.#waiting.clear();
    this.#opening?.hangUp();
    for (const { session, dialer } of this.#connections) {
      session.destroy();
      dialer.hangUp();
    }
  }

  /** A connection is used only once the server's settings are in, so that its limit is never passed. */
  #open(): void {
    const { url } = this.#sender.route;
    const dialer = new Dialer(this.#sender);
    this.#opening = dialer;
    const settle = (error?: Error) => {
      if (this.#opening !== dialer) return;
      this.#opening = undefined;
      clearTimeout(limit);
      const waiting = [...this.#waiting];
      this.#waiting.clear();
      if (error) dialer.hangUp();
      for (const exchange of waiting) {
        if (error) exchange.fail(error);
        else if (exchange.isOnWire) this.place(exchange);
      }
    };
    // Every call of this client waits for it, so it cannot be left to their deadlines.
    const limit = setTimeout(() => settle(timedOut("HTTP/2 greeting")), CONNECT_MS).unref();
    dialer.dial().then((socket) => {
      if (url.protocol === "https:" && (socket as TLSSocket).alpnProtocol !== "h2")
        return settle(notOffered());
      const session = connect(url.origin, {
        createConnection: () => socket,
        settings: { enablePush: false, initialWindowSize: WINDOW_BYTES },
        maxSessionMemory: MAX_SESSION_MEGABYTES,
      });
      // After GOAWAY, Node waits for the server to close its half, which it may never do.
      socket.once("finish", () => socket.destroy());
      const connection = { dialer, session, streams: 0, maxStreams: 0 };
      this.#connections.push(connection);
      session.on("remoteSettings", ({ maxConcurrentStreams = USUAL_MAX_STREAMS }) => {
        if (connection.maxStreams === 0) session.setLocalWindowSize(WINDOW_BYTES);
        connection.maxStreams = Math.max(1, maxConcurrentStreams);
        settle();
      });
      // Its streams each hear of an error themselves.
      session
        .on("error", () => {})
        .once("close", () => {
          this.#connections = this.#connections.filter((one) => one !== connection);
          settle(notOffered());
        });
    }, settle);
  }
}

const converted = new WeakMap<readonly string[], OutgoingHttpHeaders>();

/** In the form that `node:http2` takes. */
function toHttp2(headers: readonly string[]): OutgoingHttpHeaders {
  const { host, connection: _, ...rest } = Object.fromEntries(pairs(headers));
  return { ...(host && { ":authority": host }), ...rest };
}

/** Headers as `node:http2` gives them. */
class Http2Headers implements ResponseHeaders {
  readonly #headers: IncomingHttpHeaders;

  constructor(headers: IncomingHttpHeaders) {
    this.#headers = headers;
  }

  get(lowerCaseName: string): string | undefined {
    return this.#headers[lowerCaseName]?.toString();
  }

  mediaType(): string {
    return mediaTypeOf(this.get("content-type"));
  }

  entries(): [name: string, value: string][] {
    const named = Object.entries(this.#headers).filter(([name]) => name[0] !== ":");
    return named.flatMap(([name, values = []]) =>
      [values].flat().map((value): [string, string] => [name, value]),
    );
  }
}

class Http2Exchange extends HttpExchange {
  isOnWire = true;
  readonly #pool: Http2Pool;
  readonly #headers: OutgoingHttpHeaders;
  #connection: Connection | undefined;
  #stream: ClientHttp2Stream | undefined;
  #refusals = 0;
  #onDisconnect: (() => void) | undefined;

  constructor(sender: Sender, request: HttpRequest, handler: HttpHandler, pool: Http2Pool) {
    super(sender, request, handler);
    this.#pool = pool;
    const { method, path, body, callHeaders } = request;
    const constant = sender.constantHeadersFor(request);
    if (!converted.has(constant)) converted.set(constant, toHttp2(constant));
    this.#headers = { ":method": method, ":path": path, ...converted.get(constant) };
    if (callHeaders) Object.assign(this.#headers, toHttp2(callHeaders));
    if (body !== undefined) this.#headers["content-length"] = Buffer.byteLength(body);
  }

  onDisconnect(listener: () => void): void {
    this.#onDisconnect = listener;
    this.#connection?.session.setMaxListeners(0).once("close", listener);
  }

  begin(connection: Connection): void {
    const { session } = connection;
    const { body } = this.request;
    this.#connection = connection;
    if (this.#onDisconnect) this.onDisconnect(this.#onDisconnect);
    try {
      this.#stream = session.request(this.#headers, { endStream: body === undefined });
    } catch (error) {
      // Such as for a header that only HTTP/1.1 allows.
      this.fail(error as Error);
      return;
    }
    this.sent();
    this.#listen(this.#stream, connection);
    if (body !== undefined) this.#stream.end(body);
  }

  fail(error: Error): void {
    this.#detach();
    this.ended(error);
  }

  #listen(stream: ClientHttp2Stream, connection: Connection): void {
    const { session } = connection;
    let error: Error | undefined;
    let hasResponse = false;
    stream.on("response", (headers) => {
      hasResponse = true;
      this.gotHeaders(headers[":status"] ?? 0, new Http2Headers(headers), performance.now());
    });
    stream.on("data", (chunk: Buffer) => {
      if (!this.gotData(chunk, performance.now())) stream.pause();
      else if (isHogging(chunk.length)) {
        stream.pause();
        setImmediate(() => stream.resume());
      }
    });
    stream.on(
      "end",
      () => hasResponse && !stream.rstCode && !session.destroyed && this.#finish(stream, undefined),
    );
    stream.on("error", (cause) => {
      error = cause;
    });
    stream.on("close", () => {
      if (stream.isPaused() && this.#stream === stream) {
        // The connection closed while we were behind. What had arrived still counts.
        for (let unread = stream.read(); unread !== null; unread = stream.read())
          this.gotData(unread, performance.now());
        if (!stream.rstCode && error === undefined) this.#finish(stream, undefined);
      }
      if (this.#stream !== stream) return;
      // A refused stream is one that the server never began, as after GOAWAY, so no call is made twice.
      const wasRefused = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM && !hasResponse;
      if (!wasRefused || ++this.#refusals > MAX_REFUSALS) {
        this.#finish(stream, error ?? new Error("the stream was reset"));
        return;
      }
      this.#pool.forget(this, connection);
      this.#connection = undefined;
      this.#stream = undefined;
      this.#pool.place(this);
    });
  }

  protected resumeReading(): void {
    this.#stream?.resume();
  }

  protected leaveWire(): void {
    const stream = this.#stream;
    this.#detach();
    stream?.close(constants.NGHTTP2_CANCEL);
    // A stream with unread data would otherwise never be freed.
    stream?.resume();
  }

  #finish(stream: ClientHttp2Stream, error: Error | undefined): void {
    if (this.#stream !== stream) return;
    this.#detach();
    this.ended(error);
  }

  #detach(): void {
    if (this.isOnWire) this.#pool.forget(this, this.#connection);
    this.isOnWire = false;
    this.#stream = undefined;
  }
}
