import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { run } from "../../src/index.ts";
import { serveHttp } from "../support/context.js";
import { deepJson, faultyHandler, misanswer } from "../support/faults.js";

const CLIENT = { clientId: "load-test", clientSecret: "a-client-secret" };
const once = (target, controls) => run({ target, load: { clients: 1, count: 1 } }, controls);

/** A protected server and its issuer. `changes` replaces a document, or names a fault to send for it. */
async function startIssuing(changes = {}) {
  const serveMcp = faultyHandler("JSON", [], "none");
  const forms = [];
  const { origin } = await serveHttp(async (request, out) => {
    const documents = {
      "/resource": {
        resource: origin,
        authorization_servers: [origin],
        scopes_supported: ["a", "b"],
      },
      "/.well-known/oauth-authorization-server": {
        issuer: origin,
        token_endpoint: `${origin}/token`,
      },
      "/token": { access_token: "the-token", token_type: "Bearer" },
    };
    const [document, change] = [documents[request.url], changes[request.url]];
    if (request.url === "/token") forms.push(new URLSearchParams(await text(request)));
    if (typeof change === "string") return misanswer(change, document, out);
    if (document) return out.end(deepJson({ ...document, ...change }));
    if (request.headers.authorization === "Bearer the-token") return serveMcp(request, out);
    const challenges = [
      'Basic realm="x", scope="no"',
      `bearer resource_metadata=${origin}/resource`,
    ];
    out.writeHead(401, { "www-authenticate": challenges }).end();
  });
  return { target: { url: origin, auth: CLIENT }, forms };
}

describe("OAuth", () => {
  const ISSUER = "/.well-known/oauth-authorization-server";

  test("asks for the supported scopes where the challenge names none", async () => {
    const { target, forms } = await startIssuing();
    expect((await once(target)).calls.ok).toBe(1);
    await once({ ...target, auth: { ...CLIENT, tokenUrl: `${target.url}/token` } });
    expect(forms.map((form) => Object.fromEntries(form))).toEqual([
      { grant_type: "client_credentials", resource: target.url, scope: "a b" },
      { grant_type: "client_credentials", resource: target.url },
    ]);
  });

  test.each([
    ["/token", "a gzip bomb", /larger than 32 MB/],
    ["/token", "an endless header", /not valid HTTP/],
    ["/token", "a reset in the body", /connection ended/],
    ["/token", "a deep batch", /HTTP 200 with no token/],
    ["/token", { access_token: "DEEP" }, /holds no token/],
    ["/token", { access_token: undefined, error: "DEEP" }, /with no token/],
    ["/token", { access_token: "a\r\nx: y" }, /not one word/],
    ["/token", { token_type: "DPoP" }, /DPoP, not Bearer/],
    ["/resource", "a cut in the head", /connection ended/],
    ["/resource", { resource: "DEEP" }, /another resource/],
    ["/resource", { authorization_servers: "DEEP" }, /names no issuer/],
    [
      "/resource",
      { authorization_servers: ["file:///x"] },
      /authorization server is not an HTTP URL/,
    ],
    [ISSUER, { issuer: "http://127.0.0.1/other" }, /names another issuer/],
    [ISSUER, { token_endpoint: "file:///token" }, /token endpoint is not an HTTP URL/],
  ])("%s answering %j stops the run with the reason", async (path, change, reason) => {
    const { target } = await startIssuing({ [path]: change });
    await expect(once(target)).rejects.toThrow(reason);
  });

  test("a request that is never answered ends with the job", async () => {
    const stop = new AbortController();
    let isOpen = true;
    const { origin: url } = await serveHttp((_, out) => {
      out.on("close", () => {
        isOpen = false;
      });
      stop.abort();
    });
    await expect(once({ url, auth: CLIENT }, { signal: stop.signal })).rejects.toThrow(/abort/);
    await expect.poll(() => isOpen, { timeout: 15_000 }).toBe(false);
  });
});

test.each([
  ["prints without end", "setInterval(() => console.log('y'.repeat(1e4)))", /printed over 64 KB/],
  ["prints nothing", "", /holds no token/],
  ["prints a sentence", "console.log('Please log in')", /not one word/],
  ["is killed", "process.kill(process.pid)", /exited with (SIGTERM|code 1)/],
])("a token command that %s stops the run with the reason", async (_name, program, reason) => {
  const { target } = await startIssuing();
  const auth = { command: [process.execPath, "-e", program] };
  await expect(once({ ...target, auth })).rejects.toThrow(reason);
});

test("a renewal that hangs for a worker thread ends with the job", async () => {
  const { target } = await startIssuing();
  let [asked, open] = [0, 0];
  const { origin: tokenUrl } = await serveHttp((_, out) => {
    if (asked++ === 0) return out.end('{"access_token":"the-token","expires_in":6}');
    open++;
    out.on("close", () => open--);
  });
  const load = { clients: 2, rate: 2, duration: "5s", workers: 2 };
  const result = await run({ target: { ...target, auth: { ...CLIENT, tokenUrl } }, load });
  expect([result.calls.ok, asked]).toEqual([10, 2]);
  await expect.poll(() => open, { timeout: 15_000 }).toBe(0);
});
