// Responses as text of one byte a character: sound, odd and broken ones.
import fc from "fast-check";

const oneOf = fc.constantFrom;
const mostly = (usual, ...odd) =>
  fc.oneof({ arbitrary: usual, weight: 6 }, { arbitrary: oneOf(...odd), weight: 1 });
const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.flat().join(""));
const fixed = fc.constant;

const content = fc.string({ unit: oneOf(..."ab0{ \r\n\xe9\0"), maxLength: 20 });
const blanks = mostly(fixed(""), " ", "\t", "  ");

const field = (name, value) =>
  joined(fc.mixedCase(fixed(name)), oneOf(": ", ":"), blanks, value, blanks, fixed("\r\n"));

const otherField = fc.oneof(
  field("x-a", oneOf("", "b", "b c", "b:c", "\xe9", "a\tb")),
  field("content-type", oneOf("application/json", "text/event-stream")),
  field("set-cookie", oneOf("a=1", "b=2")),
  field("keep-alive", oneOf("timeout=5", "timeout=1", "timeout=2, max=9", "max=1")),
  field("connection", oneOf("keep-alive", "close", "Close", "x, close", "closed", "upgrade", "")),
);
const oddField = fc.oneof(
  field("content-length", oneOf("0", "3", "03", "+3", "3, 3", "-1", "", "0x3", "9".repeat(20))),
  field("transfer-encoding", oneOf("chunked", "gzip", "gzip, chunked", "chunked, gzip", "")),
  field("proxy-connection", oneOf("close", "keep-alive")),
  field("upgrade", fixed("h2c")),
  oneOf(" folded\r\n", "a : b\r\n", ": b\r\n", "a\r\n", "a: b\n", "a: \0\r\n", "a: \x7f\r\n"),
  fc.integer({ min: -80, max: 20 }).map((more) => `big: ${"x".repeat(16_384 + more)}\r\n`),
);
const fields = fc.array(
  fc.oneof({ arbitrary: otherField, weight: 8 }, { arbitrary: oddField, weight: 1 }),
  { maxLength: 3 },
);

const statusLine = (status) =>
  joined(
    mostly(fixed("HTTP/1.1 "), "HTTP/1.0 ", "HTTP/1.0 ", "HTTP/2.0 ", "HTTP/1.2 ", "\r\nHTTP/1.1 "),
    status,
    mostly(fixed(" OK"), "", " ", " \xe9\0", "x"),
    fixed("\r\n"),
  );

const extension = mostly(fixed(""), ";a", ";a=b", ';a="b;\\""', ";a;b=c", ";", "; a", " ", ";a=");
const chunk = fc
  .tuple(content, oneOf("", "0"), extension, fc.boolean())
  .filter(([data]) => data !== "")
  .map(([data, zero, more, isUpper]) => {
    const size = data.length.toString(16);
    return `${zero}${isUpper ? size.toUpperCase() : size}${more}\r\n${data}\r\n`;
  });
const trailers = fc.oneof(fixed(""), fields);

/** The header that frames a body, and that body. */
const framed = fc.oneof(
  content.chain((data) => fc.tuple(field("content-length", fixed(`${data.length}`)), fixed(data))),
  fc.tuple(
    field("transfer-encoding", fc.mixedCase(fixed("chunked"))),
    joined(fc.array(chunk, { maxLength: 3 }), fixed("0"), extension, fixed("\r\n"), trailers).map(
      (text) => `${text}\r\n`,
    ),
  ),
  fc.tuple(fixed(""), content),
);

// Only the final response's Keep-Alive counts for us. That costs or saves a connection, and no more.
const early = joined(
  statusLine(mostly(fixed("103"), "100", "101", "102")),
  fields.filter((lines) => !/timeout/.test(lines)),
  fixed("\r\n"),
);
const status = mostly(fixed("200"), "202", "204", "204", "304", "404", "999", "099", "20", "2000");
const afterwards = mostly(fixed(""), "\r\n", "x", "HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n");

const written = fc
  .tuple(fc.oneof(fixed(""), fixed(""), early), statusLine(status), fields, framed, fields)
  .chain(([hints, line, before, [framing, body], after]) =>
    joined(fixed([hints, line, ...before, framing, ...after, "\r\n", body]), afterwards),
  );

/** Where to drop how many characters, and what to put there. */
const damage = fc.tuple(
  fc.noBias(fc.nat(2 ** 16)),
  oneOf(0, 1, 1, 2, Infinity),
  fc.oneof(
    oneOf("", "\r", "\n", "\r\n", ...' \t:;,="\\0f'),
    fc.nat(255).map((code) => String.fromCharCode(code)),
  ),
);

export const response = fc.tuple(written, fc.array(damage, { maxLength: 2 })).map(([text, all]) =>
  all.reduce((so, [place, dropped, put]) => {
    const at = place % (so.length + 1);
    return so.slice(0, at) + put + so.slice(at + dropped);
  }, text),
);

export const places = fc.array(fc.noBias(fc.nat(2 ** 16)), { maxLength: 6 });

export function splitAt(text, anyPlaces) {
  const inner = anyPlaces.map((place) => place % (text.length + 1));
  const edges = [...new Set([0, ...inner, text.length])].sort((a, b) => a - b);
  return edges.slice(1).map((end, index) => text.slice(edges[index], end));
}
