import { createParser, type EventSourceMessage } from "eventsource-parser";
import type { Failure } from "../core/failure.ts";
import { ChunkBuffer, textOf, tooLarge } from "../io/chunk-buffer.ts";

const [LF, CR, COLON] = [0x0a, 0x0d, 0x3a];
/** With lines ending in LF, CR or CRLF, a blank one always makes one of these. */
const BLANK_LINE_PAIRS = ["\n\n", "\n\r", "\r\r"].map((pair) => Buffer.from(pair));
/** The parser spends far more on a line than its bytes suggest. */
const MAX_LINES = 100_000;
/** A keep-alive is a word or two, so a longer read is not searched for them. */
const MAX_KEEP_ALIVE_BYTES = 4096;
const TOO_MANY_LINES: Failure = { kind: "too-large", reason: "an event has over 100,000 lines" };

export interface EventListener {
  onEvent(event: EventSourceMessage, dataBytes: number, atMs: number): void;
  onRetry(delayMs: number): void;
  onTooLarge(failure: Failure): void;
}

/**
 * Bytes in, server-sent events out, each stamped with the arrival of the bytes that ended it.
 * An event waits here as bytes until it is whole, so that it holds no more memory than its size.
 */
export class EventStream {
  readonly #listener: EventListener;
  readonly #maxBytes: number;
  readonly #unread = new ChunkBuffer();
  #lastByte: number | undefined;
  #isAtStart = true;
  #state: "open" | "closing" | "closed" = "open";

  constructor(listener: EventListener, maxBytes: number) {
    this.#listener = listener;
    this.#maxBytes = maxBytes;
  }

  feed(chunk: Buffer, atMs: number): void {
    if (this.#state !== "open" || chunk.length === 0) return;
    const end = endOfEvents(chunk, this.#lastByte);
    this.#lastByte = chunk[chunk.length - 1];
    if (end > 0) {
      this.#unread.add(end === chunk.length ? chunk : chunk.subarray(0, end));
      this.#emit(this.#unread.take(), atMs);
    }
    if (end === chunk.length || this.#state !== "open") return;
    // A copy, so that a short rest does not keep a long read in memory.
    const rest = end === 0 ? chunk : Buffer.from(chunk.subarray(end));
    if (this.#unread.bytes === 0 && isKeepAlive(rest)) return;
    this.#unread.add(rest);
    const overflow = this.#unread.overflow(this.#maxBytes);
    if (overflow !== undefined) this.#refuse(overflow);
  }

  /** Drops what has not been parsed. With "closing", events that came with the current one are still heard. */
  close(state: "closing" | "closed" = "closed"): void {
    this.#unread.clear();
    this.#state = state;
  }

  #emit(bytes: Buffer, atMs: number): void {
    const text = textOf(bytes);
    const isByteEach = text.length === bytes.length;
    const found = parse(this.#isAtStart && text[0] === "\ufeff" ? text.slice(1) : text);
    this.#isAtStart = false;
    if (found === undefined) this.#refuse(TOO_MANY_LINES);
    for (const one of found ?? []) {
      if (this.#state === "closed") return;
      if (typeof one === "number") {
        this.#listener.onRetry(one);
        continue;
      }
      const dataBytes = isByteEach ? one.data.length : Buffer.byteLength(one.data);
      if (dataBytes > this.#maxBytes) this.#refuse(tooLarge(this.#maxBytes));
      else this.#listener.onEvent(one, dataBytes, atMs);
    }
  }

  #refuse(failure: Failure): void {
    this.close();
    this.#listener.onTooLarge(failure);
  }
}

/** Some servers put no blank line after a comment, and days of those must not add up to an event. */
const isKeepAlive = (chunk: Buffer): boolean =>
  chunk[0] === COLON &&
  chunk.length < MAX_KEEP_ALIVE_BYTES &&
  /^(:.*\r?\n)+$/.test(chunk.toString("latin1"));

/** Where the chunk's last blank line ends, or 0. */
function endOfEvents(chunk: Buffer, byteBefore: number | undefined): number {
  const { length } = chunk;
  if (chunk[length - 1] === LF && chunk[length - 2] === LF) return length;
  const at = Math.max(...BLANK_LINE_PAIRS.map((pair) => chunk.lastIndexOf(pair)));
  const straddles = BLANK_LINE_PAIRS.some((pair) => pair[0] === byteBefore && pair[1] === chunk[0]);
  if (at < 0 && !straddles) return 0;
  return chunk[at + 1] === CR && chunk[at + 2] === LF ? at + 3 : at + 2;
}

const [DATA_LINE, ID_LINE] = [/(^|\n)data[:\n]/, /(^|\n)id[:\n]/];

let collected: (EventSourceMessage | number)[] = [];
/** Between whole events it has no state, so one serves every stream. */
const parser = createParser({
  onEvent: (event) => collected.push(event),
  onRetry: (delayMs) => collected.push(delayMs),
});

/** The events and retry delays in some whole events, unless they have too many lines. */
function parse(text: string): typeof collected | undefined {
  // The parser would hold a final CR back, and takes quadratic time over mixed endings.
  const plain = text.includes("\r") ? text.replaceAll("\r\n", "\n").replaceAll("\r", "\n") : text;
  if (plain.length > MAX_LINES && plain.split("\n", MAX_LINES + 1).length > MAX_LINES)
    return undefined;
  for (let start = 0; start < plain.length; ) {
    const blankAt = plain.indexOf("\n\n", start);
    const block = plain.slice(start, blankAt < 0 ? undefined : blankAt + 2);
    start += block.length;
    // The parser drops the id of a block without data, though a stream resumes from it.
    const isBareId = !DATA_LINE.test(block) && ID_LINE.test(block);
    parser.feed(isBareId ? `${block.slice(0, -1)}data\n\n` : block);
  }
  const parsed = collected;
  collected = [];
  return parsed;
}
