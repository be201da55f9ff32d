import fc from "fast-check";
import { expect, test } from "vitest";
import { expiryOf, tokenIn } from "../../src/auth/tokens.ts";
import { bearerParameters, challengeOf } from "../../src/http/challenge.ts";
import { FieldLines } from "../../src/http/response-parser.ts";

const holds = (...property) => fc.assert(fc.property(...property), { seed: 1, numRuns: 300 });
const anyCase = (text) => fc.mixedCase(fc.constant(text));
const rawHeaders = (pairs) =>
  new FieldLines(`${pairs.map(([name, value]) => `${name}:${value}\r\n`).join("")}\r\n`);

test("a header is found in any case, and under no other name", () => {
  const name = fc.stringMatching(/^[aB^~-]{1,2}$/);
  holds(fc.array(fc.tuple(name, fc.string())), name, (pairs, wanted) => {
    const lowered = pairs.map(([one, value]) => [one.toLowerCase(), value.trim()]);
    const headers = rawHeaders(pairs);
    expect(headers.entries()).toEqual(lowered);
    expect(headers.get(wanted.toLowerCase())).toBe(
      lowered.find(([one]) => one === wanted.toLowerCase())?.[1],
    );
  });
});

test("a media type is read in any case, without its parameters", () => {
  const type = fc.constantFrom("application/json", "text/event-stream", "text/html").chain(anyCase);
  const parameters = fc.constantFrom("", ";", "; charset=utf-8", ' ;a="b;c"');
  holds(anyCase("content-type"), type, parameters, (name, given, rest) => {
    expect(rawHeaders([[name, given + rest]]).mediaType()).toBe(given.toLowerCase());
  });
});

test("Bearer's parameters are read from among other schemes, in one header or several", () => {
  const tricky = fc.string({
    unit: fc.constantFrom("a", " ", ",", '"', "\\", "=", 'scope="x"', "Bearer "),
  });
  const written = fc.oneof(
    tricky.map((value) => [value, `"${value.replace(/["\\]/g, "\\$&")}"`]),
    fc.constantFrom("mcp", "https://a.test/b?c=d").map((value) => [value, value]),
  );
  const names = fc.constantFrom("scope", "Resource_Metadata", "error_description", "x-scope");
  const others = fc.array(
    fc.constantFrom('Basic realm="a, b"', "Negotiate YWJj==", 'DPoP scope="no"', "NTLM"),
  );
  holds(
    fc.dictionary(names, written),
    anyCase("bearer"),
    fc.constantFrom(",", ", ", " , "),
    others,
    others,
    (given, scheme, comma, before, after) => {
      const parameters = Object.entries(given).map(([name, [, text]]) => `${name}=${text}`);
      const all = [...before, `${scheme} ${parameters.join(comma)}`, ...after];
      const challenge = challengeOf(rawHeaders(all.map((one) => ["WWW-Authenticate", one])));
      expect([...bearerParameters(challenge)]).toEqual(
        Object.entries(given).map(([name, [value]]) => [name.toLowerCase(), value]),
      );
    },
  );
});

test("a JWT's expiry is read whatever else it claims, and other text has none", () => {
  holds(fc.dictionary(fc.string(), fc.jsonValue()), fc.nat(), fc.string(), (claims, exp, other) => {
    const payload = Buffer.from(JSON.stringify({ ...claims, exp })).toString("base64url");
    expect(expiryOf(`e30.${payload}.sig`)).toBe(exp * 1000);
    expect(expiryOf(other)).toBeUndefined();
  });
});

test("a token's life is positive or unknown, whatever the answer says", () => {
  holds(fc.oneof(fc.jsonValue(), fc.integer().map(String)), (stated) => {
    const { lifetimeMs = 1 } = tokenIn({ access_token: "abc", expires_in: stated });
    expect(lifetimeMs).toBeGreaterThan(0);
  });
  expect(tokenIn({ access_token: "abc", expires_in: "60" }).lifetimeMs).toBe(60_000);
});
