// HTTP/1.1 responses (RFC 9112), with no I/O. It refuses what undici 7 or 8 refuses, on which
// Node's fetch and so the official client are built. test/http/differential.test.js holds it to that.
import { formatBytes } from "../core/units.ts";
import type { ResponseHeaders } from "./handler.ts";
import { mediaTypeOf } from "./headers.ts";

/** Node's limit on the names and values of a head, or of trailers. An import would load more than this. */
const MAX_FIELD_BYTES = process.getBuiltinModule("node:http").maxHeaderSize;
/** For a head, trailers or a chunk's size line as they travel. undici would read padding for ever. */
const MAX_FRAMING_BYTES = 2 * MAX_FIELD_BYTES;
/** The largest length that Node's parser can count to. */
const MAX_LENGTH = 2 ** 64;

const [TAB, LF, CR, SPACE] = [0x09, 0x0a, 0x0d, 0x20];
/** Set in a capital letter, it gives the small one. */
const LOWER_CASE_BIT = 0x20;
const BLANK_LINE = Buffer.from("\r\n\r\n");
/** What a step returns when its part has not all arrived. */
const INCOMPLETE = -1;

const TOKEN = "[\\w!#$%&'*+.^`|~-]";
const QUOTED = String.raw`"(?:[\t !#-[\]-~\x80-\xff]|\\[\t -~\x80-\xff])*"`;
const STATUS_LINE = /HTTP\/(?:1\.[01]|0\.9|2\.0) \d{3}(?: [^\r\n]*)?\r\n/y;
const FIELD_LINES = new RegExp(String.raw`(?:${TOKEN}+:[\t -~\x80-\xff]*\r\n)*`, "y");
const CHUNK_EXTENSIONS = new RegExp(`^(?:;(?!\r)${TOKEN}*(?:=${TOKEN}*(?:${QUOTED})?)?)*\r\n$`);
// These three read `FieldLines.all`. To undici, a word with a tab after it is another word.
const listing = (word: string, end: string) => new RegExp(`(?:^|[,\n])[ \t]*${word} *${end}`, "i");
const CLOSE = listing("close", "(?:[,\n]|$)");
const KEEP_ALIVE = listing("keep-alive", "(?:[,\n]|$)");
const CHUNKED_LAST = listing("chunked", "\n*$");

/** The bytes break HTTP. The message never quotes them. */
export class InvalidResponse extends Error {}

/** Header lines, kept as their text. Few are ever asked for, so none is cut out before it is. */
export class FieldLines implements ResponseHeaders {
  readonly #text: string;
  /** Where each line starts, has its colon and ends, in turn. */
  readonly #marks: number[] = [];
  #mediaType: string | undefined;

  /** From `start`, the text holds valid lines and then a blank one. */
  constructor(text: string, start = 0) {
    this.#text = text;
    for (let at = start; text.charCodeAt(at) !== CR; ) {
      const colon = text.indexOf(":", at);
      const end = text.indexOf("\r", colon);
      this.#marks.push(at, colon, end);
      at = end + 2;
    }
  }

