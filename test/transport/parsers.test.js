import fc from "fast-check";
import { expect, test } from "vitest";
import { EventStream } from "../../src/transport/event-stream.ts";
import { Lines } from "../../src/transport/lines.ts";

const line = fc.string({
  unit: fc.constantFrom("a", " ", ":", "é", "😀", "\u2028", "{", "\ufeff"),
});
const cuts = fc.array(fc.nat(400), { maxLength: 30 });

function split(text, points) {
  const bytes = Buffer.from(text);
  const edges = [0, ...points.map((point) => point % (bytes.length + 1)), bytes.length].sort(
    (a, b) => a - b,
  );
  return edges.slice(1).map((end, index) => bytes.subarray(edges[index], end));
}

function read(chunks, maxBytes = 1e6) {
  const seen = [];
  const stream = EventStream.open(
    {
      onEvent: ({ data }, atMs) => seen.push({ data, atMs }),
      onRetry() {},
      onTooLarge: () => seen.push("too large"),
    },
    maxBytes,
  );
  for (const [index, chunk] of chunks.entries()) stream.feed(Buffer.from(chunk), index);
  stream.flush();
  stream.close();
  return seen;
}

test("any split of an event stream gives the same events", () => {
  const events = fc.array(
    fc.record({ lines: fc.array(line, { minLength: 1 }), comment: fc.option(line) }),
  );
  const ending = fc.constantFrom("\n", "\r\n", "\r");
  fc.assert(
    fc.property(events, ending, fc.boolean(), cuts, (sent, end, hasBom, points) => {
      const blocks = sent.map(({ lines, comment }) =>
        [
          ...(comment === null ? [] : [`:${comment}`]),
          ...lines.map((one) => `data: ${one}`),
          "",
          "",
        ].join(end),
      );
      const text = `${hasBom ? "\ufeff" : ""}${blocks.join("")}data: unfinished`;
      expect(read(split(text, points)).map(({ data }) => data)).toEqual(
        sent.map(({ lines }) => lines.join("\n")),
      );
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("an event is stamped by the bytes that end it, a final CR included", () => {
  expect(read(["data: a\r", "\n\r", "\ndata: b", "\n\n"])).toEqual([
    { data: "a", atMs: 1 },
    { data: "b", atMs: 3 },
  ]);
});

test("keep-alives never add up to an oversized event, but data lines do", () => {
  expect(read(Array(1000).fill(": keepalive\n\n"), 100)).toEqual([]);
  expect(read(Array(1000).fill("data: x\n:\n"), 100)).toContain("too large");
});

test("any split of stdout gives the same lines", () => {
  fc.assert(
    fc.property(fc.array(line), fc.constantFrom("\n", "\r\n"), cuts, (sent, end, points) => {
      const seen = [];
      const lines = new Lines((text) => seen.push(text), 1e6);
      for (const chunk of split(sent.map((one) => one + end).join(""), points))
        lines.feed(chunk, 0);
      expect(seen).toEqual(sent.map((one) => one.trim()));
    }),
    { seed: 2, numRuns: 500 },
  );
});
