// connect, framing, eras, auth and cors
import dns from "node:dns";
import { expect, vi } from "vitest";
import { check } from "../../src/index.ts";
import { certificate } from "../support/certificate.js";
import { expectFinding, finding, reproduce } from "../support/checking.js";
import { waiting } from "../support/concurrent.js";
import { freePort, serveHttp } from "../support/context.js";
import { STYLES, startFixture } from "../support/fixture.js";
import {
  event,
  openStream,
  RESULT,
  response,
  routine,
  sendJson,
  startScriptedLegacy,
} from "../support/scripted.js";
import { startSdk } from "../support/sdk.js";

/** A fixture behind `intercept(request, out)`, which returns something truthy to take a request. */
const behind = (style, intercept) =>
  startFixture(style, { middleware: (request, out, next) => intercept(request, out) || next() });

const stripping = (name) => (request) => {
  delete request.headers[name];
  request.rawHeaders = Object.entries(request.headers).flat();
};

for (const style of STYLES) {
  for (const id of ["connect", "framing"]) {
    waiting(`${id} passes on ${style}`, async () =>
      expectFinding(await finding(id, await startFixture(style), { echoTool: "echo" }), "pass"),
    );
  }
}

waiting("connect: a name that does not resolve", async ({ onTestFinished }) => {
  const unknown = Object.assign(new Error("no such name"), { code: "ENOTFOUND" });
  const { lookup } = dns;
  const spy = vi
    .spyOn(dns, "lookup")
    .mockImplementation((name, ...rest) =>
      name === "mcp.test" ? process.nextTick(rest.at(-1), unknown) : lookup(name, ...rest),
    );
  onTestFinished(() => spy.mockRestore());
  const found = await finding("connect", { url: "http://mcp.test/mcp" });
  expectFinding(found, "fail", { fault: "connect" });
  expect(found.fix).toMatch(/does not resolve/);
});

waiting("connect: a closed port", async () => {
  const found = await finding("connect", { url: `http://127.0.0.1:${await freePort()}/mcp` });
  expectFinding(found, "fail", {}, /ECONNREFUSED/);
});

waiting("connect: an untrusted certificate, until it is trusted", async () => {
  const { tls, certFile } = await certificate();
  const server = await startFixture("modern", { tls });
  const found = await finding("connect", server);
  expectFinding(found, "fail");
  expect(found.fix).toMatch(/--cacert/);
  expectFinding(await finding("connect", server, { target: { cacert: certFile } }), "pass");
});

const answering = (status, headers, body) => (_request, out) =>
  out.writeHead(status, headers).end(body);
const hidingSessionId = (_request, out) => {
  const writeHead = out.writeHead.bind(out);
  out.writeHead = (status, { "mcp-session-id": _id, ...rest } = {}) => writeHead(status, rest);
};
const onlyAt = (path) => (request, out) => request.url !== path && out.writeHead(404).end();

// biome-ignore format: a table
for (const [name, style, intercept, fault, summary] of [
  ["a redirect elsewhere", "modern", answering(307, { location: "http://127.0.0.1:1/" }), "http", /another origin/],
  ["a refused Host", "modern", answering(403, {}, "Invalid Host"), "host"],
  ["a 421", "modern", answering(421), "host"],
  ["a refused Origin", "modern", answering(403, {}, "Invalid Origin"), "origin"],
  ["a wrong path", "sessions", onlyAt("/sse"), "wrong-path", /answers at http:\S+\/sse\./],
  ["Mcp-Method removed", "modern", stripping("mcp-method"), "stripped-header"],
  ["Mcp-Name removed", "modern", stripping("mcp-name"), "stripped-header", /Mcp-Name/],
  ["Mcp-Session-Id removed from requests", "sessions", stripping("mcp-session-id"), "stripped-header", /from requests/],
  ["Mcp-Session-Id removed from responses", "sessions", hidingSessionId, "stripped-header", /from responses/],
]) {
  waiting(`connect: ${name}`, async () =>
    expectFinding(await finding("connect", await behind(style, intercept)), "fail", { fault }, summary));
}

