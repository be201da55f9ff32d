import { StringDecoder } from "node:string_decoder";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { joined } from "../core/utf8.ts";

export interface EventListener {
  onEvent(event: EventSourceMessage, atMs: number): void;
  onRetry(delayMs: number): void;
  onTooLarge(): void;
}

/** Bytes in, server-sent events out, each stamped with the arrival of the bytes that ended it. */
export class EventStream {
  /** Building a parser for each call would cost more than parsing its events. */
  static readonly #spare: EventStream[] = [];

  readonly #decoder = new StringDecoder();
  readonly #parser = createParser({
    onEvent: (event) => this.#emit(event),
    onRetry: (delayMs) => this.#listener?.onRetry(delayMs),
    onComment: (comment) => {
      // Keep-alives are not kept, so days of them must not add up to an oversized event.
      this.#bytesSinceEvent = Math.max(
        0,
        this.#bytesSinceEvent - comment.length - ": \r\n\r\n".length,
      );
    },
  });
  #listener: EventListener | undefined;
  #maxBytes = 0;
  #bytesSinceEvent = 0;
  #atMs = 0;
  #previous: "nothing" | "CR" | "other" = "nothing";
  #unread: Buffer[] = [];
  #unreadBytes = 0;
  #isParsing = false;

  static open(listener: EventListener, maxBytes: number): EventStream {
    const stream = EventStream.#spare.pop() ?? new EventStream();
    stream.#listener = listener;
    stream.#maxBytes = maxBytes;
    return stream;
  }

  /**
   * The pieces of one read are parsed together, once it is over. That decodes them in one go, and
   * a stream that ends in the same read has freed its connection before the next call wants one.
   */
  feed(chunk: Buffer, atMs: number): void {
    if (atMs !== this.#atMs) this.flush();
    if (this.#listener === undefined) return;
    this.#atMs = atMs;
    this.#unreadBytes += chunk.length;
    if (this.#unread.push(chunk) === 1) process.nextTick(this.flush);
  }

  readonly flush = (): void => {
    if (this.#unread.length === 0) return;
    const text = this.#decoder.write(joined(this.#unread, this.#unreadBytes));
    this.#bytesSinceEvent += this.#unreadBytes;
    this.#dropUnread();
    this.#isParsing = true;
    if (text !== "") this.#parse(text);
    if (this.#bytesSinceEvent > this.#maxBytes) this.#listener?.onTooLarge();
    this.#isParsing = false;
    if (this.#listener === undefined) this.close();
  };

  /** Drops an unfinished event, as the standard says. The stream must not be used afterwards. */
  close(): void {
    this.#listener = undefined;
    if (this.#isParsing) return;
    this.#dropUnread();
    this.#decoder.end();
    this.#parser.reset();
    this.#previous = "nothing";
    this.#bytesSinceEvent = 0;
    EventStream.#spare.push(this);
  }

  #dropUnread(): void {
    if (this.#unread.length > 0) this.#unread = [];
    this.#unreadBytes = 0;
  }

  #parse(text: string): void {
    const skipped = this.#previous === "nothing" ? "\ufeff" : this.#previous === "CR" ? "\n" : "";
    this.#previous = text.endsWith("\r") ? "CR" : "other";
    const rest = text[0] === skipped ? text.slice(1) : text;
    // The parser would hold a final CR until it saw whether LF follows, and so delay the event.
    this.#parser.feed(this.#previous === "CR" ? `${rest}\n` : rest);
  }

  #emit(event: EventSourceMessage): void {
    this.#bytesSinceEvent = 0;
    if (exceeds(event.data, this.#maxBytes)) this.#listener?.onTooLarge();
    else this.#listener?.onEvent(event, this.#atMs);
  }
}

/** A UTF-16 unit is at most three bytes, so most texts need no counting. */
export const exceeds = (text: string, maxBytes: number): boolean =>
  text.length * 3 > maxBytes && Buffer.byteLength(text) > maxBytes;
