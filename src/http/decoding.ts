import type { Transform } from "node:stream";
import { constants, createBrotliDecompress, createUnzip } from "node:zlib";

/** A decoder that passes bytes on as they arrive, and keeps what a cut body did deliver. */
export function createDecoder(contentEncoding: string): Transform | undefined {
  switch (contentEncoding.trim().toLowerCase()) {
    case "gzip":
    case "x-gzip":
    case "deflate":
      return createUnzip({ finishFlush: constants.Z_SYNC_FLUSH });
    case "br":
      return createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH });
    default:
      return undefined;
  }
}
