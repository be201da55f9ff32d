import type { SecureContext } from "node:tls";
import { Deadlines } from "../core/deadlines.ts";
import type { Notify } from "../core/notice.ts";
import { VERSION } from "../core/version.ts";
import type { Meter } from "../io/meter.ts";
import { HandedOutSecrets } from "../secrets/headers.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { basicCredentials } from "../secrets/urls.ts";
import { secureContextFor } from "./certificates.ts";
import { Cookies } from "./cookies.ts";
import { freshHeadersOf } from "./fresh-headers.ts";
import type { Recording } from "./recording.ts";
import type { HttpTarget } from "./target.ts";

export interface RouteOptions {
  secrets: Secrets;
  notify: Notify;
  meter?: Meter | undefined;
  /** Sees every exchange. Connections are then never closed or kept alive from our side. */
  tap?: ((recording: Recording) => void) | undefined;
  /** Each request gets a connection of its own. */
  freshConnections?: boolean | undefined;
  /** Counts requests for `${counter}` in a header, where several routes must not repeat each other. */
  nextNumber?: (() => number) | undefined;
}

/** Gives each request its `Authorization` header, and hears when the server turns one down. */
export interface Authorizer {
  readonly header: string;
  noteRefusal(): void;
  noteLostSession(lastServedMs: number): void;
}

/** A request's own headers with the user's, and with this cookie and token. */
export interface MergedHeaders {
  cookie: string;
  token: string | undefined;
  byName: Map<string, string>;
  list: string[];
}

/** What all clients of one target share. */
export interface Route extends RouteOptions {
  target: HttpTarget;
  url: URL;
  proxy: URL | undefined;
  /** Put before each path. A proxy takes plain HTTP/1.1 by its whole URL, and the rest by a tunnel. */
  pathPrefix: string;
  /** Sent with every request, in place of any header of the same name. */
  headers: Map<string, string>;
  freshHeaders: (() => string[]) | undefined;
  secureContext: SecureContext | undefined;
  /** For TLS and proxy tunnels. It takes 70 ms to load, which any other target is spared. */
  undici: typeof import("undici") | undefined;
  /** The headers of requests that carry no cookie, by the request's own. All clients share them. */
  mergedHeaders: WeakMap<readonly string[], MergedHeaders>;
  newCookies: (() => Cookies) | undefined;
  handedOut: HandedOutSecrets;
  draining: Deadlines;
  tokens?: Authorizer | undefined;
}

export async function createRoute(target: HttpTarget, options: RouteOptions): Promise<Route> {
  const url = new URL(target.url);
  const proxy = target.proxy === undefined ? undefined : new URL(target.proxy);
  const isSecure = url.protocol === "https:";
  const forwardsByUrl = proxy !== undefined && !isSecure && !target.http2;
  const credentials = basicCredentials(url);

  const headers = new Map([
    ["user-agent", `mcp-soak/${VERSION}`],
    // As Node's fetch, and so the official client, offers.
    ["accept-encoding", isSecure ? "br, gzip, deflate" : "gzip, deflate"],
    ...Object.entries(forwardsByUrl ? { host: url.host, ...proxyHeaders(proxy) } : {}),
  ]);
  if (credentials !== undefined) headers.set("authorization", `Basic ${credentials}`);
  for (const [name, value] of Object.entries(target.headers))
    headers.set(name.toLowerCase(), value);
  const freshHeaders = freshHeadersOf(target, options.nextNumber);
  for (const { name, sample } of target.freshHeaders ?? [])
    if (target.headers[name] === sample) headers.delete(name.toLowerCase());

  const jars = target.cookies ? await import("tough-cookie") : undefined;
  const usesTls = isSecure || proxy?.protocol === "https:";
  return {
    ...options,
    target,
    url,
    proxy,
    pathPrefix: forwardsByUrl ? url.origin : "",
    headers,
    freshHeaders,
    secureContext: usesTls ? await secureContextFor(target) : undefined,
    undici: isSecure || proxy ? await import("undici") : undefined,
    mergedHeaders: new WeakMap(),
    newCookies: jars && (() => new Cookies(new jars.CookieJar(), url.origin, options.secrets)),
    handedOut: new HandedOutSecrets(options.secrets),
    draining: new Deadlines(),
  };
}

export function proxyHeaders(proxy: URL): Record<string, string> {
  const credentials = basicCredentials(proxy);
  return credentials === undefined ? {} : { "proxy-authorization": `Basic ${credentials}` };
}

export const pathOf = (url: URL): string => url.pathname + url.search;
