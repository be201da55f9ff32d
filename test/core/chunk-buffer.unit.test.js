import { expect, test } from "vitest";
import { textOf } from "../../src/io/chunk-buffer.ts";

test.each([1, 1000, 200_000])(
  "%i words decode alike, and one bad byte among them shows",
  (words) => {
    for (const text of ["plain ".repeat(words), `\ufeff${"é😀\ufffd ".repeat(words)}`]) {
      const bytes = Buffer.from(text);
      expect(textOf(bytes) === text).toBe(true);
      expect(textOf(Buffer.concat([bytes, Buffer.of(0xff)])).isWellFormed()).toBe(false);
    }
  },
);
