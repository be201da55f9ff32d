import { isAscii } from "node:buffer";

const SMALL_BYTES = 1024;
const MAX_KEPT_BYTES = 16 * 2 ** 20;

/** Joining into the same memory each time spares a large message its page faults. */
let joined = Buffer.alloc(0);

/** The text of a whole message that came in pieces. */
export function textOf(chunks: Buffer[], bytes: number): string {
  const [first] = chunks;
  if (first?.length === bytes) return decode(first);
  if (bytes > MAX_KEPT_BYTES) return decode(Buffer.concat(chunks, bytes));
  if (joined.length < bytes) joined = Buffer.allocUnsafeSlow(Math.min(MAX_KEPT_BYTES, 2 * bytes));
  let at = 0;
  for (const chunk of chunks) at += chunk.copy(joined, at);
  return decode(joined.subarray(0, bytes));
}

/** Checking for ASCII and copying it is several times quicker than decoding it. */
const decode = (bytes: Buffer): string =>
  bytes.length > SMALL_BYTES && isAscii(bytes) ? bytes.toString("latin1") : bytes.toString();
