import type { Failure } from "../core/failure.ts";
import { backOffMs } from "../core/waiting.ts";
import type { ResponseHeaders } from "../http/handler.ts";
import { parseReceived } from "../io/nesting.ts";
import { Reply } from "./reply.ts";
import type { StreamableSource } from "./streamable-source.ts";

/** A stream that lasted this long was healthy, so its successor starts with a short back-off. */
const HEALTHY_MS = 1000;
/** A healthy proxy may hold the headers of a quiet stream for ever. */
const HEADERS_MS = 50;
/** Unlike 405, these pass. 409 means that the server has yet to notice the last stream's end. */
const NOT_NOW = new Set([401, 408, 409, 429]);

/** The optional GET on which a session's server sends what belongs to no call. */
export class SessionStream extends Reply {
  readonly #transport: StreamableSource;
  readonly #onTried: () => void;
  #retries = 0;
  #openedMs = 0;
  #timer: NodeJS.Timeout | undefined;

  /** `onTried` is called once the first GET has been answered, or should have been. */
  constructor(transport: StreamableSource, onTried: () => void) {
    super(transport);
    this.#transport = transport;
    this.#onTried = onTried;
  }

  open(): void {
    this.#openedMs = performance.now();
    this.request(this.#transport.streamRequest(this.lastEventId), true);
  }

  close(): void {
    clearTimeout(this.#timer);
    this.leave("abort");
    this.#onTried();
  }

  override onSent(): void {
    setTimeout(this.#onTried, HEADERS_MS).unref();
    this.#timer = setTimeout(() => this.#transport.inbox.streams?.onStart(), HEALTHY_MS).unref();
  }

  override onHeaders(status: number, headers: ResponseHeaders, atMs: number): void {
    super.onHeaders(status, headers, atMs);
    if (this.isStreaming) this.#transport.inbox.streams?.onStart();
    this.#onTried();
  }

  protected get expected(): "events" {
    return "events";
  }

  protected onMessage(text: string, bytes: number, atMs: number): void {
    this.#transport.inbox.receive(parseReceived(text), text, bytes, atMs);
  }

  protected onOver(failure: Failure | undefined, atMs: number): void {
    this.#onTried();
    const isRefused = this.status >= 400 && this.status < 500 && !NOT_NOW.has(this.status);
    const isPolling = failure === undefined && this.retryMs !== undefined;
    const { status, lastByteMs = 0 } = this;
    const openedMs = this.#openedMs;
    clearTimeout(this.#timer);
    // Only a session that has had its stream can have been forgotten. Otherwise 404 means "no such route".
    const end = {
      openedMs,
      lastByteMs: Math.max(openedMs, lastByteMs),
      atMs,
      status: this.#retries > 0 ? status : 0,
      wasAsked: isPolling || isRefused,
    };
    this.#transport.inbox.streams?.onEnd(end);
    // A page or a JSON body in its place also means that there is no such stream.
    if (isRefused || (failure?.kind === "protocol" && failure.status !== undefined)) return;
    if (!isPolling && status !== 409) this.#transport.notify("stream-dropped", failure?.reason);
    if (atMs - this.#openedMs > HEALTHY_MS) this.#retries = 0;
    const waitMs = Math.max(this.retryMs ?? 0, backOffMs(this.#retries++));
    this.#timer = setTimeout(() => this.open(), waitMs);
  }
}
