import type { Failure } from "../core/failure.ts";
import { ChunkBuffer, textOf } from "../io/chunk-buffer.ts";

const LF = 0x0a;

/** Bytes in, lines out. A line is decoded whole, so no character is ever split. */
export class Lines {
  readonly #onLine: (line: string, bytes: number, atMs: number) => void;
  readonly #maxBytes: number;
  readonly #line = new ChunkBuffer();

  constructor(onLine: (line: string, bytes: number, atMs: number) => void, maxBytes: number) {
    this.#onLine = onLine;
    this.#maxBytes = maxBytes;
  }

  /** Stops with a failure at a line that is over the limit. */
  feed(chunk: Buffer, atMs: number): Failure | undefined {
    for (let start = 0; start < chunk.length; ) {
      const end = chunk.indexOf(LF, start);
      this.#line.add(chunk.subarray(start, end < 0 ? chunk.length : end));
      const overflow = this.#line.overflow(this.#maxBytes);
      if (overflow !== undefined || end < 0) return overflow;
      const bytes = this.#line.take();
      this.#onLine(textOf(bytes).trim(), bytes.length, atMs);
      start = end + 1;
    }
    return undefined;
  }

  /** Drops an unfinished line. */
  close(): void {
    this.#line.clear();
  }
}
