import { isUtf8 } from "node:buffer";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { FieldLines } from "../../src/http/response-parser.ts";
import { ChunkBuffer, textOf } from "../../src/io/chunk-buffer.ts";
import { EventStream } from "../../src/transport/event-stream.ts";
import { refusal } from "../../src/transport/failures.ts";
import { Lines } from "../../src/transport/lines.ts";
import { Reply } from "../../src/transport/reply.ts";

const holds = (...property) => fc.assert(fc.property(...property), { seed: 1, numRuns: 500 });
const textFrom = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 30 });
const line = textFrom("a", " ", ":", "é", "😀", "\u2028", "{", "\ufeff", "\ufffd");
const cuts = fc.array(fc.nat(400), { maxLength: 30 });

function split(text, points) {
  const bytes = Buffer.from(text);
  const inner = points.map((point) => point % (bytes.length + 1));
  const edges = [0, ...inner, bytes.length].sort((a, b) => a - b);
  return edges.slice(1).map((end, index) => bytes.subarray(edges[index], end));
}

describe("an event stream", () => {
  /** Each chunk's number is its stamp. */
  function read(chunks, { maxBytes = 1e6 } = {}) {
    const seen = [];
    const stream = new EventStream(
      {
        onEvent: ({ data, id, event }, _bytes, atMs) => seen.push({ data, id, event, atMs }),
        onRetry: (retry) => seen.push({ retry }),
        onTooLarge: ({ reason }) => seen.push(reason),
      },
      maxBytes,
    );
    for (const [index, chunk] of chunks.entries()) stream.feed(Buffer.from(chunk), index);
    stream.close();
    return seen;
  }

  test("gives the size of each event's data in bytes", () => {
    const sizes = [];
    const stream = new EventStream({ onEvent: (_event, bytes) => sizes.push(bytes) }, 1e6);
    for (const text of ["data: abc\n\n", "data: ab\n\ndata: é€\n\n"])
      stream.feed(Buffer.from(text), 0);
    expect(sizes).toEqual([3, 2, 5]);
  });

  /** The HTML standard's steps, on a whole text. */
  function byTheStandard(text) {
    const blocks = [[]];
    for (const one of text
      .replace(/^\ufeff/, "")
      .split(/\r\n|\n|\r/)
      .slice(0, -1)) {
      if (one === "") blocks.push([]);
      else blocks.at(-1).push(/^([^:]*):? ?(.*)$/s.exec(one).slice(1));
    }
    return blocks.slice(0, -1).flatMap((fields) => {
      const values = (name) => fields.filter(([key]) => key === name).map(([, value]) => value);
      const retries = values("retry").filter((value) => /^\d+$/.test(value));
      const [id, event] = [values("id").at(-1), values("event").at(-1) || undefined];
      return [
        ...retries.map((retry) => ({ retry: Number(retry) })),
        ...(values("data").length > 0 || id !== undefined
          ? [{ data: values("data").join("\n"), id, event }]
          : []),
      ];
    });
  }

  test("gives what the standard says, however it is written and split", () => {
    const start = fc.constantFrom("data:", "data: ", "data", "id:", "event: ", "retry: 1", ":", "");
    const end = fc.constantFrom("\n", "\r\n", "\r", "\n\n", "\r\n\r\n", "\r\r");
    const lines = fc.array(fc.tuple(start, fc.oneof(fc.constant(""), line), end), {
      maxLength: 20,
    });
    holds(fc.boolean(), lines, cuts, (hasBom, all, points) => {
      const text = (hasBom ? "\ufeff" : "") + all.flat().join("");
      const seen = read(split(text, points)).map(({ atMs, ...rest }) => rest);
      expect(seen).toEqual(byTheStandard(text));
    });
  });

  test("stamps an event by the bytes that end it, a final CR included", () => {
    expect(read(["data: a\r", "\n\r", "\ndata: b", "\n", "\n", ":"])).toEqual([
      { data: "a", atMs: 1 },
      { data: "b", atMs: 4 },
    ]);
  });

  test.each([": keepalive\n\n", ":\n", ": ping\r\n", "\n", "event: ping\n\n"])(
    "takes any number of %j",
    (keepAlive) => expect(read(Array(1000).fill(keepAlive), { maxBytes: 100 })).toEqual([]),
  );

  test("takes any number of comments with no blank line, the first of which came with an event", () => {
    const seen = read(["data: a\n\n:\n", ...Array(1000).fill(":\n")], { maxBytes: 100 });
    expect(seen).toEqual([{ data: "a", atMs: 0 }]);
  });

  test("gives each id that comes alone, as an empty event", () => {
    const seen = read(Array(1000).fill("id: 1\n\n"), { maxBytes: 100 });
    expect(seen.map(({ id, data }) => [id, data])).toEqual(Array(1000).fill(["1", ""]));
  });

  test.each(["x", "data:\n", "data: x\n:\n:\n", "field\r\n"])(
    "refuses endless %j once",
    (piece) => {
      expect(read(Array(1000).fill(piece), { maxBytes: 100 })).toEqual([
        expect.stringMatching(/larger than --max-message/),
      ]);
    },
  );

  test("refuses an event of too many lines", () => {
    expect(read([`${"data:\n".repeat(99_000)}\n`])).toHaveProperty("0.data.length", 98_999);
    expect(read([`${"y\n".repeat(101_000)}\n`])).toEqual(["an event has over 100,000 lines"]);
  });
});

