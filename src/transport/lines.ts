import { textOf } from "../core/utf8.ts";

const LF = 0x0a;

/** Bytes in, lines out. A line is decoded whole, so no character is ever split. */
export class Lines {
  readonly #onLine: (line: string, atMs: number) => void;
  readonly #maxBytes: number;
  #unfinished: Buffer[] = [];
  #unfinishedBytes = 0;

  constructor(onLine: (line: string, atMs: number) => void, maxBytes: number) {
    this.#onLine = onLine;
    this.#maxBytes = maxBytes;
  }

  /** False once a line is over the limit. */
  feed(chunk: Buffer, atMs: number): boolean {
    for (let start = 0; start < chunk.length; ) {
      const found = chunk.indexOf(LF, start);
      const end = found < 0 ? chunk.length : found;
      if (this.#unfinishedBytes + end - start > this.#maxBytes) return false;
      if (found < 0) {
        this.#unfinished.push(chunk.subarray(start));
        this.#unfinishedBytes += end - start;
      } else this.#onLine(this.#take(chunk, start, end).trim(), atMs);
      start = end + 1;
    }
    return true;
  }

  #take(chunk: Buffer, start: number, end: number): string {
    if (this.#unfinishedBytes === 0) return chunk.toString("utf8", start, end);
    const text = textOf(
      [...this.#unfinished, chunk.subarray(start, end)],
      this.#unfinishedBytes + end - start,
    );
    this.#unfinished = [];
    this.#unfinishedBytes = 0;
    return text;
  }
}
