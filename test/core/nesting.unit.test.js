import fc from "fast-check";
import { expect, test } from "vitest";
import { parseReceived, refusalOf } from "../../src/io/nesting.ts";

const nestsTooDeep = (text) => refusalOf(text) !== undefined;

const depthOf = (value) =>
  typeof value === "object" && value !== null
    ? 1 + Math.max(0, ...Object.values(value).map(depthOf))
    : 0;

test("the limit is exactly 10,000 levels, whatever the strings hold", () => {
  const stringUnit = fc.constantFrom("[", "]", "{", "}", '"', "\\", "a");
  const property = fc.property(
    fc.jsonValue({ stringUnit }),
    fc.string({ unit: stringUnit, maxLength: 6 }).map((text) => JSON.stringify(text)),
    fc.boolean(),
    fc.constantFrom(10_000, 10_001),
    (value, text, inObjects, levels) => {
      const [open, close] = inObjects ? [`{${text}:`, "}"] : [`[${text},[],`, "]"];
      const around = levels - 1 - depthOf(value);
      const json = `${open.repeat(around)}[${JSON.stringify(value)}]${close.repeat(around)}`;
      expect(parseReceived(json) === undefined).toBe(levels > 10_000);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test("many brackets are not deep where they close, are quoted, or are in a log line", () => {
  const many = "[".repeat(20_000);
  expect(nestsTooDeep(many)).toBe(true);
  expect(nestsTooDeep(JSON.stringify(Array(20_000).fill([{}])))).toBe(false);
  expect(nestsTooDeep(JSON.stringify({ text: `"${many}` }))).toBe(false);
  expect(nestsTooDeep(`working ${many}`)).toBe(false);
});

test("depth past the first 256 KB is parsed like anything else", () => {
  const deep = "[".repeat(100_000) + "]".repeat(100_000);
  expect(parseReceived(`["${"x".repeat(256 * 1024)}",${deep}]`)).toHaveLength(2);
});
