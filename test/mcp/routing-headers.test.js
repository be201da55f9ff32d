import { expect, test } from "vitest";
import { encodeValue, headerParams } from "../../src/mcp/routing-headers.ts";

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
