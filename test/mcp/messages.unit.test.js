// What we write and how we read what a server writes, with no I/O.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { systemFailure } from "../../src/core/failure.ts";
import { judge } from "../../src/mcp/judge.ts";
import { MODERN_META } from "../../src/mcp/protocol.ts";
import { Request } from "../../src/mcp/request.ts";
import { encodeValue, headerParams } from "../../src/mcp/routing-headers.ts";
import { describeBreach, schemaChecker } from "../../src/mcp/schema.ts";
import { callProblems } from "../../src/mcp/tools.ts";

const holds = (...given) => fc.assert(fc.property(...given), { seed: 1, numRuns: 200 });
const MODERN = { transport: "streamable-http", version: "2026-07-28" };
const OLDER = { transport: "stdio", version: "2025-11-25" };
const json = fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.parse(JSON.stringify(value)));
/** Objects whose keys are mostly those that the code looks for. */
const shaped = (...keys) =>
  fc.letrec((tie) => ({
    object: fc.dictionary(
      fc.constantFrom(...keys, "toString"),
      fc.oneof({ maxDepth: 3 }, json, tie("object"), fc.array(tie("object"), { maxLength: 2 })),
      { maxKeys: 4 },
    ),
  })).object;

test("a request's text is the JSON of its parts, whatever request it was made from", () => {
  const params = fc.dictionary(fc.constantFrom("name", "uri", "arguments", "1", '"'), json);
  const meta = fc.option(fc.dictionary(fc.constantFrom("1", "trace", "progressToken"), json), {
    nil: undefined,
  });
  const withMeta = (one, _meta) => (_meta ? { ...one, _meta } : one);
  holds(
    fc.constantFrom(MODERN, OLDER),
    fc.boolean(),
    params,
    meta,
    params,
    meta,
    fc.nat(),
    (protocol, tracksProgress, earlier, earlierMeta, given, givenMeta, token) => {
      const first = new Request(protocol, {
        method: "tools/call",
        params: withMeta(earlier, earlierMeta),
        tracksProgress,
      });
      const request = first.with(withMeta(given, givenMeta));
      const { progressToken: _, ...kept } = givenMeta ?? {};
      const _meta = {
        ...(protocol === MODERN && MODERN_META),
        ...kept,
        ...(tracksProgress && { progressToken: token }),
      };
      expect(JSON.parse(request.body(7, token))).toEqual({
        jsonrpc: "2.0",
        id: 7,
        method: "tools/call",
        params: Object.keys(_meta).length > 0 ? { ...given, _meta } : given,
      });
      expect(request.routingHeaders).toEqual(new Request(protocol, request.spec).routingHeaders);
    },
  );
});

test("any text makes a valid header value, from which a server gets the text back", () => {
  const wrapped = fc.string().map((text) => `=?base64?${text}?=`);
  holds(fc.oneof(fc.string({ unit: "binary" }), fc.string(), wrapped), (text) => {
    const value = encodeValue(text);
    const encoded = /^=\?base64\?(.*)\?=$/.exec(value)?.[1];
    expect(value).toMatch(/^[!-~]([ -~]*[!-~])?$/);
    expect(encoded === undefined ? value : Buffer.from(encoded, "base64").toString()).toBe(text);
  });
});

test.each(["", " padded", "line\r\nbreak", "é", "=?base64?eA==?="])(
  "%j is wrapped in base64",
  (value) => {
    expect(encodeValue(value)).toBe(`=?base64?${Buffer.from(value).toString("base64")}?=`);
  },
);

const named = (name, type = "string") => ({ type, "x-mcp-header": name });

test.each([
  [{ a: named("Not a token") }, /not a header name/],
  [{ a: named("A", "number") }, /string, integer or boolean/],
  [{ a: named("Same"), b: named("same") }, /twice/],
  [{ a: { type: "array", items: named("A") } }, /plain property/],
  [{ a: { anyOf: [named("A")] } }, /plain property/],
])("%j is an invalid annotation", (properties, problem) => {
  expect(headerParams({ properties }).problems).toEqual([expect.stringMatching(problem)]);
});