waiting("connect: a 401 is a fault only if credentials were given", async () => {
  const server = await behind(
    "modern",
    answering(401, { "www-authenticate": 'Bearer realm="staff"' }),
  );
  expectFinding(await finding("connect", server), "not-tested", {}, /realm="staff"/);
  expectFinding(
    await finding("connect", server, withToken),
    "fail",
    { fault: "auth" },
    /realm="staff"/,
  );
});

waiting("connect: a redirect that can be followed is a warning", async () => {
  const moved = (request, out) =>
    request.url === "/mcp" && out.writeHead(307, { location: "/mcp/" }).end();
  expectFinding(await finding("connect", await behind("sessions", moved)), "warn", {
    fault: "redirect",
  });
});

waiting("connect: an endpoint event that lost its prefix", async (context) => {
  const { origin } = await behind("legacy", (request, out) => {
    if (!request.url.startsWith("/team/")) return out.writeHead(404).end("no such route");
    request.url = request.url.slice("/team".length);
  });
  const found = await finding("connect", { url: `${origin}/team/mcp` });
  expectFinding(found, "fail", { fault: "lost-prefix" }, /prefix \/team/);
  expect((await reproduce(context, found)).stdout).toMatch(/^HTTP\/1.1 404.*no such route/s);
});

waiting(
  "connect: the curl lines for a removed session id repeat the request that fails",
  async (context) => {
    const found = await finding("connect", await behind("sessions", stripping("mcp-session-id")));
    expect(found.fixParts.at(-1).code.at(-1)).toContain("notifications/initialized");
    expect((await reproduce(context, found)).stdout).toMatch(/^HTTP\/1.1 400/);
  },
);

waiting("connect: HTTP 500 for server/discover is no outage", async () => {
  const choking = ({ headers }, out) => headers["mcp-method"] && out.writeHead(500).end();
  expectFinding(
    await finding("connect", await behind("sessions", choking)),
    "pass",
    {},
    /2025-11-25/,
  );
});

waiting("connect: an endpoint event that names an inner address, which is left alone", async () => {
  const visited = vi.fn();
  const inner = await serveHttp(visited);
  const { target } = await startScriptedLegacy(undefined, () => `${inner.origin}/messages`);
  expectFinding(await finding("connect", target), "fail", { fault: "foreign-endpoint" });
  expect(visited).not.toHaveBeenCalled();
});

/** A 2026-07-28 server that sends every response through `send(out, json)`. */
async function framedBy(send) {
  const { origin } = await serveHttp(async (request, out) => {
    const message = JSON.parse((await request.toArray()).join("") || "{}");
    if (message.method === "initialize" || message.id === undefined) return sendJson(out, "", 400);
    send(out, response(message.id, routine(message) ?? RESULT));
  });
  return { url: `${origin}/mcp` };
}

// biome-ignore format: a table
for (const [fault, status, send] of [
  ["content-type", "fail", (out, json) => sendJson(out, json, 200, { "content-type": "text/plain" })],
  ["unterminated-event", "fail", (out, json) => openStream(out).end(`data: ${json}\n`)],
  ["left-open", "warn", (out, json) => openStream(out).write(event(json))],
]) {
  waiting(`framing: ${fault}`, async () =>
    expectFinding(await finding("framing", await framedBy(send)), status, { fault }));
}

waiting(
  "an event that is left unended is the one finding, with no wait for --timeout",
  async () => {
    const { url } = await framedBy((out, json) => openStream(out).write(`data: ${json}\n`));
    const result = await check({ target: url, only: ["connect"], timeout: "10m" });
    expect(result.findings).toMatchObject([
      { id: "connect", status: "not-tested", evidence: { explainedBy: "framing" } },
      { id: "framing", status: "fail", evidence: { fault: "unterminated-event" } },
    ]);
  },
);

