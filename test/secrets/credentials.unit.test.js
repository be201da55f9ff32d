import { expect, test } from "vitest";
import { HandedOutSecrets, maskHeaders } from "../../src/secrets/headers.ts";
import { maskCredentials } from "../../src/secrets/in-json.ts";
import { Secrets } from "../../src/secrets/secrets.ts";

const scrub = (text) => new Secrets().scrub(text);

test.each(
  "pass db_pass PGPASSWORD pwd passphrase pin otp auth jwt cookie accesstoken sessionToken token2 X-Api-Key privateKey client_secret Authorization".split(
    " ",
  ),
)("a value named %s is masked alike in arguments and in quoted JSON", (name) => {
  expect(maskCredentials({ [name]: "hunter" })).toEqual({ [name]: "***" });
  const twice = (value) => JSON.stringify({ text: JSON.stringify({ [name]: value, next: "b" }) });
  expect(scrub(twice('hun"t/er'))).toBe(twice("***"));
});

test.each([
  { issueKey: "AB-1", key: "user:123", keyword: "Refund2024Policy", author: "A. Lee" },
  { max_tokens: 4096, tokenizer: "cl100k_base", token_type: "Bearer", progressToken: "p-1" },
  { pass_rate: "0.95", passenger: "Ann Lee", passwordFile: "/run/pw", auth: "false" },
  { fields: ["password", "username", "email"], q: "Bearer authentication explained" },
  { headers: [{ key: "Accept-Language", value: "de-CH" }], token: "user-${client}" },
])("%j holds no credential", (args) => {
  expect(maskCredentials(args)).toEqual(args);
});

test.each([
  [(value) => ({ sessionId: value })],
  [(value) => ({ env: [{ value, Name: "API_KEY" }] })],
  [(value) => ({ token: { value } })],
  [(value) => ({ argv: ["--token", value] })],
  [(value) => ({ password: `${value}\${client}` })],
  [(value) => ({ raw: `{"password":"${value}"}` })],
  [(value) => ({ raw: `X-Api-Key: ${value}` })],
])("a credential is found wherever it is labelled (%#)", (argsWith) => {
  expect(maskCredentials(argsWith("Zq9xK7w4TbeY01"))).toEqual(argsWith("***"));
});

test.each([
  ["sent Bearer a1b2c3d4e5 to /x?api_key=abc&page=2", "sent Bearer *** to /x?api_key=***&page=2"],
  ['{"name":"X-Api-Key","value":"abc"}', '{"name":"X-Api-Key","value":"***"}'],
  ["{'password': 'abc', 'user': 'bo'}", "{'password': '***', 'user': 'bo'}"],
  ['Welcome a1b2c3d4e5 {"token":"a1b2c3d4e5"}', 'Welcome *** {"token":"***"}'],
  ["bad eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOjF9.c2ln here", "bad *** here"],
  ['{"token":"cut off befo', '{"token":"***'],
])("%s is shown as %s, though nobody told us of it", (text, shown) => {
  expect(scrub(text)).toBe(shown);
});

test.each([
  "invalid token: expired",
  'Bearer error="invalid_token", resource_metadata="http://127.0.0.1:8080/.well-known/x"',
  "Session not found: connect ECONNREFUSED 127.0.0.1:8080",
  '{"token":{"type":"string"},"required":["token"]}',
])("%s stays legible", (text) => {
  expect(scrub(text)).toBe(text);
});

test("a header is shown only if it is known to be harmless, and the user did not give it", () => {
  const names = ["content-type", "x-backend", "x-unheard-of", "location", "user-agent"];
  const target = { headers: { "User-Agent": "a" }, instanceHeader: "x-backend" };
  const lines = maskHeaders(
    names.map((name) => [name, "a"]),
    target,
  );
  expect(lines.filter((line) => !line.endsWith("***"))).toEqual([
    "content-type: a",
    "x-backend: a",
  ]);
});

test("cookies, and tokens in a header that was seen early, are hidden however late they come", () => {
  const secrets = new Secrets();
  const handedOut = new HandedOutSecrets(secrets);
  const respond = (headers) => handedOut.note(200, new Map(Object.entries(headers)));
  respond({ "x-auth": "first-one" });
  for (let count = 0; count < 1000; count++) respond({ "x-region": "eu-west-1" });
  respond({ "x-auth": "Bearer later-one" });
  respond({ "set-cookie": 'sid="last-one"; Path=/' });
  expect(secrets.scrub("first-one later-one last-one eu-west-1")).toBe("*** *** *** eu-west-1");
});
