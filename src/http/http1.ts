import { Dialer } from "./dialer.ts";
import { HttpExchange, type Pool, type Sender } from "./exchange.ts";
import type { HttpHandler, HttpRequest } from "./handler.ts";
import { type ConnectionOwner, type ConnectionUser, Http1Connection } from "./http1-connection.ts";
import { headerLines, requestHead } from "./request-head.ts";
import type { Parsed } from "./response-parser.ts";

/** For each client. A server that never ends its streams must not use up our descriptors. */
const MAX_DRAINING = 4;

/**
 * Requests leave once the event loop has read all that is waiting. So a connection that the server
 * has just closed is not used, and no reply's arrival is timed behind the sending of other calls.
 */
let unsent: Http1Exchange[] = [];

function sendUnsent(): void {
  const due = unsent;
  unsent = [];
  for (const exchange of due) exchange.start();
}

/** One client's HTTP/1.1 connections: as many as it has exchanges at once. */
export class Http1Pool implements Pool, ConnectionOwner {
  keepsIdle = true;
  readonly neverExpires: boolean;
  /** How often it has been closed, by which an unsent exchange knows that it has been. */
  closings = 0;
  readonly #sender: Sender;
  readonly #connections = new Set<Http1Connection>();
  readonly #idle: Http1Connection[] = [];
  #draining: Http1Exchange[] = [];

  constructor(sender: Sender) {
    this.#sender = sender;
    this.neverExpires = sender.route.tap !== undefined;
  }

  send(request: HttpRequest, handler: HttpHandler): HttpExchange {
    const exchange = new Http1Exchange(this.#sender, request, handler, this);
    if (unsent.push(exchange) === 1) setImmediate(sendUnsent);
    return exchange;
  }

  connectionFor({ longLived }: HttpRequest): Http1Connection {
    const idle = longLived ? undefined : this.#idle.pop();
    if (idle !== undefined) return idle;
    const connection = new Http1Connection(this, new Dialer(this.#sender));
    this.#connections.add(connection);
    return connection;
  }

  limitDraining(latest: Http1Exchange): void {
    this.#draining = [...this.#draining.filter((one) => one.isOnWire), latest];
    if (this.#draining.length > MAX_DRAINING) this.#draining.shift()?.expire();
  }

  onIdle(connection: Http1Connection): void {
    if (this.keepsIdle) this.#idle.push(connection);
    else connection.close();
  }

  onGone(connection: Http1Connection): void {
    this.#connections.delete(connection);
    const at = this.#idle.indexOf(connection);
    if (at >= 0) this.#idle.splice(at, 1);
  }

  closeIdle(): void {
    for (const connection of this.#idle.splice(0)) connection.close();
  }

  close(): void {
    this.closings++;
    this.closeIdle();
    // Whoever closes a client is not called back in the middle of it.
    for (const connection of this.#connections) queueMicrotask(() => connection.fail(closedByUs()));
  }
}

const closedByUs = () => new Error("the client was closed");

class Http1Exchange extends HttpExchange implements ConnectionUser {
  isOnWire = true;
  readonly #pool: Http1Pool;
  readonly #poolClosings: number;
  readonly #constantHeaders: readonly string[];
  #connection: Http1Connection | undefined;
  #onDisconnect: (() => void) | undefined;

  constructor(sender: Sender, request: HttpRequest, handler: HttpHandler, pool: Http1Pool) {
    super(sender, request, handler);
    this.#pool = pool;
    this.#poolClosings = pool.closings;
    this.#constantHeaders = sender.constantHeadersFor(request);
  }

  onDisconnect(listener: () => void): void {
    this.#onDisconnect = listener;
  }

  start(): void {
    if (!this.isOnWire) return;
    if (this.#pool.closings !== this.#poolClosings) {
      this.onClosed(closedByUs());
      return;
    }
    this.#connection = this.#pool.connectionFor(this.request);
    this.#connection.onDisconnect = this.#onDisconnect;
    this.#connection.carry(this);
  }

  onReady(): void {
    const { request } = this;
    let head: { text: string; asksToClose: boolean };
    let text: string;
    try {
      head = requestHead(this.sender.route, request, this.#constantHeaders);
      text = request.callHeaders ? head.text + headerLines(request.callHeaders) : head.text;
    } catch (error) {
      this.#connection?.fail(error as Error);
      return;
    }
    this.sent();
    this.#connection?.write(text, request.body, head.asksToClose);
  }

  onRead({ head, body, isComplete, error }: Parsed, atMs: number): boolean {
    const isOver = isComplete || error !== undefined;
    if (isOver) this.#detach();
    if (head !== undefined) this.gotHeaders(head.status, head.headers, atMs);
    const wantsMore = body === undefined || this.gotData(body, atMs, isComplete);
    if (isOver) this.ended(error, atMs);
    return wantsMore;
  }

  onClosed(error: Error | undefined): void {
    this.#detach();
    this.ended(error);
  }

  protected resumeReading(): void {
    this.#connection?.resume();
  }

  protected override lingers(): void {
    this.#pool.limitDraining(this);
  }

  protected leaveWire(): void {
    const connection = this.#connection;
    this.#detach();
    connection?.close();
  }

  #detach(): void {
    this.isOnWire = false;
    this.#connection = undefined;
  }
}
