import { isAscii } from "node:buffer";

const SMALL_BYTES = 1024;
const MAX_KEPT_BYTES = 16 * 2 ** 20;

/** Joining into the same memory each time spares a large message its page faults. */
let kept = Buffer.alloc(0);

/** The pieces as one buffer, which holds only until the next call. */
export function joined(chunks: Buffer[], bytes: number): Buffer {
  const [first] = chunks;
  if (first?.length === bytes) return first;
  if (bytes > MAX_KEPT_BYTES) return Buffer.concat(chunks, bytes);
  if (kept.length < bytes) kept = Buffer.allocUnsafeSlow(Math.min(MAX_KEPT_BYTES, 2 * bytes));
  let at = 0;
  for (const chunk of chunks) {
    kept.set(chunk, at);
    at += chunk.length;
  }
  return kept.subarray(0, bytes);
}

/** The text of a whole message that came in pieces. */
export function textOf(chunks: Buffer[], bytes: number): string {
  const whole = joined(chunks, bytes);
  // Checking for ASCII and copying it is several times quicker than decoding it.
  return bytes > SMALL_BYTES && isAscii(whole) ? whole.toString("latin1") : whole.toString();
}