  get(lowerCaseName: string): string | undefined {
    const line = this.#find(lowerCaseName, 0);
    return line < 0 ? undefined : trimEnd(this.#value(line));
  }

  /** Every value of this name, one a line, with any blanks at its end. */
  all(lowerCaseName: string): string | undefined {
    let joined: string | undefined;
    for (let line = this.#find(lowerCaseName, 0); line >= 0; ) {
      joined = joined === undefined ? this.#value(line) : `${joined}\n${this.#value(line)}`;
      line = this.#find(lowerCaseName, line + 3);
    }
    return joined;
  }

  mediaType(): string {
    this.#mediaType ??= mediaTypeOf(this.get("content-type"));
    return this.#mediaType;
  }

  entries(): [name: string, value: string][] {
    const marks = this.#marks;
    return Array.from({ length: marks.length / 3 }, (_, nth) => [
      this.#text.slice(marks[3 * nth], marks[3 * nth + 1]).toLowerCase(),
      trimEnd(this.#value(3 * nth)),
    ]);
  }

  #find(lowerCaseName: string, from: number): number {
    const marks = this.#marks;
    for (let line = from; line < marks.length; line += 3) {
      const start = marks[line] as number;
      const length = (marks[line + 1] as number) - start;
      if (length === lowerCaseName.length && spells(this.#text, start, lowerCaseName)) return line;
    }
    return -1;
  }

  #value(line: number): string {
    let start = (this.#marks[line + 1] as number) + 1;
    while (isBlank(this.#text.charCodeAt(start))) start++;
    return this.#text.slice(start, this.#marks[line + 2]);
  }
}

const isBlank = (char: number): boolean => char === SPACE || char === TAB;

/** The standard one would also take a no-break space, which here is a byte of the value. */
function trimEnd(value: string): string {
  let end = value.length;
  while (end > 0 && isBlank(value.charCodeAt(end - 1))) end--;
  return value.slice(0, end);
}

function spells(text: string, start: number, lowerCase: string): boolean {
  for (let at = 0; at < lowerCase.length; at++) {
    const char = text.charCodeAt(start + at);
    const isCapital = char >= 0x41 && char <= 0x5a;
    if ((isCapital ? char | LOWER_CASE_BIT : char) !== lowerCase.charCodeAt(at)) return false;
  }
  return true;
}

export interface ResponseHead {
  status: number;
  headers: FieldLines;
}

/** What one read brought. With an error, the head and the body are what came before it. */
export interface Parsed {
  head: ResponseHead | undefined;
  /** Without its chunk framing. */
  body: Buffer | undefined;
  isComplete: boolean;
  error: InvalidResponse | undefined;
}

type Part = "head" | "body" | "chunk-size" | "chunk" | "chunk-end" | "trailers" | "nothing";

/** A head, and what it says of the body and the connection. */
interface WholeHead extends ResponseHead {
  text: string;
  keepsAlive: boolean;
  keepAliveHintMs: number | undefined;
  bodyBytes: number;
  next: Part;
}

let latestHead: WholeHead | undefined;

/** Reads the responses of one connection, each of which must be announced by `expectResponse`. */
export class ResponseParser {
  /** The server will take another request, and has sent nothing that nobody asked for. */
  keepsAlive = true;
  /** How long the latest response said that the server keeps an idle connection. */
  keepAliveHintMs: number | undefined;
  #next: Part = "nothing";
  /** Of the body or the chunk. It is infinite where only the connection's end ends the body. */
  #remainingBytes = 0;
  /** The start of a part that is parsed only once it is whole. */
  #unparsed: Buffer | undefined;
  #head: ResponseHead | undefined;
  /** Where the body lies in the bytes that are being read. */
  #bodyStart = 0;
  #bodyEnd = 0;

  expectResponse(): void {
    this.#next = "head";
  }

  get endsWithConnection(): boolean {
    return this.#next === "body" && this.#remainingBytes === Infinity;
  }

  /** It takes the bytes over: the chunks among them are moved together in place. */
  read(received: Buffer): Parsed {
    const bytes = this.#unparsed ? Buffer.concat([this.#unparsed, received]) : received;
    this.#unparsed = undefined;
    this.#bodyStart = 0;
    this.#bodyEnd = 0;
    let error: InvalidResponse | undefined;
    try {
      this.#readParts(bytes);
    } catch (thrown) {
      if (!(thrown instanceof InvalidResponse)) throw thrown;
      error = thrown;
      this.keepsAlive = false;
    }
    const head = this.#head;
    this.#head = undefined;
    const body = this.#bodyEnd > 0 ? bytes.subarray(this.#bodyStart, this.#bodyEnd) : undefined;
    return { head, body, isComplete: this.#next === "nothing", error };
  }

  #readParts(bytes: Buffer): void {
    for (let at = 0; at < bytes.length; ) {
      const end = this.#readPart(bytes, at);
      if (end === INCOMPLETE) {
        limitFraming(bytes.length - at);
        this.#unparsed = Buffer.from(bytes.subarray(at));
        return;
      }
      at = end;
    }
  }

  /** Returns where the next part starts. */
  #readPart(bytes: Buffer, at: number): number {
    switch (this.#next) {
      case "head":
        return isLineEnd(bytes[at]) ? at + 1 : this.#readHead(bytes, at);
      case "body":
        return this.#readContent(bytes, at, "nothing");
      case "chunk-size":
        return this.#readChunkSize(bytes, at);
      case "chunk":
        return this.#readContent(bytes, at, "chunk-end");
      case "chunk-end":
        return this.#readChunkEnd(bytes, at);
      case "trailers":
        return this.#readTrailers(bytes, at);
      case "nothing":
        if (isLineEnd(bytes[at])) return at + 1;
        this.keepsAlive = false;
        return bytes.length;
    }
  }

  #readHead(bytes: Buffer, at: number): number {
    // A server's heads are mostly alike for a second at a time.
    const known = latestHead?.text;
    const isKnown =
      known !== undefined && bytes.toString("latin1", at, at + known.length) === known;
    const head = isKnown ? latestHead : parseHead(textToBlankLine(bytes, at));
    if (head === undefined) return INCOMPLETE;
    latestHead = head;
    this.keepsAlive &&= head.keepsAlive;
    if (head.status >= 200) {
      this.#head = head;
      this.keepAliveHintMs = head.keepAliveHintMs;
      this.#remainingBytes = head.bodyBytes;
      this.#next = head.next;
    } else if (head.status <= 101 || !this.keepsAlive)
      throw new InvalidResponse(`nothing can follow its status ${head.status}`);
    return at + head.text.length;
  }

  #readContent(bytes: Buffer, at: number, afterwards: Part): number {
    const length = Math.min(this.#remainingBytes, bytes.length - at);
    if (this.#bodyEnd === 0) {
      this.#bodyStart = at;
      this.#bodyEnd = at;
    } else bytes.copyWithin(this.#bodyEnd, at, at + length);
    this.#bodyEnd += length;
    this.#remainingBytes -= length;
    if (this.#remainingBytes === 0) this.#next = afterwards;
    return at + length;
  }

  #readChunkSize(bytes: Buffer, start: number): number {
    let size = 0;
    let at = start;
    for (; at < bytes.length; at++) {
      const digit = hexDigit(bytes[at] as number);
      if (digit < 0) break;
      size = 16 * size + digit;
    }
    if (at === start || size >= MAX_LENGTH) throw new InvalidResponse("a chunk has no valid size");
    const isPlain = bytes[at] === CR && bytes[at + 1] === LF;
    const end = isPlain ? at + 2 : bytes.indexOf(LF, at) + 1;
    if (end === 0) return INCOMPLETE;
    limitFraming(end - start);
    if (!isPlain && !CHUNK_EXTENSIONS.test(bytes.toString("latin1", at, end)))
      throw new InvalidResponse("a chunk's size is followed by no valid extension or line end");
    this.#remainingBytes = size;
    this.#next = size === 0 ? "trailers" : "chunk";
    return end;
  }

  #readChunkEnd(bytes: Buffer, at: number): number {
    if (bytes[at] === CR && at + 1 === bytes.length) return INCOMPLETE;
    if (bytes[at] !== CR || bytes[at + 1] !== LF)
      throw new InvalidResponse("a chunk does not end where its size says");
    this.#next = "chunk-size";
    return at + 2;
  }

  #readTrailers(bytes: Buffer, at: number): number {
    let end = at + 2;
    if (bytes[at] !== CR || bytes[at + 1] !== LF) {
      const text = textToBlankLine(bytes, at);
      const trailers = parseFields(text, 0);
      if (trailers === undefined) return INCOMPLETE;
      if (lengthIn(trailers) !== undefined)
        throw new InvalidResponse("it has a Content-Length among its trailers");
      end = at + text.length;
    }
    this.#next = "nothing";
    return end;
  }
}

const isLineEnd = (byte: number | undefined): boolean => byte === CR || byte === LF;

/** Its value, or -1. */
function hexDigit(byte: number): number {
  if (byte >= 0x30 && byte <= 0x39) return byte - 0x30;
  const small = byte | LOWER_CASE_BIT;
  return small >= 0x61 && small <= 0x66 ? small - 0x61 + 10 : -1;
}

function limitFraming(bytes: number): void {
  if (bytes > MAX_FRAMING_BYTES) throw new InvalidResponse("its head or framing is too long");
}

/** Up to the end of the first blank line, or all that there is. */
function textToBlankLine(bytes: Buffer, start: number): string {
  const found = bytes.indexOf(BLANK_LINE, start);
  const end = found < 0 ? bytes.length : found + BLANK_LINE.length;
  limitFraming(end - start);
  return bytes.toString("latin1", start, end);
}

/** Undefined until all of it is in. */
function parseHead(text: string): WholeHead | undefined {
  STATUS_LINE.lastIndex = 0;
  if (!STATUS_LINE.test(text)) {
    if (!text.includes("\n") && "HTTP/".startsWith(text.slice(0, 5))) return undefined;
    throw new InvalidResponse("it does not start with a status line");
  }
  const headers = parseFields(text, STATUS_LINE.lastIndex);
  if (headers === undefined) return undefined;
  // As in "HTTP/1.1 200", each stands at a fixed place.
  const [isVersion11, status] = [text.startsWith("1.1", 5), Number(text.slice(9, 12))];
  const codings = headers.all("transfer-encoding");
  const length = lengthIn(headers);
  if (codings !== undefined && length !== undefined)
    throw new InvalidResponse("it has both Content-Length and Transfer-Encoding");
  const [own, proxys] = [headers.all("connection") ?? "", headers.all("proxy-connection")];
  const options = proxys === undefined ? own : `${own}\n${proxys}`;
  let keepsAlive = isVersion11 ? !CLOSE.test(options) : KEEP_ALIVE.test(options);
  let next: Part = length === 0 ? "nothing" : "body";
  if (status === 204 || status === 304) {
    if (length) throw new InvalidResponse(`its status ${status} allows no Content-Length but 0`);
    // Chunks may follow all the same.
    if (codings !== undefined) keepsAlive = false;
    next = "nothing";
  } else if (codings !== undefined && CHUNKED_LAST.test(codings)) next = "chunk-size";
  else if (length === undefined && status >= 200) keepsAlive = false;
  const hint = /timeout=(\d+)/.exec(headers.all("keep-alive") ?? "");
  const keepAliveHintMs = hint ? Number(hint[1]) * 1000 : undefined;
  const bodyBytes = length ?? Infinity;
  return { text, status, headers, keepsAlive, keepAliveHintMs, bodyBytes, next };
}

/** Undefined until the blank line is in. Each line is judged as soon as it has ended. */
function parseFields(text: string, start: number): FieldLines | undefined {
  FIELD_LINES.lastIndex = start;
  FIELD_LINES.test(text);
  const end = FIELD_LINES.lastIndex;
  if (text.length - start >= MAX_FIELD_BYTES) {
    const counted = text.slice(start).replace(/:[ \t]*(.*)\r?\n?|\r\n?$/g, "$1");
    if (counted.length >= MAX_FIELD_BYTES)
      throw new InvalidResponse(`its headers are over ${formatBytes(MAX_FIELD_BYTES)}`);
  }
  if (text.startsWith("\r\n", end)) return new FieldLines(text, start);
  if (text.includes("\n", end)) throw new InvalidResponse("a header line is malformed");
  return undefined;
}

function lengthIn(headers: FieldLines): number | undefined {
  const stated = headers.all("content-length");
  if (stated === undefined) return undefined;
  const length = Number(stated);
  // HTTP allows blanks after the digits, but undici 8 does not.
  if (/^\d+$/.test(stated) && length < MAX_LENGTH) return length;
  throw new InvalidResponse("its Content-Length is not digits alone, given once");
}
