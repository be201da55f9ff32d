// A client's credentials go to their own issuer, whatever the target says.
import { writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { run } from "../../src/index.ts";
import { CLIENT, startProtected } from "../support/authorization.js";
import { scratch, serveHttp } from "../support/context.js";
import { faultyHandler } from "../support/faults.js";
import { inProcess } from "../support/in-process.js";

const once = (target) => run({ target, load: { clients: 1, count: 1 } });
const okCalls = async (target) => (await once(target)).calls.ok;

/** Serves these documents, gives a token to anyone, and is an MCP server for those who bring it. */
async function startScripted(documentsAt) {
  const serveMcp = faultyHandler("JSON", [], "none");
  const grants = [];
  const { origin, port } = await serveHttp(async (request, out) => {
    const document = documentsAt(`http://${request.headers.host}`)[request.url];
    if (document) return out.end(JSON.stringify(document));
    if (request.url === "/token") {
      grants.push(Object.fromEntries(new URLSearchParams(await text(request))));
      return out.end('{"access_token":"the-token"}');
    }
    if (request.headers.authorization === "Bearer the-token") return serveMcp(request, out);
    out.writeHead(request.method === "POST" ? 401 : 404).end();
  });
  // Under this name it stands for a server on another machine.
  const remote = {
    origin: `http://remote.test:${port}`,
    resolve: [`remote.test:${port}:127.0.0.1`],
  };
  return { origin, url: `${origin}/mcp`, remote, grants };
}

const RESOURCE = "/.well-known/oauth-protected-resource";
const asIssuer = (issuer, token_endpoint = `${issuer}/token`) => ({
  "/.well-known/oauth-authorization-server": { issuer, token_endpoint },
});
const protectedWith = (options) => startProtected("v2 modern", { lifetimeS: 60, ...options });

test.each([
  ["a secret", () => CLIENT],
  ["an assertion", ({ signing }) => signing],
  [
    "a refresh token",
    async ({ refreshToken }) => ({ ...CLIENT, refreshToken: await refreshToken() }),
  ],
])("among several issuers, %s goes to the named one and to no other", async (_name, authFor) => {
  const other = await startScripted(asIssuer);
  const server = await protectedWith({
    issuerPath: "/realm",
    listed: (own) => [other.origin, own],
  });
  const [{ url, issuer }, auth] = [server, await authFor(server)];
  await expect(once({ url, auth })).rejects.toThrow(
    new RegExp(`set auth.issuer .* names ${other.origin}/ and ${issuer}`),
  );
  expect(await okCalls({ url, auth: { ...auth, issuer: `${issuer}/` } })).toBe(1);
  expect([server.issued.length, other.grants]).toEqual([1, []]);
});

test("a target that names another issuer gets neither the secret nor a token", async () => {
  const other = await startScripted(asIssuer);
  const { url, issuer, issued } = await protectedWith({ listed: () => [other.origin] });
  await expect(once({ url, auth: { ...CLIENT, issuer } })).rejects.toThrow(/belong to .* not sent/);
  expect([issued, other.grants]).toEqual([[], []]);
});

test("a server elsewhere is not believed about its issuer, even if that is itself", async () => {
  const { remote, grants } = await startScripted(asIssuer);
  const target = { url: `${remote.origin}/mcp`, resolve: remote.resolve };
  await expect(once({ ...target, auth: CLIENT })).rejects.toThrow(/set auth.issuer/);
  expect(grants).toEqual([]);
  expect(await okCalls({ ...target, auth: { ...CLIENT, issuer: remote.origin } })).toBe(1);
});

test("nor can a server on this machine send the secret off it", async () => {
  const { remote, grants } = await startScripted(asIssuer);
  for (const documentsAt of [
    (origin) => ({ [RESOURCE]: { resource: origin, authorization_servers: [remote.origin] } }),
    (origin) => asIssuer(origin, `${remote.origin}/token`),
  ]) {
    const { url } = await startScripted(documentsAt);
    await expect(once({ url, resolve: remote.resolve, auth: CLIENT })).rejects.toThrow(
      /auth.issuer/,
    );
  }
  expect(grants).toEqual([]);
});

test("a server with no metadata at all is asked at /token", async () => {
  const { url, grants } = await startScripted(() => ({}));
  expect(await okCalls({ url, auth: CLIENT })).toBe(1);
  expect(grants).toEqual([{ grant_type: "client_credentials", resource: url }]);
});

test("with tokenUrl, an assertion names the issuer that was given or found, or else the endpoint", async () => {
  const real = await protectedWith({ issuerPath: "/realm" });
  const { signing } = real;
  expect(
    await okCalls({ url: real.url, auth: { ...signing, tokenUrl: `${real.issuer}/token` } }),
  ).toBe(1);

  const audienceWith = async (documentsAt, more) => {
    const { origin, url, grants } = await startScripted(documentsAt);
    await once({ url, auth: { ...signing, tokenUrl: `${origin}/token`, ...more } });
    const { aud } = JSON.parse(Buffer.from(grants[0].client_assertion.split(".")[1], "base64url"));
    return aud.replace(origin, "ORIGIN");
  };
  expect(await audienceWith(asIssuer)).toBe("ORIGIN");
  expect(await audienceWith(() => ({}))).toBe("ORIGIN/token");
  expect(await audienceWith(asIssuer, { issuer: "https://login.test" })).toBe("https://login.test");
});

test("the resource is the one given, or else the metadata's if that covers the target", async () => {
  const resourceWith = async (claimed, authAt) => {
    const { origin, url, grants } = await startScripted((own) => ({
      ...asIssuer(own),
      [RESOURCE]: { resource: claimed.replace("ORIGIN", own), authorization_servers: [own] },
    }));
    await once({ url, auth: { ...CLIENT, ...authAt?.(origin) } });
    return grants[0].resource.replace(origin, "ORIGIN");
  };
  const withTokenUrl = (origin) => ({ tokenUrl: `${origin}/token` });
  expect(await resourceWith("ORIGIN/", withTokenUrl)).toBe("ORIGIN/");
  expect(await resourceWith("api://other", withTokenUrl)).toBe("ORIGIN/mcp");
  expect(await resourceWith("api://other", () => ({ resource: "api://other" }))).toBe(
    "api://other",
  );
  await expect(resourceWith("ORIGIN/mc")).rejects.toThrow(/another resource/);
});

test("--issuer and --resource add to a scenario's client, and say so if there is none", async () => {
  const { origin, url, grants } = await startScripted(asIssuer);
  const file = scratch()("s.json");
  writeFileSync(
    file,
    JSON.stringify({ target: { url, auth: { ...CLIENT, issuer: `${origin}/old` } } }),
  );
  const flags = ["-n", 1, "-c", 1, "--issuer", origin, "--resource", "api://mcp", "--json"];
  const { stdout } = await inProcess("run", file, ...flags);
  expect(grants).toEqual([{ grant_type: "client_credentials", resource: "api://mcp" }]);
  const masked = { clientId: "***", clientSecret: "***", issuer: "***", resource: "***" };
  expect(JSON.parse(stdout).plan.target.auth).toEqual(masked);
  expect((await inProcess("run", file, "--issuer", "login")).stderr).toMatch(
    /^--issuer: must be a URL/,
  );
  expect((await inProcess("check", url, "--issuer", origin)).stderr).toMatch(
    /needs a scenario file/,
  );
});
