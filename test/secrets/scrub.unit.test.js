import fc from "fast-check";
import { expect, test } from "vitest";
import { secretsOf } from "../../src/mcp/target.ts";
import { Secrets } from "../../src/secrets/secrets.ts";
import { maskUrl } from "../../src/secrets/urls.ts";

test.each([
  ["https://me:pw@host/mcp?key=abc&flag", "https://***@host/mcp?key=***&***"],
  ["https://host/s/ZjQ4YTk2ZDEtMmI/mcp", "https://host/s/***/mcp"],
  ["https://host/3f2b8c1e-9d4a-4f6b-8a7c-1e2d3c4b5a69/sse", "https://host/***/sse"],
  ["https://host/api/v2/streamable-http/mcp", "https://host/api/v2/streamable-http/mcp"],
])("%s is shown as %s", (url, shown) => {
  expect(maskUrl(url)).toBe(shown);
});

test.each([
  [
    { "X-Key": "AbCd1234+IjKl/5678==" },
    "AbCd1234\\u002BIjKl\\/5678== AbCd1234&#43;IjKl&#x2F;5678%3d%3D",
    "*** ***",
  ],
  [{ "X-Debug": "1" }, "error 1 of 10", "error 1 of 10"],
  [{ "X-Env": "test" }, "the test failed", "the test failed"],
  [{ "X-Key": "open" }, "bad key open, reopened", "bad key ***, reopened"],
  [
    { Authorization: "Bearer t0ken-value" },
    "Bearer token t0ken-value expired",
    "Bearer token *** expired",
  ],
  [
    { Authorization: `Basic ${btoa("me:hunter22")}` },
    "wrong password hunter22",
    "wrong password ***",
  ],
  [{ Cookie: "a=first-value; b=second-value" }, "saw second-value", "saw ***"],
  [{ "X-Key": 'a/b+c="d"' }, 'a%2Fb%2Bc%3D%22d%22 a/b+c=\\"d\\"', "*** ***"],
])("with %o, %s reads %s", (headers, echoed, shown) => {
  expect(secretsOf({ kind: "http", url: "http://host/", headers }).scrub(echoed)).toBe(shown);
});

function holding(...values) {
  const secrets = new Secrets();
  for (const value of values) secrets.hold("key", value);
  return secrets;
}

test("a secret on the edge of an excerpt leaves no half behind", () => {
  const text = `${"x".repeat(290)}abcdefghijklmnop${"y".repeat(50)}`;
  expect(holding("abcdefghijklmnop").excerpt(text)).not.toContain("abc");
});

test("a released secret lingers, and is forgotten once many more have gone", () => {
  const secrets = holding("held-for-good-1");
  secrets.hold("session", "first-session-id")();
  secrets.hold("session", "held-for-good-1")();
  expect(secrets.scrub("first-session-id")).toBe("***");
  for (let count = 0; count < 10_000; count++) secrets.hold("session", `later-session-${count}`)();
  expect(secrets.scrub("first-session-id held-for-good-1")).toBe("first-session-id ***");
});

test.each([
  ["cut short", "bad key sk-Live4f9QzT71… given", "bad key ***… given"],
  ["cut at its start", "…9QzT71mB0xW8kLp2", "…***"],
  ["in lower case", "sk-live4f9qzt71mb0xw8klp2", "***"],
  [
    "not yet known",
    '{"access_token":"abc","cursor":"def"}',
    '{"access_token":"***","cursor":"def"}',
  ],
  ["absent", "ECONNREFUSED at getWeatherForecast", "ECONNREFUSED at getWeatherForecast"],
])("a secret that is %s", (_name, echoed, shown) => {
  expect(holding("sk-Live4f9QzT71mB0xW8kLp2").scrub(echoed)).toBe(shown);
});

const inJson = (text) => JSON.stringify(text).slice(1, -1);
const unicodeEscaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
const SPELLINGS = [
  (text) => text,
  inJson,
  (text) => inJson(inJson(text)),
  (text) => inJson(text.replace(/[^a-z0-9]/gi, unicodeEscaped)),
  (text) => encodeURIComponent(encodeURIComponent(text)),
  (text) => new URLSearchParams({ q: text }).toString().slice(2),
  (text) => text.replace(/[^a-z0-9]/giu, (character) => `&#${character.codePointAt(0)};`),
];
const anySecret = fc.string({ unit: fc.constantFrom(..."aZ7 +/=\"\\&%'.*\né😀"), minLength: 8 });

test("any secret is masked in any spelling, and the text around it is kept", () => {
  fc.assert(
    fc.property(anySecret, fc.constantFrom(...SPELLINGS), (value, spell) => {
      expect(holding(value).scrub(`[${spell(value)}]`)).toMatch(/^\[\*\*\*\\*\]$/);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("any secret is masked inside base64, wherever it lies there", () => {
  const alphabet = fc.constantFrom("base64", "base64url");
  fc.assert(
    fc.property(anySecret, fc.string(), fc.string(), alphabet, (value, before, after, encoding) => {
      const encoded = Buffer.from(before + value + after).toString(encoding);
      expect(holding(value).scrub(`state: ${encoded}`)).toMatch(/^state: \*\*\*=*$/);
    }),
    { seed: 1, numRuns: 300 },
  );
});
