import type { Cookies } from "./cookies.ts";
import type { Pool, Sender } from "./exchange.ts";
import type { Exchange, HttpHandler, HttpRequest } from "./handler.ts";
import { pairs } from "./headers.ts";
import { Http1Pool } from "./http1.ts";
import { Http2Pool } from "./http2.ts";
import { Recording } from "./recording.ts";
import type { MergedHeaders, Route } from "./route.ts";

/** One client's side of HTTP: its headers, its cookies and its connections. */
export class HttpAgent implements Sender {
  readonly route: Route;
  readonly cookies: Cookies | undefined;
  readonly pool: Pool;
  #mergedWithCookies: Route["mergedHeaders"] | undefined;

  constructor(route: Route) {
    this.route = route;
    this.cookies = route.newCookies?.();
    this.pool = route.target.http2 ? new Http2Pool(this) : new Http1Pool(this);
    this.pool.keepsIdle = !route.freshConnections;
  }

  /** With new values for the user's headers that hold placeholders. `send` does it for a caller that has not. */
  filled(request: HttpRequest): HttpRequest {
    const { freshHeaders } = this.route;
    if (freshHeaders === undefined || request.isFilled) return request;
    const byName = new Map(pairs([...freshHeaders(), ...(request.callHeaders ?? [])]));
    return { ...request, callHeaders: [...byName].flat(), isFilled: true };
  }

  send(given: HttpRequest, handler: HttpHandler): Exchange {
    const request = this.filled(given);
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

  /** All that the request will carry: its own, the user's, the token and the cookies. */
  headersFor(request: HttpRequest): string[] {
    return [...this.constantHeadersFor(request), ...(request.callHeaders ?? [])];
  }

  constantHeadersFor({ headers, path, callHeaders }: HttpRequest): readonly string[] {
    const { byName, list } = this.#merge(headers, this.cookies?.header(path) ?? "");
    if (!callHeaders?.some((name, at) => at % 2 === 0 && byName.has(name))) return list;
    const replaced = new Map(pairs(callHeaders));
    return [...byName].filter(([name]) => !replaced.has(name)).flat();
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

  #merge(own: readonly string[], cookie: string): MergedHeaders {
    const { route } = this;
    const token = route.tokens?.header;
    if (cookie !== "") this.#mergedWithCookies ??= new WeakMap();
    const cache = this.#mergedWithCookies ?? route.mergedHeaders;
    const cached = cache.get(own);
    if (cached?.cookie === cookie && cached.token === token) return cached;
    const byName = new Map(pairs(own));
    for (const [name, value] of route.headers) byName.set(name, value);
    if (cookie !== "")
      byName.set("cookie", [byName.get("cookie"), cookie].filter(Boolean).join("; "));
    if (token !== undefined) byName.set("authorization", token);
    const list: string[] = [];
    for (const [name, value] of byName) list.push(name, value);
    const merged = { cookie, token, byName, list };
    cache.set(own, merged);
    return merged;
  }
}
