import type { EventSourceMessage } from "eventsource-parser";
import type { Failure } from "../core/failure.ts";
import type { HttpAgent } from "../http/agent.ts";
import type { Exchange, HttpHandler, HttpRequest, ResponseHeaders } from "../http/handler.ts";
import { ChunkBuffer, textOf } from "../io/chunk-buffer.ts";
import type { Meter } from "../io/meter.ts";
import { type EventListener, EventStream } from "./event-stream.ts";
import { refusal, wordsOf } from "./failures.ts";

/** Enough for any error page to name its cause. The rest is not read. */
const MAX_ERROR_BODY_BYTES = 64 * 1024;
/** A day. A timer that is set for over 24 days fires at once. */
const MAX_RETRY_MS = 86_400_000;
/** Applies only if the call is still waiting once its JSON body has been delivered. */
const NO_RESPONSE: Failure = { kind: "protocol", reason: "the JSON body is not the response" };

/** What a reply needs from the transport that asked for it. */
export interface ReplySource {
  readonly agent: HttpAgent;
  readonly maxMessageBytes: number;
}

/** Reads one HTTP response as MCP: an event stream, a JSON body, an acknowledgement or a refusal. */
export abstract class Reply implements HttpHandler, EventListener {
  /** Where a stream can be resumed, and how long the server wants us to wait first. */
  protected lastEventId: string | undefined;
  protected retryMs: number | undefined;
  protected status = 0;
  /** Of an event stream. */
  protected lastByteMs: number | undefined;
  readonly #source: ReplySource;
  #exchange: Exchange | undefined;
  #hadSession = false;
  /** Counts this stream among those that are open, once it has begun. */
  #meter: Meter | undefined;
  #headers: ResponseHeaders | undefined;
  #mediaType = "";
  #events: EventStream | undefined;
  #body: ChunkBuffer | undefined;

  constructor(source: ReplySource) {
    this.#source = source;
  }

  /** An event of type `message`, or a whole JSON body. */
  protected abstract onMessage(text: string, bytes: number, atMs: number): void;
  /** The response is over. There is no failure where it was in order and ended cleanly. */
  protected abstract onOver(failure: Failure | undefined, atMs: number): void;
  /** What a 2xx response must hold. */
  protected abstract get expected(): "messages" | "events" | "nothing";

  protected request(request: HttpRequest, hadSession: boolean): void {
    this.status = 0;
    this.#headers = undefined;
    this.#hadSession = hadSession;
    this.#exchange = this.#source.agent.send(request, this);
  }

  /** Stops reading. A response that is about to end may keep its connection. */
  protected leave(how: "abort" | "drain"): void {
    if (how === "abort") this.#exchange?.abort();
    else this.#exchange?.drain();
    // A copy of the response that came with it is worth a warning.
    this.#events?.close(how === "abort" ? "closed" : "closing");
    if (this.#meter) this.#meter.openStreams--;
    this.#meter = undefined;
    this.#exchange = undefined;
    this.#events = undefined;
    this.#body?.clear();
  }

  protected get isStreaming(): boolean {
    return this.#events !== undefined;
  }

  onSent(_atMs: number): void {}

  onHeaders(status: number, headers: ResponseHeaders, _atMs: number): void {
    this.status = status;
    this.#headers = headers;
    if (status >= 300 || this.expected === "nothing") {
      this.#mediaType = "";
      return;
    }
    this.#mediaType = headers.mediaType();
    if (this.#mediaType === "text/event-stream") {
      this.#events = new EventStream(this, this.#source.maxMessageBytes);
      if (this.expected === "events") this.#meter = this.#source.agent.route.meter;
      if (this.#meter) this.#meter.openStreams++;
    }
  }

  onData(chunk: Buffer, atMs: number): void {
    if (this.#events !== undefined) {
      this.lastByteMs = atMs;
      this.#events.feed(chunk, atMs);
      return;
    }
    this.#body ??= new ChunkBuffer();
    this.#body.add(chunk);
    if (this.#isJson) {
      const overflow = this.#body.overflow(this.#source.maxMessageBytes);
      if (overflow !== undefined) this.#finish(overflow, atMs);
    } else if (this.#body.bytes > MAX_ERROR_BODY_BYTES) this.#finish(this.#judgeBody(), atMs);
  }

  onEnd(atMs: number): void {
    if (this.#isJson) {
      const bytes = this.#body?.bytes ?? 0;
      const text = this.#text();
      this.leave("abort");
      this.onMessage(text, bytes, atMs);
      this.onOver(NO_RESPONSE, atMs);
    } else this.#finish(this.#events === undefined ? this.#judgeBody() : undefined, atMs);
  }

  onError(failure: Failure, atMs: number): void {
    // A refusal is still a refusal when its body is cut.
    this.#finish(this.status >= 300 ? this.#judgeBody() : failure, atMs);
  }

  onEvent({ id, event = "message", data }: EventSourceMessage, bytes: number, atMs: number): void {
    if (id !== undefined) this.lastEventId = id === "" ? undefined : id;
    // A priming event has an id and no data.
    if (event === "message" && data !== "") this.onMessage(data, bytes, atMs);
  }

  onRetry(delayMs: number): void {
    this.retryMs = Math.min(delayMs, MAX_RETRY_MS);
  }

  onTooLarge(failure: Failure): void {
    this.#finish(failure, performance.now());
  }

  get #isJson(): boolean {
    return this.#mediaType === "application/json" && this.expected === "messages";
  }

  #text(): string {
    const text = this.#body === undefined ? "" : textOf(this.#body.take());
    return text[0] === "\ufeff" ? text.slice(1) : text;
  }

  /** Judges a response that held no messages. */
  #judgeBody(): Failure | undefined {
    const { status } = this;
    if (status >= 300 && this.#headers !== undefined) {
      return refusal(status, this.#headers, this.#text(), this.#hadSession);
    }
    if (this.expected === "nothing") return undefined;
    const wanted = this.expected === "events" ? "an event stream" : "JSON or an event stream";
    const detail = `${this.#mediaType || "no content type"} ${wordsOf(this.#text())}`;
    return { kind: "protocol", reason: `HTTP ${status} is not ${wanted}`, detail, status };
  }

  #finish(failure: Failure | undefined, atMs: number): void {
    this.leave("abort");
    this.onOver(failure, atMs);
  }
}
