import { StringDecoder } from "node:string_decoder";
import type { Failure } from "../core/failure.ts";
import type { Exchange, HttpHandler, HttpRequest, ResponseHeaders } from "./handler.ts";

/** Enough for a check to judge a stream by, and little enough that a flood costs nothing. */
const MAX_READS = 10_000;
const MAX_CHARS = 2 ** 20;
/** What keeping a read costs, besides its text. */
const READ_CHARS = 100;

/** How much more text some recordings may keep between them. */
export interface Allowance {
  chars: number;
}

/** One exchange as it passed, for checks that judge timing. It sits between the wire and a handler. */
export class Recording implements HttpHandler {
  readonly request: HttpRequest;
  startMs = performance.now();
  status: number | undefined;
  headers = new Map<string, string>();
  headersMs: number | undefined;
  /** Decoded. Past the limits, only `lastByteMs` and `longestSilenceMs` keep up. */
  readonly reads: { atMs: number; text: string }[] = [];
  lastByteMs: number | undefined;
  longestSilenceMs = 0;
  end: { atMs: number; failure: Failure | undefined } | undefined;
  /** When the connection closed, which may be long after the response. */
  disconnectedMs: number | undefined;
  exchange: Exchange | undefined;
  allowance: Allowance = { chars: Infinity };
  readonly #handler: HttpHandler | undefined;
  readonly #decoder = new StringDecoder();
  #chars = 0;
  #isWhole = true;

  constructor(request: HttpRequest, handler?: HttpHandler) {
    this.request = request;
    this.#handler = handler;
  }

  get text(): string {
    return this.reads.map(({ text }) => text).join("");
  }

  get isWhole(): boolean {
    return this.#isWhole;
  }

  /** Drops the connection as a network would. The handler finds out after `noticedAfterMs`. */
  cut(noticedAfterMs = 0): void {
    this.exchange?.abort();
    const failure: Failure = { kind: "stream-cut", reason: "the check dropped the connection" };
    setTimeout(() => this.onError(failure, performance.now()), noticedAfterMs).unref();
  }

  onSent(atMs: number): void {
    this.startMs = atMs;
    this.#handler?.onSent(atMs);
  }

  onHeaders(status: number, headers: ResponseHeaders, atMs: number): void {
    this.status = status;
    this.headersMs = atMs;
    for (const [name, value] of headers.entries()) {
      this.headers.set(
        name,
        this.headers.has(name) ? `${this.headers.get(name)}, ${value}` : value,
      );
    }
    this.#handler?.onHeaders(status, headers, atMs);
  }

  onData(chunk: Buffer, atMs: number, isLast = false): void {
    // A handler that finds its response in these bytes leaves, and then no `onEnd` follows.
    if (isLast) this.end = { atMs, failure: undefined };
    this.longestSilenceMs = Math.max(
      this.longestSilenceMs,
      atMs - (this.lastByteMs ?? this.startMs),
    );
    this.lastByteMs = atMs;
    this.#isWhole &&=
      this.reads.length < MAX_READS && this.#chars < MAX_CHARS && this.allowance.chars > 0;
    if (this.#isWhole) {
      this.#chars += chunk.length;
      this.allowance.chars -= chunk.length + READ_CHARS;
      this.reads.push({ atMs, text: this.#decoder.write(chunk) });
    }
    this.#handler?.onData(chunk, atMs, isLast);
  }

  onEnd(atMs: number): void {
    this.end = { atMs, failure: undefined };
    this.#handler?.onEnd(atMs);
  }

  onError(failure: Failure, atMs: number): void {
    this.end = { atMs, failure };
    this.#handler?.onError(failure, atMs);
  }
}
