import type { Transform } from "node:stream";
import {
  brotliDecompressSync,
  constants,
  createBrotliDecompress,
  createUnzip,
  unzipSync,
} from "node:zlib";

/** Decoding this much holds up the thread for a few milliseconds at most. More goes to a stream. */
const MAX_AT_ONCE_BYTES = 2 ** 20;
/** About what JSON shrinks by. Room for that much spares a small body zlib's usual 16 KB. */
const USUAL_RATIO = 8;

const UNZIP = { create: createUnzip, atOnce: unzipSync, finishFlush: constants.Z_SYNC_FLUSH };
const BROTLI = {
  create: createBrotliDecompress,
  atOnce: brotliDecompressSync,
  finishFlush: constants.BROTLI_OPERATION_FLUSH,
};

export type Coding = typeof UNZIP | typeof BROTLI;

const CODINGS = new Map<string, Coding>([
  ["gzip", UNZIP],
  ["x-gzip", UNZIP],
  ["deflate", UNZIP],
  ["br", BROTLI],
]);

export const codingOf = (contentEncoding: string | undefined): Coding | undefined =>
  contentEncoding === undefined ? undefined : CODINGS.get(contentEncoding.toLowerCase());

/** A decoder that passes bytes on as they arrive, and keeps what a cut body did deliver. */
export const createDecoder = ({ create, finishFlush }: Coding): Transform =>
  create({ finishFlush });

/**
 * A body that came in one read is spared a stream's trips to another thread.
 * Undefined where it is large or unsound, which a stream then deals with.
 */
export function decodeAtOnce({ atOnce, finishFlush }: Coding, body: Buffer): Buffer | undefined {
  const chunkSize = Math.max(constants.Z_MIN_CHUNK, USUAL_RATIO * body.length);
  if (chunkSize > MAX_AT_ONCE_BYTES) return undefined;
  try {
    return atOnce(body, { finishFlush, chunkSize, maxOutputLength: MAX_AT_ONCE_BYTES });
  } catch {
    return undefined;
  }
}
