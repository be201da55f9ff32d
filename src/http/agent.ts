import type { buildConnector } from "undici";
import { Connection, connectorFor } from "./connection.ts";
import type { Cookies } from "./cookies.ts";
import { Http1Exchange } from "./exchange.ts";
import { pairs } from "./headers.ts";
import { Recording } from "./recording.ts";
import type { Route } from "./route.ts";
import type { Exchange, HttpHandler, HttpRequest } from "./types.ts";

const MAX_DRAINING = 4;

/** One client's side of HTTP: its cookies, and as many connections as it has exchanges at once. */
export class HttpAgent {
  readonly route: Route;
  readonly cookies: Cookies | undefined;
  readonly #connector: buildConnector.connector;
  readonly #connections = new Set<Connection>();
  readonly #idle: Connection[] = [];
  #keepsNone = false;
  #draining: Http1Exchange[] = [];
  readonly #merged = new WeakMap<
    readonly string[],
    { cookie: string; token: string | undefined; headers: string[] }
  >();

  constructor(route: Route) {
    this.route = route;
    this.cookies = route.newCookies?.();
    this.#connector = connectorFor(route);
  }

  send(request: HttpRequest, handler: HttpHandler): Exchange {
    const { tap } = this.route;
    if (tap === undefined) return new Http1Exchange(this, request, handler).start();
    const recording = new Recording(request, handler);
    const exchange = new Http1Exchange(this, request, recording).start();
    recording.exchange = exchange;
    exchange.onDisconnect(() => {
      recording.disconnectedMs ??= performance.now();
    });
    tap(recording);
    return exchange;
  }

  /** The request's own headers, with the user's, the token and the cookies. */
  headersFor({ headers: own, path }: HttpRequest): string[] {
    const cookie = this.cookies?.header(path) ?? "";
    const token = this.route.tokens?.header;
    const cached = this.#merged.get(own);
    if (cached?.cookie === cookie && cached.token === token) return cached.headers;
    const all = new Map([...pairs(own), ...this.route.headers]);
    if (cookie !== "") all.set("cookie", [all.get("cookie"), cookie].filter(Boolean).join("; "));
    if (token !== undefined) all.set("authorization", token);
    const headers = [...all].flat();
    this.#merged.set(own, { cookie, token, headers });
    return headers;
  }

  acquire(fresh: boolean): Connection {
    const idle = fresh ? undefined : this.#idle.pop();
    if (idle !== undefined) return idle;
    const connection = new Connection(this.route, this.#connector);
    this.#connections.add(connection);
    return connection;
  }

  /** A server that never ends its streams must not use up our descriptors. */
  limitDraining(latest: Http1Exchange): void {
    this.#draining = [...this.#draining.filter((one) => one.holdsConnection), latest];
    if (this.#draining.length > MAX_DRAINING) this.#draining.shift()?.expire();
  }

  release(connection: Connection): void {
    if (this.route.freshConnections || this.#keepsNone)
      queueMicrotask(() => this.discard(connection));
    else this.#idle.push(connection);
  }

  discard(connection: Connection): void {
    this.#connections.delete(connection);
    connection.close();
  }

  /** For a client that will only hold a stream. */
  keepNoIdleConnections(): void {
    this.#keepsNone = true;
    this.closeIdle();
  }

  closeIdle(): void {
    for (const connection of this.#idle.splice(0)) this.discard(connection);
  }

  close(): void {
    this.closeIdle();
    for (const connection of this.#connections) this.discard(connection);
    this.cookies?.close();
  }
}
