import { isAscii, isUtf8, transcode } from "node:buffer";
import type { Failure } from "../core/failure.ts";
import { formatBytes } from "../core/units.ts";
import { MESSAGE_HEAP_BYTES, TOO_HEAVY } from "./nesting.ts";

/** Each piece costs a hundred bytes of heap however small it is, so this many become one. */
const MAX_LOOSE_PIECES = 1024;
/** The scratch memory is never given back, so a larger message is joined in memory of its own. */
const MAX_SCRATCH_BYTES = 16 * 2 ** 20;
/** Up to here, decoding outright costs less than first asking what kind of text it is. */
const SMALL_BYTES = 1024;
/** Transcoding beats decoding until its extra copy outgrows the cache. */
const MAX_TRANSCODED_BYTES = 2 ** 20;
/** For all the unfinished messages of a thread. */
const MAX_HELD_BYTES = 2 ** 30;
/** A message this small is let through even then, as it is not what filled the memory. */
const ALWAYS_ALLOWED_BYTES = 64 * 1024;

let heldBytes = 0;
/** Joining into the same memory each time spares a large message its page faults. */
let scratch = Buffer.alloc(0);

/** The bytes of a message that is still arriving. Its owner must end with `take` or `clear`. */
export class ChunkBuffer {
  bytes = 0;
  #pieces: Buffer[] = [];
  #firstLoose = 0;

  add(piece: Buffer): void {
    this.bytes += piece.length;
    heldBytes += piece.length;
    if (this.#pieces.push(piece) - this.#firstLoose < MAX_LOOSE_PIECES) return;
    this.#firstLoose = this.#pieces.push(Buffer.concat(this.#pieces.splice(this.#firstLoose)));
  }

  /** Why no more may be added, if that is so. */
  overflow(maxBytes: number): Failure | undefined {
    if (this.bytes > maxBytes) return tooLarge(maxBytes);
    // As text it may take two bytes for each.
    if (2 * this.bytes > MESSAGE_HEAP_BYTES) return TOO_HEAVY;
    if (heldBytes <= MAX_HELD_BYTES || this.bytes <= ALWAYS_ALLOWED_BYTES) return undefined;
    const reason = `the messages that are still arriving hold over ${formatBytes(MAX_HELD_BYTES)}`;
    return { kind: "too-large", reason };
  }

  /** Empties it. The buffer holds only until the next `take` by anyone. */
  take(): Buffer {
    const whole = join(this.#pieces, this.bytes);
    this.clear();
    return whole;
  }

  clear(): void {
    heldBytes -= this.bytes;
    this.bytes = 0;
    this.#firstLoose = 0;
    if (this.#pieces.length > 0) this.#pieces = [];
  }
}

function join(pieces: Buffer[], bytes: number): Buffer {
  const [first] = pieces;
  if (first?.length === bytes) return first;
  if (bytes > MAX_SCRATCH_BYTES) return Buffer.concat(pieces, bytes);
  if (scratch.length < bytes)
    scratch = Buffer.allocUnsafeSlow(Math.min(MAX_SCRATCH_BYTES, 2 * bytes));
  let at = 0;
  for (const piece of pieces) {
    scratch.set(piece, at);
    at += piece.length;
  }
  return scratch.subarray(0, bytes);
}

export const tooLarge = (maxBytes: number): Failure => ({
  kind: "too-large",
  reason: `a message is larger than --max-message (${formatBytes(maxBytes)})`,
  code: "MAX_MESSAGE",
});

/**
 * Bytes that are not UTF-8 become a lone surrogate, which no sound text has. So `isWellFormed`
 * can still tell, in whichever message they end up.
 */
export function textOf(bytes: Buffer): string {
  // Checking for ASCII and copying it is several times quicker than decoding it.
  if (bytes.length > SMALL_BYTES) {
    if (isAscii(bytes)) return bytes.toString("latin1");
    if (bytes.length < MAX_TRANSCODED_BYTES && isUtf8(bytes))
      return transcode(bytes, "utf8", "utf16le").toString("utf16le");
  }
  const text = bytes.toString();
  if (!text.includes("\ufffd") || isUtf8(bytes)) return text;
  // The first in each line is enough, and there may be millions.
  return text.replace(/\ufffd([^\n\r]*)/g, "\udcfd$1");
}
