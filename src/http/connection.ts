import type { Socket } from "node:net";
import { buildConnector, Client } from "undici";
import { writeDirectly } from "../core/direct-write.ts";
import { proxyHeaders, type Route } from "./route.ts";
import { onread, readDirectly } from "./socket.ts";

/** Our own deadlines govern a call; undici's would cut a quiet stream. */
const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };

const FOREVER_MS = 2 ** 31 - 1;
/** Ignores even the server's own Keep-Alive hint. */
const NEVER_IDLE = {
  keepAliveTimeout: FOREVER_MS,
  keepAliveMaxTimeout: FOREVER_MS,
  keepAliveTimeoutThreshold: -FOREVER_MS,
};

/** One connection, opened when first used and again after the server closes it. */
export class Connection {
  readonly client: Client;
  readonly #route: Route;
  readonly #connect: buildConnector.connector;
  /** undici cannot close a socket that is still connecting. */
  #opening: Socket | undefined;

  constructor(route: Route, connect: buildConnector.connector) {
    this.#route = route;
    this.#connect = connect;
    const { url, proxy, pathPrefix } = route;
    const isTunnel = proxy !== undefined && pathPrefix === "";
    this.client = new Client(originOf(isTunnel ? url : (proxy ?? url)), {
      ...NO_TIMEOUTS,
      ...(route.tap && NEVER_IDLE),
      connect: (options, done) =>
        isTunnel ? this.#tunnel(proxy, options, done) : this.#open(options, done),
    });
  }

  close(): void {
    this.client.destroy(() => {});
    this.#opening?.destroy();
  }

  #open(options: buildConnector.Options, done: buildConnector.Callback, isCounted = true): void {
    const port = Number(options.port) || (options.protocol === "https:" ? 443 : 80);
    const pinned = this.#route.target.resolve.find(
      (entry) => entry.host === options.hostname && entry.port === port,
    );
    // The certificate is still checked against `host`. The connector's types omit its result.
    const hostname = pinned?.address ?? options.hostname;
    const socket = this.#connect({ ...options, hostname }, done) as unknown as Socket;
    readDirectly(socket);
    writeDirectly(socket);
    // A tunnel is counted once, by the socket inside it.
    if (isCounted) this.#route.meter?.watch(socket);
    this.#opening = socket;
  }

  #tunnel(proxy: URL, options: buildConnector.Options, done: buildConnector.Callback): void {
    const authority = `${this.#route.url.hostname}:${this.#route.url.port || 443}`;
    const toProxy = new Client(proxy.origin, {
      ...NO_TIMEOUTS,
      connect: (proxyOptions, opened) =>
        this.#open({ ...proxyOptions, servername: "" }, opened, false),
    });
    const headers = { host: authority, ...proxyHeaders(proxy) };
    toProxy.connect({ path: authority, headers }).then(
      ({ statusCode, socket }) => {
        if (statusCode === 200)
          return this.#open({ ...options, httpSocket: socket as Socket }, done);
        socket.on("error", () => {}).destroy();
        const refusal = new Error(`the proxy answered CONNECT with ${statusCode}`);
        done(Object.assign(refusal, { code: "PROXY_REFUSED" }), null);
      },
      (error: Error) => done(error, null),
    );
  }
}

/** undici reads `origin` on every request, and a URL would build that string anew each time. */
const originOf = ({ origin }: URL): URL =>
  Object.defineProperty(new URL(origin), "origin", { value: origin });

const plainConnectors = new WeakMap<Route, buildConnector.connector>();

/** With TLS there is one for each client, so that sessions are resumed only as a real client could. */
export function connectorFor(route: Route): buildConnector.connector {
  if (route.secureContext) return createConnector(route);
  const connector = plainConnectors.get(route) ?? createConnector(route);
  plainConnectors.set(route, connector);
  return connector;
}

const createConnector = ({ secureContext, target, tap }: Route): buildConnector.connector =>
  buildConnector({
    onread,
    secureContext,
    // TCP keep-alives could hide the idle cut that a check is looking for.
    keepAlive: tap === undefined,
    ...(target.insecure && { rejectUnauthorized: false }),
  });