waiting("eras: both are found, with the same tools", async () => {
  const found = await finding("eras", await startFixture("modern"));
  expectFinding(found, "pass", {}, /2026-07-28, 2025-11-25.*the same 4 tools/);
});

waiting("eras: legacy SSE alone", async () =>
  expectFinding(await finding("eras", await startFixture("legacy")), "warn", {}, /deprecated/),
);

waiting("eras: 2026-07-28 alone", async () =>
  expectFinding(await finding("eras", await framedBy(sendJson)), "warn", {}, /2026-07-28 only/),
);

waiting("eras: different tools", async () => {
  const [{ server: older }, { server: newer }] = [
    await startSdk("v1 sessions"),
    await startSdk("v2 modern"),
  ];
  const { origin } = await serveHttp((request, out) =>
    (request.headers["mcp-method"] ? newer : older).emit("request", request, out),
  );
  expectFinding(
    await finding("eras", { url: `${origin}/mcp` }),
    "warn",
    {},
    /different tools: confirm/,
  );
});

const TOKEN = "Bearer s3cr3t-t0ken";
const withToken = { target: { headers: { Authorization: TOKEN } } };

const guarded = (style, { isExempt, metadata } = {}) =>
  behind(style, (request, out) => {
    const origin = `http://${request.headers.host}`;
    const sound = {
      resource: `${origin}/mcp`,
      authorization_servers: ["https://login.example.com"],
    };
    if (request.url === "/metadata")
      return sendJson(out, JSON.stringify({ ...sound, ...metadata }));
    if (request.headers.authorization === TOKEN || isExempt?.(request)) return false;
    return out
      .writeHead(401, { "www-authenticate": `Bearer resource_metadata="${origin}/metadata"` })
      .end();
  });

for (const style of STYLES) {
  waiting(`auth passes on ${style}`, async () =>
    expectFinding(
      await finding("auth", await guarded(style), withToken),
      "pass",
      {},
      /401.*URLs.*are usable/,
    ),
  );
}

// biome-ignore format: a table
for (const [name, style, settings, fault] of [
  ["a session id serves as a credential", "sessions", { isExempt: ({ headers }) => headers["mcp-session-id"] }, "open-session"],
  ["only the legacy stream is guarded", "legacy", { isExempt: ({ method }) => method === "POST" }, "open-session"],
  ["the resource is an inner address", "modern", { metadata: { resource: "http://app:3000/mcp" } }, "metadata"],
  ["the login is on an inner host", "modern", { metadata: { authorization_servers: ["http://keycloak"] } }, "metadata"],
]) {
  waiting(`auth: ${name}`, async () =>
    expectFinding(await finding("auth", await guarded(style, settings), withToken), "fail", { fault }));
}

waiting("auth: an open server, which curl then lists too", async (context) => {
  const found = await finding("auth", await startFixture("sessions"), withToken);
  expectFinding(found, "fail", { fault: "open" });
  expect((await reproduce(context, found)).stdout).toContain('"name":"echo"');
});

for (const style of STYLES) {
  waiting(`cors fails on ${style}, until the printed headers are sent`, async () => {
    const allowed = [];
    const server = await behind(style, (request, out) => {
      if (request.headers.origin?.endsWith(".invalid")) return out.writeHead(403).end();
      for (const [, name, value] of allowed) out.setHeader(name, value);
      return request.method === "OPTIONS" && out.writeHead(204).end();
    });
    const options = { origin: "https://app.example.com" };
    const found = await finding("cors", server, options);
    expectFinding(found, "fail", {}, /does not allow the origin/);
    allowed.push(...found.fix.matchAll(/^ +(Access-[\w-]+): (.*)/gm));
    expectFinding(await finding("cors", server, options), "pass");
  });
}
