import { expect, test } from "vitest";
import { Secrets } from "../../src/core/secrets.ts";
import { maskUrl } from "../../src/core/urls.ts";
import { secretsOf } from "../../src/mcp/target.ts";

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
  expect(secretsOf({ url: "http://host/", headers }).scrub(echoed)).toBe(shown);
});

test("a secret on the edge of an excerpt leaves no half behind", () => {
  const secrets = new Secrets();
  const release = secrets.hold("key", "abcdefghijklmnop");
  expect(secrets.excerpt(`${"x".repeat(290)}abcdefghijklmnop${"y".repeat(50)}`)).not.toContain(
    "abc",
  );
  release();
  expect(secrets.scrub("abcdefghijklmnop")).toBe("abcdefghijklmnop");
});