test("a definition's name is no keyword", () => {
  expect(headerParams({ $defs: { "x-mcp-header": {} } }).problems).toEqual([]);
  expect(headerParams({ $defs: { default: named("A") } }).problems).toHaveLength(1);
});

test("a tool call succeeds only with a result that has content and no error", () => {
  holds(
    shaped("result", "error", "content", "isError", "resultType", "structuredContent"),
    (response) => {
      if (judge("tools/call", response, "") !== undefined) return;
      const { result, error } = response;
      expect(error ?? undefined).toBeUndefined();
      expect(result.isError).toBeFalsy();
      expect(Array.isArray(result.content) || "structuredContent" in result).toBe(true);
    },
  );
});

const problemsOf = (inputSchema, args) =>
  callProblems("t", args, [{ name: "t", inputSchema }], MODERN).problems;

test("no schema makes the check of arguments throw", () => {
  const schema = shaped(
    "properties",
    "required",
    "type",
    "$ref",
    "$schema",
    "anyOf",
    "pattern",
    "x-mcp-header",
    "q",
  );
  holds(schema, shaped("q", "type"), (inputSchema, args) => {
    for (const problem of problemsOf(inputSchema, args)) expect(problem).toBeTypeOf("string");
  });
});

test("wrong arguments are named, with those that the tool takes", () => {
  const schema = {
    required: ["q"],
    properties: { q: { type: "string" }, limit: { type: "integer" } },
    additionalProperties: false,
  };
  expect(problemsOf(schema, { limt: 1 })).toEqual([
    '"t" needs "q". It takes: q (string), limit (optional integer).',
    '"t" names no argument "limt". Did you mean "limit"?',
  ]);
  expect(problemsOf(schema, { q: 1 })).toEqual([expect.stringMatching(/q: .*Expected "string"/)]);
});

describe("a schema is applied", () => {
  const besideRef = {
    $defs: { any: {} },
    properties: { a: { $ref: "#/$defs/any", maxLength: 1 } },
  };
  const doubling = Array.from({ length: 60 }, (_, level) => ({
    allOf: Array(2).fill({ $ref: `#/$defs/${level + 1}` }),
  }));

  // biome-ignore format: a table
  test.for([
    ["as 2020-12 unless it says otherwise", besideRef, "long", [/a: .*too long/]],
    ["as draft 7, which ignores what stands beside $ref", { ...besideRef, $schema: "http://json-schema.org/draft-07/schema#" }, "long", []],
    ["without its formats", { properties: { a: { format: "email" } } }, "x", []],
    ["with a constant that has a format", { properties: { a: { const: { format: "x" } } } }, { format: "x" }, []],
    ["where it forbids a property", { properties: { a: false } }, 1, [/a: No value/]],
  ])("%s", ([, schema, a, breaches]) =>
    expect(schemaChecker(schema)({ a }).map(describeBreach)).toEqual(breaches.map((words) => expect.stringMatching(words))));

  test.for([
    ["references that double", { $ref: "#/$defs/0", $defs: { ...doubling, 60: {} } }],
    ["a pattern that backtracks", { pattern: "^(a*)*b$" }],
  ])("for a second at most, and once: %s", ([, schema]) => {
    expect(schemaChecker(schema)("a".repeat(60))).toBeUndefined();
    expect(schemaChecker(schema)("b")).toBeUndefined();
  });
});

test("a refused port is not taken for our own limit where there is no IPv6", () => {
  const errors = ["ECONNREFUSED", "EADDRNOTAVAIL"].map((code) =>
    Object.assign(new Error(code), { code }),
  );
  expect(systemFailure("connect", "", new AggregateError(errors))).toMatchObject({
    kind: "connect",
    code: "ECONNREFUSED",
  });
});
