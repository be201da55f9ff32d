import type { Socket } from "node:net";
import { type buildConnector, Client, type Dispatcher } from "undici";
import { writeDirectly } from "../io/direct-write.ts";
import { connectorFor, Dialer, NO_TIMEOUTS } from "./dialer.ts";
import { HttpExchange, type Pool, type Sender } from "./exchange.ts";
import type { HttpHandler, HttpRequest } from "./handler.ts";
import { RawHeaders } from "./headers.ts";
import { lastRead, readDirectly } from "./socket.ts";

const FOREVER_MS = 2 ** 31 - 1;
/** Ignores even the server's own Keep-Alive hint. */
const NEVER_IDLE = {
  keepAliveTimeout: FOREVER_MS,
  keepAliveMaxTimeout: FOREVER_MS,
  keepAliveTimeoutThreshold: -FOREVER_MS,
};
const MAX_DRAINING = 4;

/** Opened when first used, and again after the server closes it. */
interface Connection {
  client: Client;
  dialer: Dialer;
}

function prepare(socket: Socket): void {
  readDirectly(socket);
  writeDirectly(socket);
}

/** undici reads `origin` on every request, and a URL would build that string anew each time. */
const originOf = ({ origin }: URL): URL =>
  Object.defineProperty(new URL(origin), "origin", { value: origin });

/** One client's HTTP/1.1 connections: as many as it has exchanges at once. */
export class Http1Pool implements Pool {
  keepsIdle = true;
  readonly #sender: Sender;
  readonly #connector: buildConnector.connector;
  readonly #connections = new Set<Connection>();
  readonly #idle: Connection[] = [];
  #draining: Http1Exchange[] = [];

  constructor(sender: Sender) {
    this.#sender = sender;
    this.#connector = connectorFor(sender.route);
  }

  send(request: HttpRequest, handler: HttpHandler): HttpExchange {
    const connection = (request.longLived ? undefined : this.#idle.pop()) ?? this.#connect();
    const exchange = new Http1Exchange(this.#sender, request, handler, this, connection);
    const { method, path, body = null } = request;
    connection.client.dispatch(
      {
        method,
        path: this.#sender.route.pathPrefix + path,
        headers: this.#sender.headersFor(request),
        body,
        blocking: false,
      },
      exchange,
    );
    return exchange;
  }

  /** A server that never ends its streams must not use up our descriptors. */
  limitDraining(latest: Http1Exchange): void {
    this.#draining = [...this.#draining.filter((one) => one.isOnWire), latest];
    if (this.#draining.length > MAX_DRAINING) this.#draining.shift()?.expire();
  }

  release(connection: Connection): void {
    if (this.keepsIdle) this.#idle.push(connection);
    else queueMicrotask(() => this.discard(connection));
  }

  discard(connection: Connection): void {
    this.#connections.delete(connection);
    connection.client.destroy(() => {});
    connection.dialer.hangUp();
  }

  closeIdle(): void {
    for (const connection of this.#idle.splice(0)) this.discard(connection);
  }

  close(): void {
    this.closeIdle();
    for (const connection of this.#connections) this.discard(connection);
  }

  #connect(): Connection {
    const { url, proxy, pathPrefix, tap } = this.#sender.route;
    const dialer = new Dialer(this.#sender.route, this.#connector, prepare);
    const client = new Client(originOf((pathPrefix !== "" && proxy) || url), {
      ...NO_TIMEOUTS,
      ...(tap && NEVER_IDLE),
      connect: (options, done) => dialer.dial(options, done),
    });
    const connection = { client, dialer };
    this.#connections.add(connection);
    return connection;
  }
}

/** It uses undici's older handler methods because the newer ones wrap them, and decode every header of every response. */
class Http1Exchange extends HttpExchange implements Dispatcher.DispatchHandler {
  readonly #pool: Http1Pool;
  #connection: Connection | undefined;

  constructor(
    sender: Sender,
    request: HttpRequest,
    handler: HttpHandler,
    pool: Http1Pool,
    connection: Connection,
  ) {
    super(sender, request, handler);
    this.#pool = pool;
    this.#connection = connection;
  }

  get isOnWire(): boolean {
    return this.#connection !== undefined;
  }

  onDisconnect(listener: () => void): void {
    this.#connection?.client.removeAllListeners("disconnect").once("disconnect", listener);
  }

  onConnect(): void {
    this.sent();
  }

  onHeaders(status: number, raw: Buffer[], resume: () => void): boolean {
    if (status >= 200) this.gotHeaders(status, new RawHeaders(raw), lastRead.atMs, resume);
    return true;
  }

  onData(chunk: Buffer): boolean {
    return this.gotData(chunk, lastRead.atMs);
  }

  onComplete(): void {
    if (this.#connection !== undefined) this.#pool.release(this.#connection);
    this.#connection = undefined;
    this.ended(undefined, lastRead.atMs);
  }

  onError(error: Error): void {
    this.leaveWire();
    this.ended(error);
  }

  protected override lingers(): void {
    this.#pool.limitDraining(this);
  }

  protected leaveWire(): void {
    const connection = this.#connection;
    this.#connection = undefined;
    if (connection !== undefined) this.#pool.discard(connection);
  }
}
