import { getHeapStatistics } from "node:v8";
import type { Failure } from "../core/failure.ts";
import { parseJson } from "../core/json.ts";

/** Each level costs the parser a hundred bytes, so 32 MB of brackets would take 1.6 GB. */
const MAX_LEVELS = 10_000;
/** Reading all of a large message would add a fifth to its cost. Depth further on is parsed like anything else. */
const READ_CHARS = 256 * 1024;
const [QUOTE, BACKSLASH, OPEN, CLOSE, COLON, COMMA] = [0x22, 0x5c, 0x7b, 0x7d, 0x3a, 0x2c];
/** Set in a square bracket, it gives the curly one. */
const CURLY_BIT = 0x20;

const TOO_DEEP: Failure = {
  kind: "too-large",
  reason: "a message nests deeper than 10,000 levels",
};

/** The heap that V8 takes for each, at most, on Node 20 and 26. Keys that are numbers can take 1.7 times this. */
const HEAP_BYTES = { container: 80, key: 80, element: 16 };
/** Half of the heap. The rest is for the text itself, an estimate that falls short, and all else that a run keeps. */
export const MESSAGE_HEAP_BYTES = getHeapStatistics().heap_size_limit / 2;

export const TOO_HEAVY: Failure = {
  kind: "too-large",
  reason: "a message would not fit in Node's heap, which --max-old-space-size sets",
};

/** `parseJson` for what a server sent. Text that would harm us is not parsed at all. */
export const parseReceived = (text: string): unknown =>
  refusalOf(text) ? undefined : parseJson(text);

/** Why a text is not parsed, if that is so. */
export function refusalOf(text: string): Failure | undefined {
  if (nestsTooDeep(text)) return TOO_DEEP;
  const mayNotFit = text.length * HEAP_BYTES.container > MESSAGE_HEAP_BYTES;
  return mayNotFit && heapBytesFor(text) > MESSAGE_HEAP_BYTES ? TOO_HEAVY : undefined;
}

function heapBytesFor(text: string): number {
  // Its strings are copied, at up to two bytes a character.
  let bytes = 2 * text.length;
  for (let at = 0; at < text.length; at++) {
    const char = text.charCodeAt(at);
    if (char === QUOTE) at = endOfString(text, at);
    else if (char === COMMA) bytes += HEAP_BYTES.element;
    else if (char === COLON) bytes += HEAP_BYTES.key;
    else if ((char | CURLY_BIT) === OPEN) bytes += HEAP_BYTES.container;
  }
  return bytes;
}

function nestsTooDeep(text: string): boolean {
  if (text.length <= MAX_LEVELS) return false;
  const start = text.slice(0, READ_CHARS);
  return hasBracketsEnough(start) && /^\s*[[{]/.test(start) && goesTooDeep(start);
}

/** Searching is many times quicker than reading, and spares most texts the latter. */
function hasBracketsEnough(text: string): boolean {
  let count = 0;
  for (const bracket of "{[") {
    for (let at = text.indexOf(bracket); at >= 0; at = text.indexOf(bracket, at + 1)) {
      // One before a backslash is in a string, as in a tool's text that is itself JSON.
      if (text.charCodeAt(at + 1) !== BACKSLASH && ++count > MAX_LEVELS) return true;
    }
  }
  return false;
}

function goesTooDeep(text: string): boolean {
  let level = 0;
  for (let at = 0; at < text.length; at++) {
    const char = text.charCodeAt(at);
    if (char === QUOTE) at = endOfString(text, at);
    else if ((char | CURLY_BIT) === CLOSE) level--;
    else if ((char | CURLY_BIT) === OPEN && ++level > MAX_LEVELS) return true;
  }
  return false;
}

function endOfString(text: string, start: number): number {
  let at = start + 1;
  for (; at < text.length; at++) {
    const char = text.charCodeAt(at);
    if (char === QUOTE) break;
    if (char === BACKSLASH) at++;
  }
  return at;
}
