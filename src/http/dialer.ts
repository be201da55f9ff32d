import type { Socket } from "node:net";
import { buildConnector, Client } from "undici";
import { proxyHeaders, type Route } from "./route.ts";
import { onread } from "./socket.ts";

/** Our own deadlines govern a call; undici's would cut a quiet stream. */
export const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };

export const CONNECT_MS = 10_000;

const plainConnectors = new WeakMap<Route, buildConnector.connector>();

/** With TLS there is one for each client, so that sessions are resumed only as a real client could. */
export function connectorFor(route: Route): buildConnector.connector {
  const { secureContext, target, tap } = route;
  const connector =
    plainConnectors.get(route) ??
    buildConnector({
      secureContext,
      timeout: CONNECT_MS,
      // TCP keep-alives could hide the idle cut that a check is looking for.
      keepAlive: tap === undefined,
      ...(target.http2 ? { allowH2: true } : { onread }),
      ...(target.insecure && { rejectUnauthorized: false }),
    });
  if (!secureContext) plainConnectors.set(route, connector);
  return connector;
}

/** Opens the sockets of one connection: directly, to a pinned address, or through a proxy. */
export class Dialer {
  readonly #route: Route;
  readonly #connect: buildConnector.connector;
  readonly #prepare: ((socket: Socket) => void) | undefined;
  #latest: Socket | undefined;

  constructor(route: Route, connect: buildConnector.connector, prepare?: (socket: Socket) => void) {
    this.#route = route;
    this.#connect = connect;
    this.#prepare = prepare;
  }

  dial(options: buildConnector.Options, done: buildConnector.Callback): void {
    const { proxy, pathPrefix, meter } = this.#route;
    const counted: buildConnector.Callback = (...outcome) => {
      if (outcome[1]) meter?.watch(outcome[1]);
      done(...outcome);
    };
    if (proxy !== undefined && pathPrefix === "") this.#tunnel(proxy, options, counted);
    else this.#open(options, counted);
  }

  /** Nothing else can close a socket that is still connecting. */
  hangUp(): void {
    this.#latest?.destroy();
  }

  #open(
    options: buildConnector.Options,
    done: buildConnector.Callback,
    connect = this.#connect,
  ): void {
    const port = Number(options.port) || (options.protocol === "https:" ? 443 : 80);
    const pinned = this.#route.target.resolve.find(
      (entry) => entry.host === options.hostname && entry.port === port,
    );
    // The certificate is still checked against `host`. The connector's types omit its result.
    const hostname = pinned?.address ?? options.hostname;
    this.#latest = connect({ ...options, hostname }, done) as unknown as Socket;
    this.#prepare?.(this.#latest);
  }

  #tunnel(proxy: URL, options: buildConnector.Options, done: buildConnector.Callback): void {
    const { url, target } = this.#route;
    const isSecure = url.protocol === "https:";
    const authority = `${url.hostname}:${url.port || (isSecure ? 443 : 80)}`;
    // The proxy itself is always spoken to in HTTP/1.1.
    const connect = target.http2
      ? buildConnector({
          secureContext: this.#route.secureContext,
          rejectUnauthorized: !target.insecure,
        })
      : undefined;
    const toProxy = new Client(proxy.origin, {
      ...NO_TIMEOUTS,
      connect: (proxyOptions, opened) =>
        this.#open({ ...proxyOptions, servername: "" }, opened, connect),
    });
    toProxy.connect({ path: authority, headers: { host: authority, ...proxyHeaders(proxy) } }).then(
      ({ statusCode, socket }) => {
        const httpSocket = socket as Socket;
        if (statusCode === 200)
          return isSecure ? this.#open({ ...options, httpSocket }, done) : done(null, httpSocket);
        socket.on("error", () => {}).destroy();
        const refusal = new Error(`the proxy answered CONNECT with ${statusCode}`);
        done(Object.assign(refusal, { code: "PROXY_REFUSED" }), null);
      },
      (error: Error) => done(error, null),
    );
  }
}
