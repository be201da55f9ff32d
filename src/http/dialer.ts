import { connect, type OnReadOpts, type Socket } from "node:net";
import type { buildConnector } from "undici";
import { formatMs } from "../core/units.ts";
import { proxyHeaders, type Route } from "./route.ts";

/** undici's limit, and so the official client's. */
export const CONNECT_MS = 10_000;
/** The silence after which TCP asks whether the peer is still there. Also undici's. */
const TCP_KEEP_ALIVE_MS = 60_000;

export const timedOut = (what: string): Error =>
  Object.assign(new Error(`no ${what} within ${formatMs(CONNECT_MS)}`), { code: "ETIMEDOUT" });

/** The client that the sockets are for. */
interface Caller {
  readonly route: Route;
}

/** Each holds one client's TLS sessions, so that they are resumed only as a real client could. */
const tlsConnectors = new WeakMap<Caller, buildConnector.connector>();

/** Opens the socket of one connection: directly, to a pinned address, or through a proxy. */
export class Dialer {
  readonly #caller: Caller;
  /** The outermost so far. */
  #socket: Socket | undefined;
  #limit: NodeJS.Timeout | undefined;

  constructor(caller: Caller) {
    this.#caller = caller;
  }

  /** `onread` applies where the socket is plain TCP. Any other gives its bytes as a stream. */
  dial(onread?: OnReadOpts): Promise<Socket> {
    return new Promise((resolve, reject) => {
      this.#limit = setTimeout(() => reject(timedOut("connection")), CONNECT_MS).unref();
      this.#open(onread).then((socket) => {
        clearTimeout(this.#limit);
        this.#limit = undefined;
        this.#caller.route.meter?.watch(socket);
        resolve(socket);
      }, reject);
    });
  }

  /** Closes the socket, even while it is connecting. A failed `dial` must be followed by this. */
  hangUp(): void {
    clearTimeout(this.#limit);
    this.#socket?.destroy();
  }

  async #open(onread: OnReadOpts | undefined): Promise<Socket> {
    const { url, proxy, pathPrefix, headers } = this.#caller.route;
    const firstHop = proxy ?? url;
    const tunnels = proxy !== undefined && pathPrefix === "";
    const isPlain = !tunnels && !isSecure(firstHop);
    let socket = await this.#connect(firstHop, isPlain ? onread : undefined);
    if (proxy !== undefined && isSecure(proxy))
      socket = await this.#secure(socket, proxy, proxy.host, this.#newConnector(false));
    if (tunnels) socket = await this.#tunnel(socket, proxy);
    if (!isSecure(url)) return socket;
    // The certificate is for the name that the request asks for.
    return this.#secure(socket, url, headers.get("host") ?? url.host, this.#ownConnector());
  }

  #connect(to: URL, onread: OnReadOpts | undefined): Promise<Socket> {
    const { target, tap } = this.#caller.route;
    const [host, port] = [hostnameOf(to), portOf(to)];
    const pinned = target.resolve.find((entry) => entry.host === host && entry.port === port);
    return new Promise((resolve, reject) => {
      const socket = connect({
        host: pinned?.address ?? host,
        port,
        noDelay: true,
        // TCP keep-alives could hide the idle cut that a check is looking for.
        keepAlive: tap === undefined,
        keepAliveInitialDelay: TCP_KEEP_ALIVE_MS,
        onread,
      });
      this.#socket = socket.on("connect", () => resolve(socket)).on("error", reject);
    });
  }

  #secure(httpSocket: Socket, to: URL, host: string, connector: buildConnector.connector) {
    const { protocol, port } = to;
    return new Promise<Socket>((resolve, reject) => {
      connector({ httpSocket, host, hostname: hostnameOf(to), protocol, port }, (error, socket) => {
        if (error) return reject(error);
        this.#socket = socket;
        resolve(socket);
      });
    });
  }

  async #tunnel(toProxy: Socket, proxy: URL): Promise<Socket> {
    const { url } = this.#caller.route;
    const authority = `${url.hostname}:${portOf(url)}`;
    const client = new this.#undici.Client(proxy.origin, {
      connect: (_, done) => queueMicrotask(() => done(null, toProxy)),
    });
    const headers = { host: authority, ...proxyHeaders(proxy) };
    const { statusCode } = await client.connect({ path: authority, headers });
    if (statusCode === 200) return toProxy;
    const refusal = new Error(`the proxy answered CONNECT with ${statusCode}`);
    throw Object.assign(refusal, { code: "PROXY_REFUSED" });
  }

  #ownConnector(): buildConnector.connector {
    const caller = this.#caller;
    const connector =
      tlsConnectors.get(caller) ?? this.#newConnector(caller.route.target.http2 === true);
    tlsConnectors.set(caller, connector);
    return connector;
  }

  #newConnector(allowH2: boolean): buildConnector.connector {
    const { secureContext, target } = this.#caller.route;
    return this.#undici.buildConnector({
      secureContext,
      allowH2,
      ...(target.insecure && { rejectUnauthorized: false }),
      // The dialer has seen to both.
      timeout: 0,
      keepAlive: false,
    });
  }

  get #undici() {
    return this.#caller.route.undici as NonNullable<Route["undici"]>;
  }
}

const isSecure = (url: URL): boolean => url.protocol === "https:";
const portOf = (url: URL): number => Number(url.port) || (isSecure(url) ? 443 : 80);
/** An IPv6 address loses its brackets. */
const hostnameOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, "");
