import { setMaxListeners } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { isIP, isIPv6 } from "node:net";
import { hostname } from "node:os";
import { finished } from "node:stream/promises";
import { pause, within } from "../core/waiting.ts";
import { listen } from "../io/listen.ts";
import { pageOf, type View, viewOf } from "../report/html.ts";
import type { Result } from "../result/result.ts";
import { type Look, runningView, STARTING } from "./view.ts";

const UPDATE_MS = 1000;
/** A page that is slow to make is made less often, so that it takes no more than this share of a core. */
const MOST_BUSY_SHARE = 1 / 3;
/** How long a connection may take over its request, and how long the last update may take to leave. */
const PATIENCE_MS = 2000;

const LOOPBACK = ["localhost", "127.0.0.1", "::1"];
const EVERYWHERE = ["0.0.0.0", "::"];
const HEADERS = {
  "cache-control": "no-store",
  "content-security-policy": "frame-ancestors 'none'",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
};

/** Serves the report of a job while it runs. No request changes anything, and with no reader it does no work. */
export class LiveServer {
  /** The job sets this once it has something to show. */
  look: Look | undefined;
  readonly #server = createServer(
    { requestTimeout: PATIENCE_MS, connectionsCheckingInterval: PATIENCE_MS },
    (request, response) => void this.#answer(request, response).catch(() => response.destroy()),
  );
  readonly #readers = new Set<ServerResponse>();
  readonly #closed = new AbortController();
  #host = "";
  #latest = { view: Promise.resolve(STARTING), staleAtMs: 0 };

  /** Gives the page's URL. */
  async open(address: string): Promise<string> {
    const { host, port } = await listen(this.#server, "--live", address);
    this.#host = host.toLowerCase();
    setMaxListeners(this.#server.maxConnections, this.#closed.signal);
    const name = EVERYWHERE.includes(host) ? "localhost" : isIPv6(host) ? `[${host}]` : host;
    return `http://${name}:${port}/`;
  }

  /** Leaves the finished report in each open page. With none, the pages say that the job is gone. */
  async close(result?: Result): Promise<void> {
    this.#closed.abort();
    const readers = [...this.#readers];
    if (result && readers.length > 0) {
      const last = eventOf({ ...viewOf(result), isLast: true });
      await within(PATIENCE_MS, Promise.allSettled(readers.map((one) => finished(one.end(last)))));
    }
    this.#server.close().closeAllConnections();
  }

  async #answer({ method, url, headers }: IncomingMessage, response: ServerResponse) {
    const begin = (status: number, type = "text/plain") =>
      response.writeHead(status, {
        ...HEADERS,
        allow: "GET, HEAD",
        "content-type": `${type}; charset=utf-8`,
      });
    const path = url?.split("?")[0];
    if (!this.#isOurs(headers.host))
      begin(403).end("This page is not served under that name. Give the name to --live.\n");
    else if (method !== "GET" && method !== "HEAD") begin(405).end();
    else if (path === "/") {
      const page = await pageOf(await this.#view(), true);
      begin(200, "text/html").end(page);
    } else if (path === "/updates" && method === "GET")
      await this.#follow(begin(200, "text/event-stream"));
    else begin(404).end();
  }

  /** A foreign site can point its own name at this machine, and would then be allowed to read the page. */
  #isOurs(header = ""): boolean {
    const name = URL.parse(`http://${header}`)?.hostname.replace(/^\[|\]$/g, "") ?? "";
    if (LOOPBACK.includes(name) || name === this.#host) return true;
    return EVERYWHERE.includes(this.#host) && (isIP(name) > 0 || name === hostname().toLowerCase());
  }

  async #follow(reader: ServerResponse): Promise<void> {
    const { signal } = this.#closed;
    this.#readers.add(reader.on("close", () => this.#readers.delete(reader)));
    do {
      const view = await this.#view();
      // One that reads slowly misses updates, and holds no memory.
      if (!signal.aborted && !reader.writableNeedDrain) reader.write(eventOf(view));
      // A timer can fire just early, and would then find the same view.
    } while (
      (await pause(Math.min(UPDATE_MS, this.#latest.staleAtMs - performance.now() + 2), signal)) &&
      this.#readers.has(reader)
    );
  }

  /** All readers share one. If it cannot be made, the last stands and the job goes on. */
  #view(): Promise<View> {
    const startMs = performance.now();
    const before = this.#latest;
    if (startMs < before.staleAtMs) return before.view;
    const make = async () => {
      const glimpse = await this.look?.();
      return glimpse ? runningView(glimpse) : before.view;
    };
    const view = make()
      .catch(() => before.view)
      .finally(() => {
        const tookMs = performance.now() - startMs;
        this.#latest.staleAtMs = startMs + Math.max(UPDATE_MS, tookMs / MOST_BUSY_SHARE);
      });
    this.#latest = { view, staleAtMs: Infinity };
    return view;
  }
}

const eventOf = (view: View & { isLast?: boolean }): string => `data: ${JSON.stringify(view)}\n\n`;