describe("stdout", () => {
  test("gives the same lines however it is split, up to the first that is too long", () => {
    const end = fc.constantFrom("\n", "\r\n");
    holds(fc.array(line), end, cuts, fc.nat(60), (sent, ending, points, maxBytes) => {
      const seen = [];
      const lines = new Lines((text) => seen.push(text), maxBytes);
      const chunks = split(sent.map((one) => one + ending).join(""), points);
      const wasRefused = chunks.some((chunk) => lines.feed(chunk, 0));
      lines.close();
      const long = sent.findIndex((one) => Buffer.byteLength(one + ending) - 1 > maxBytes);
      expect(wasRefused).toBe(long >= 0);
      expect(seen).toEqual(sent.slice(0, long < 0 ? undefined : long).map((one) => one.trim()));
    });
  });
});

describe("bytes", () => {
  test("are well-formed text exactly if they are UTF-8", () => {
    const part = fc.oneof(
      line.map((text) => Buffer.from(text)),
      fc.uint8Array({ maxLength: 2 }),
    );
    holds(fc.array(part), fc.constantFrom(0, 2000), (parts, padding) => {
      const bytes = Buffer.concat([Buffer.alloc(padding, "x"), ...parts]);
      expect(textOf(bytes).isWellFormed()).toBe(isUtf8(bytes));
      expect(textOf(bytes).toWellFormed()).toBe(bytes.toString());
    });
  });

  test("keep their order in thousands of pieces", () => {
    const pieces = new ChunkBuffer();
    const sent = Array.from({ length: 5000 }, (_, index) => `${index},`);
    for (const one of sent) pieces.add(Buffer.from(one));
    expect(pieces.take().toString()).toBe(sent.join(""));
  });

  test("of all unfinished messages stay within 1 GB, at no cost to a small message", () => {
    const block = Buffer.alloc(2 ** 20);
    const [small, ...large] = Array.from({ length: 1026 }, () => new ChunkBuffer());
    const overflows = large.map((one) => one.add(block) ?? one.overflow(Infinity));
    expect(overflows.findIndex(Boolean)).toBe(1024);
    small.add(block.subarray(0, 1000));
    expect(small.overflow(Infinity)).toBeUndefined();
    for (const one of [small, ...large.slice(2)]) one.clear();
    expect(large[0].overflow(Infinity)).toBeUndefined();
  });
});

describe("a response", () => {
  const headersOf = (type) => new FieldLines(`Content-Type: ${type}\r\n\r\n`);

  function hear(status, type, chunks) {
    const heard = { messages: [], ends: [] };
    const agent = { send: () => ({ abort() {}, drain() {} }) };
    class Heard extends Reply {
      expected = "messages";
      onMessage = (text) => heard.messages.push(text);
      onOver = (failure) => heard.ends.push(failure);
    }
    const reply = new Heard({ agent, maxMessageBytes: 1e6 });
    reply.request({}, false);
    reply.onHeaders(status, headersOf(type), 0);
    for (const [atMs, chunk] of chunks.entries()) reply.onData(chunk, atMs);
    reply.onEnd(chunks.length);
    return heard;
  }

  test("gives the same message as JSON or as an event, however it is split", () => {
    const json = fc.jsonValue({ stringUnit: "binary" }).map((value) => JSON.stringify(value));
    holds(json, fc.constantFrom("", "\ufeff"), cuts, (text, bom, points) => {
      expect(hear(200, "application/json", split(bom + text, points)).messages).toEqual([text]);
      const events = split(`${bom}data: ${text}\n\n`, points);
      expect(hear(200, "text/event-stream", events).messages).toEqual([text]);
    });
  });

  test("of any bytes ends once, and as a failure outside 2xx", () => {
    const type = fc.constantFrom("application/json", "text/event-stream", "text/html", "");
    holds(
      fc.integer({ min: 200, max: 599 }),
      type,
      fc.uint8Array(),
      cuts,
      (status, as, bytes, points) => {
        const { messages, ends } = hear(status, as, split(bytes, points));
        expect(ends).toHaveLength(1);
        if (status >= 300)
          expect({ messages, ends }).toMatchObject({ messages: [], ends: [{ status }] });
      },
    );
  });

  test("that refuses has a kind and plain words, whatever its error holds", () => {
    const error = fc.oneof(
      fc.jsonValue(),
      fc.record({ code: fc.jsonValue(), message: fc.jsonValue() }),
    );
    holds(fc.integer({ min: 300, max: 599 }), error, fc.boolean(), (status, given, hadSession) => {
      const failure = refusal(status, headersOf(""), JSON.stringify({ error: given }), hadSession);
      expect(failure.reason).toMatch(/^HTTP \d{3}(, JSON-RPC error [-+.\de]+)?$/);
      expect(failure.detail).toBeTypeOf("string");
      expect(failure.kind).toMatch(hadSession ? /./ : /^(auth|rate-limited|rpc-error|http)$/);
    });
  });
});
