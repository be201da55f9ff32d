import type { Failure } from "../core/failure.ts";
import { parseJson } from "../core/json.ts";
import { backOffMs } from "../core/waiting.ts";
import { Reply } from "./reply.ts";
import type { StreamableHttp } from "./streamable-http.ts";

/** A stream that lasted this long was healthy, so its successor starts with a short back-off. */
const HEALTHY_MS = 1000;

/** The optional GET on which a session's server sends what belongs to no call. */
export class SessionStream extends Reply {
  readonly #transport: StreamableHttp;
  #retries = 0;
  #openedMs = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(transport: StreamableHttp) {
    super(transport);
    this.#transport = transport;
  }

  open(): void {
    this.#openedMs = performance.now();
    this.request(this.#transport.streamRequest(this.lastEventId), true);
  }

  close(): void {
    clearTimeout(this.#timer);
    this.leave("abort");
  }

  protected get expected(): "events" {
    return "events";
  }

  protected onMessage(text: string, atMs: number): void {
    this.#transport.inbox.receive(parseJson(text), text, atMs);
  }

  protected onOver(failure: Failure | undefined, atMs: number): void {
    // 405 means "not offered". 409 means that the server has yet to notice the last one's end.
    const isRefused = this.status >= 400 && this.status < 500 && this.status !== 409;
    if (isRefused || failure?.kind === "protocol") return;
    const isPolling = failure === undefined && this.retryMs !== undefined;
    if (this.status === 200 && !isPolling) this.#transport.notify("stream-dropped");
    if (atMs - this.#openedMs > HEALTHY_MS) this.#retries = 0;
    const waitMs = Math.max(this.retryMs ?? 0, backOffMs(this.#retries++));
    this.#timer = setTimeout(() => this.open(), waitMs);
  }
}
