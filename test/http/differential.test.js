// To fuzz for longer: FUZZ_SECONDS=300 npx vitest run test/http/differential.test.js
// A failure prints its seed, which FUZZ_SEED takes.
import fc from "fast-check";
import { expect, test } from "vitest";
import { byUndici, byUs } from "./differential.js";
import { places, response, splitAt } from "./responses.js";

const { FUZZ_SECONDS = 0, FUZZ_SEED = FUZZ_SECONDS ? Date.now() % 2 ** 31 : 1 } = process.env;

const OK = "HTTP/1.1 200 OK\r\n";
const SIZED = "content-length: 2\r\n\r\nhi";
const CHUNKED = `${OK}transfer-encoding: chunked\r\n\r\n`;
/** Of which the names and values, with those of `SIZED`, come to this many bytes. */
const padding = (bytes) => `a: ${"x".repeat(bytes - "acontent-length2".length)}\r\n`;

/** What is sent, what comes of it, and whether the connection is kept. A whole body is "hi" or empty. */
const CASES = {
  "a length": [OK + SIZED, "whole", true],
  chunks: [`${CHUNKED}1\r\nh\r\n01\r\ni\r\n0\r\n\r\n`, "whole", true],
  "chunk extensions": [`${CHUNKED}2;a;b="c;\\""\r\nhi\r\n0;d=e\r\n\r\n`, "whole", true],
  trailers: [`${CHUNKED}2\r\nhi\r\n0\r\na: b\r\n\r\n`, "whole", true],
  "a body that ends with the connection": [`${OK}\r\nhi`, "whole", false],
  "early hints": [`HTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\n${OK}${SIZED}`, "whole", true],
  "a 100 that nobody asked for": [`HTTP/1.1 100 Continue\r\n\r\n${OK}${SIZED}`, "refused"],
  "an upgrade": ["HTTP/1.1 101 Go\r\nconnection: upgrade\r\nupgrade: a\r\n\r\n", "refused"],
  204: ["HTTP/1.1 204 No Content\r\n\r\n", "whole", true],
  "HTTP/1.0": [`HTTP/1.0 200 OK\r\n${SIZED}`, "whole", false],
  "HTTP/1.0, kept alive": [`HTTP/1.0 200\r\nConnection: Keep-Alive\r\n${SIZED}`, "whole", true],
  "a closing connection": [`${OK}connection: close\r\n${SIZED}`, "whole", false],
  "a hint too short to use": [`${OK}keep-alive: timeout=2\r\n${SIZED}`, "whole", false],
  "two lengths": [`${OK}content-length: 2\r\n${SIZED}`, "refused"],
  "a length and chunks": [`${OK}transfer-encoding: chunked\r\n${SIZED}`, "refused"],
  "a tab after a length": [`${OK}content-length: 2\t\r\n\r\nhi`, "refused"],
  "the largest head": [OK + padding(16_383) + SIZED, "whole", true],
  "a head that is too large": [OK + padding(16_384) + SIZED, "refused"],
  "lines that end in LF": ["HTTP/1.1 200 OK\ncontent-length: 2\n\nhi", "refused"],
  "a folded header": [`${OK}a: b\r\n c\r\n${SIZED}`, "refused"],
  "a space before a colon": [`${OK}a : b\r\n${SIZED}`, "refused"],
  "a chunk longer than its size": [`${CHUNKED}1\r\nhi\r\n0\r\n\r\n`, "refused"],
  "another protocol": ["SSH-2.0", "refused"],
  "a line end after the end": [`${OK}${SIZED}\r\n`, "whole", true],
  "bytes after the end": [`${OK}${SIZED}!`, "whole", false],
  "a second response": [`${OK}${SIZED}${OK}${SIZED}`, "whole", false],
  "a short body": [`${OK}content-length: 3\r\n\r\nhi`, "cut"],
  "no last chunk": [`${CHUNKED}2\r\nhi\r\n`, "cut"],
};

test.each(Object.entries(CASES))("%s, split anywhere", async (_, [text, outcome, isKept]) => {
  const expected = await byUndici([text]);
  expect(expected).toMatchObject({ outcome, isKept: isKept ?? false });
  if (outcome === "whole") expect(expected.body).toBe(text.includes(" 204 ") ? "" : "hi");
  const step = Math.ceil(text.length / 100);
  for (let at = 0; at < text.length; at += step)
    expect(await byUs(splitAt(text, [at]))).toEqual(expected);
  if (step === 1) expect(await byUs([...text])).toEqual(expected);
});

/** We refuse these, though undici may not: each is a pattern, and an example of it. */
const STRICTER = {
  "RTSP and ICE": [/(^|\r\n\r\n)[\r\n]*[RI]/, `RTSP/1.0 200 OK\r\n${SIZED}`],
  "a status line that ends in two CRs": [
    /HTTP\/\d\.\d \d{3}[^\r\n]*\r\r/,
    `HTTP/1.1 200 OK\r\r${SIZED}`,
  ],
  "an empty Transfer-Encoding with a length": [
    /\ntransfer-encoding:[ \t]*\r.*\ncontent-length:/is,
    `${OK}transfer-encoding:\r\n${SIZED}`,
  ],
  "trailers of over 16 KB": [
    /\n0+(;[^\n]*)?\r\n.{16000}/s,
    `${CHUNKED}0\r\n${padding(17_000)}\r\n`,
  ],
  "a 204 or 304 with a body, as undici 7 does": [
    /HTTP\/\d\.\d [23]04.*\ncontent-length:[ \t]*0*[1-9]/is,
    `HTTP/1.1 204 No Content\r\n${SIZED}`,
  ],
  "a DEL in a chunk extension, as undici 8 does": [
    /;[^\n]*"[^\n]*\x7f/,
    `${CHUNKED}0;a="\x7f"\r\n\r\n`,
  ],
  "a space after a length, as undici 8 does": [
    /\ncontent-length:[ \t]*\d+ /i,
    `${OK}content-length: 2 \r\n\r\nhi`,
  ],
};

test.each(Object.entries(STRICTER))("we refuse %s", async (_, [pattern, example]) => {
  expect(example).toMatch(pattern);
  expect(await byUs([example])).toHaveProperty("outcome", "refused");
});

test(
  "any response, sound or damaged, comes to the same as in undici",
  async () => {
    const outcomes = { whole: 0, refused: 0, cut: 0 };
    const agrees = fc.asyncProperty(response, places, async (text, where) => {
      const reads = splitAt(text, where);
      const [ours, theirs] = [await byUs(reads), await byUndici(reads)];
      outcomes[theirs.outcome]++;
      if (ours.outcome === "refused" && Object.values(STRICTER).some(([one]) => one.test(text)))
        return;
      // Of a response that is both broken and cut short, either fault may be noticed first.
      if (ours.outcome !== "whole" && theirs.outcome !== "whole") theirs.outcome = ours.outcome;
      // Closing a connection is always safe, and the two versions differ on when they do.
      theirs.isKept &&= ours.isKept;
      expect(ours).toEqual(theirs);
    });
    const length = FUZZ_SECONDS
      ? { numRuns: Infinity, interruptAfterTimeLimit: FUZZ_SECONDS * 1000 }
      : { numRuns: 2000 };
    await fc.assert(agrees, { seed: Number(FUZZ_SEED), ...length });
    if (FUZZ_SECONDS) console.log(`Seed ${FUZZ_SEED}:`, outcomes);
    expect(Math.min(...Object.values(outcomes))).toBeGreaterThan(50);
  },
  (Number(FUZZ_SECONDS) + 90) * 1000,
);
