// auth and cors, beyond a plain pass
import { expect } from "vitest";
import { z } from "zod";
import { check } from "../../src/index.ts";
import { CLIENT, startProtected } from "../support/authorization.js";
import { alarmsIn, expectFinding, finding, reproduce } from "../support/checking.js";
import { waiting } from "../support/concurrent.js";
import { findingOf } from "../support/context.js";
import { startFixture } from "../support/fixture.js";
import { sendJson } from "../support/scripted.js";
import { text } from "../support/sdk-tools.js";

const TOKEN = "Bearer s3cr3t-t0ken";
const withToken = { target: { headers: { Authorization: TOKEN } } };
const ORIGIN = "https://app.example.com";

/** `statusFor` refuses a request by its Authorization header, and `issuer` adds to the login's metadata. */
const guarded = ({ statusFor = (given) => given !== TOKEN && 401, hasMetadata = true, issuer }) =>
  startFixture("sessions", {
    middleware({ url, headers }, out, next) {
      const origin = `http://${headers.host}`;
      const documents = hasMetadata && {
        "/.well-known/oauth-protected-resource/mcp": {
          resource: `${origin}/mcp`,
          authorization_servers: [origin],
        },
        "/.well-known/oauth-authorization-server": {
          issuer: origin,
          token_endpoint: `${origin}/token`,
          ...issuer,
        },
      };
      if (documents[url]) return sendJson(out, JSON.stringify(documents[url]));
      const status = statusFor(headers.authorization);
      if (!status) return next();
      out.writeHead(status, status === 401 ? { "www-authenticate": "Bearer" } : {}).end();
    },
  });

const forbidding = (given) => given !== TOKEN && 403;
const INNER_LOGIN = { issuer: { authorization_endpoint: "http://keycloak:8080/auth" } };

// biome-ignore format: a table
for (const [name, settings, options, status, fault] of [
  ["a sound login", {}, withToken, "pass"],
  ["a sound login, with no credentials", {}, {}, "pass"],
  ["keys that are handed out", { hasMetadata: false }, withToken, "pass"],
  ["no way to log in, and no credentials", { hasMetadata: false }, {}, "warn", "challenge"],
  ["a login on an inner host, with no credentials", INNER_LOGIN, {}, "fail", "metadata"],
  ["403 with no metadata", { statusFor: forbidding, hasMetadata: false }, withToken, "warn", "challenge"],
  ["403 where a login should start", { statusFor: forbidding }, withToken, "fail", "challenge"],
  ["any token will do", { statusFor: (given) => !given && 401 }, withToken, "fail", "any-token"],
  ["any token will do, with no credentials", { statusFor: (given) => !given && 401 }, {}, "fail", "any-token"],
  ["a wrong token crashes the check of it", { statusFor: (given) => (given ? given !== TOKEN && 500 : 401) }, withToken, "fail", "challenge"],
]) {
  waiting(`auth: ${name}`, async (context) => {
    const found = await finding("auth", await guarded(settings), options);
    expectFinding(found, status, fault && { fault });
    if (fault === "any-token") expect((await reproduce(context, found)).stdout).toContain('"name":"echo"');
  });
}

for (const isBound of [true, false]) {
  waiting(`a session that ${isBound ? "ends with" : "outlives"} its token`, async () => {
    const firstTokens = new Map();
    function onRequest({ headers: { authorization, "mcp-session-id": id } }, out) {
      if (!firstTokens.has(id)) firstTokens.set(id, authorization);
      return isBound && id && firstTokens.get(id) !== authorization && out.writeHead(404).end();
    }
    const { url } = await startProtected("v1 sessions", { lifetimeS: 600, onRequest });
    const only = ["idle-session", "instances", "auth"];
    const result = await check({ target: { url, auth: CLIENT }, only, hold: "1s" });
    expect(alarmsIn(result)).toEqual(isBound ? ["fail idle-session"] : []);
    expect(findingOf(result, "idle-session").evidence.fault).toBe(
      isBound ? "token-renewal" : undefined,
    );
  });
}

const REGIONAL = {
  inputSchema: z.object({ region: z.string().meta({ "x-mcp-header": "Region" }) }),
};
const OLD_HEADERS = "authorization, content-type, mcp-protocol-version, mcp-session-id";
const allowing = (headers) => ({
  "access-control-allow-origin": ORIGIN,
  "access-control-allow-methods": "DELETE",
  "access-control-allow-headers": headers,
  "access-control-expose-headers": "mcp-session-id, www-authenticate",
});

/** A server that needs the token, and sends these headers with each response or with all but the 401. */
const sharing = (style, cors, { onRefusal = true } = {}) =>
  startFixture(style, {
    extend: (server) => server.registerTool("regional", REGIONAL, () => text("")),
    middleware({ method, headers }, out, next) {
      const isRefused = method !== "OPTIONS" && headers.authorization !== TOKEN;
      if (onRefusal || !isRefused) out.setHeaders(new Map(Object.entries(cors)));
      if (method === "OPTIONS") out.writeHead(204).end();
      else if (isRefused) out.writeHead(401, { "www-authenticate": "Bearer" }).end();
      else next();
    },
  });

const fromPage = async (server) => finding("cors", await server, { ...withToken, origin: ORIGIN });

waiting("cors: a 2025 server need not allow the headers of 2026", async () =>
  expectFinding(await fromPage(sharing("sessions", allowing(OLD_HEADERS))), "pass"),
);

waiting("cors: a page must be able to read the 401", async () =>
  expectFinding(
    await fromPage(sharing("sessions", allowing(OLD_HEADERS), { onRefusal: false })),
    "fail",
    {},
    /the 401 does not allow/,
  ),
);

waiting("cors: a tool's own header is needed, and one fix serves both eras", async () => {
  const found = await fromPage(sharing("modern", allowing(`${OLD_HEADERS}, mcp-method, mcp-name`)));
  expectFinding(found, "fail", {}, /does not allow mcp-param-region/);
  const printed = Object.fromEntries(found.fixParts[0].code.map((line) => line.split(": ")));
  expectFinding(await fromPage(sharing("modern", printed)), "pass");
});

waiting("cors: an open server that serves any origin", async (context) => {
  const found = await finding("cors", await startFixture("sessions"));
  expectFinding(found, "warn", { fault: "foreign-origin" });
  expect((await reproduce(context, found)).stdout).toMatch(/^HTTP\/1.1 200/);
});
