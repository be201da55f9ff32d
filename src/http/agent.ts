import type { Cookies } from "./cookies.ts";
import type { Pool, Sender } from "./exchange.ts";
import type { Exchange, HttpHandler, HttpRequest } from "./handler.ts";
import { pairs } from "./headers.ts";
import { Http1Pool } from "./http1.ts";
import { Http2Pool } from "./http2.ts";
import { Recording } from "./recording.ts";
import type { Route } from "./route.ts";

/** One client's side of HTTP: its headers, its cookies and its connections. */
export class HttpAgent implements Sender {
  readonly route: Route;
  readonly cookies: Cookies | undefined;
  readonly pool: Pool;
  readonly #merged = new WeakMap<
    readonly string[],
    { cookie: string; token: string | undefined; headers: string[] }
  >();

  constructor(route: Route) {
    this.route = route;
    this.cookies = route.newCookies?.();
    this.pool = route.target.http2 ? new Http2Pool(this) : new Http1Pool(this);
    this.pool.keepsIdle = !route.freshConnections;
  }

  send(request: HttpRequest, handler: HttpHandler): Exchange {
    const { tap } = this.route;
    if (tap === undefined) return this.pool.send(request, handler);
    const recording = new Recording(request, handler);
    const exchange = this.pool.send(request, recording);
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

  /** For a client that will only hold a stream. */
  keepNoIdleConnections(): void {
    this.pool.keepsIdle = false;
    this.closeIdle();
  }

  closeIdle(): void {
    this.pool.closeIdle();
  }

  close(): void {
    this.pool.close();
    this.cookies?.close();
  }
}
