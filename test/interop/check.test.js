import { expect, vi } from "vitest";
import { check } from "../../src/index.ts";
import { expectFinding, reproduce } from "../support/checking.js";
import { alone, waiting } from "../support/concurrent.js";
import { findingOf, onTestFinished, supportFile } from "../support/context.js";
import { startSdk } from "../support/sdk.js";
import { events, HANDSHAKE, MODERN, startBendable } from "./bendable-server.js";
import { setting } from "./bends.js";

const ONLY = ["connect", "framing", "interop"];

/** Checks a bent server. No other check may raise an alarm over the same fault. */
async function interopOf(era, bend, options) {
  const url = (await startBendable()).urlFor(era, bend);
  const target = { url, transport: "streamable-http" };
  const result = await check({ target, only: ONLY, tool: "work", ...options });
  const others = result.findings.filter(({ id }) => id !== "interop");
  expect(others.filter(({ status }) => status !== "pass")).toEqual([]);
  return findingOf(result, "interop");
}

const changing = (method, change) => ({ method, change });
const answering = (method, reply) => changing(method, (proper) => Object.assign(proper, reply));
const OPEN_STREAM = {
  status: 200,
  headers: { "content-type": "text/event-stream" },
  body: ": open\n\n",
  staysOpen: true,
};
const acknowledgingWith = (status) =>
  changing(undefined, (reply, { method }) => {
    if (method === "GET") Object.assign(reply, OPEN_STREAM);
    if (method === "notifications/initialized") reply.status = status;
  });
const everyResult = (change) => changing(undefined, ({ message }) => change(message?.result ?? {}));
const redirecting = changing(undefined, (reply, { url }) => {
  if (!url.endsWith("/")) Object.assign(reply, { status: 301, headers: { location: `${url}/` } });
});
const refusingLogLevel = (status) =>
  changing(undefined, (reply, { method }) => {
    if (method === "initialize") reply.message.result.capabilities.logging = {};
    if (method === "logging/setLevel") reply.status = status;
  });
const TS = ["typescript-sdk"];
const OTHER = "result tools 1";

// biome-ignore format: a table
const SENT = [
  [MODERN, everyResult((result) => delete result.resultType), "fail", "schema", TS, /^The reply to tools\/list is not valid: missing required resultType\. That breaks typescript-sdk\.$/],
  [MODERN, everyResult((result) => delete result.ttlMs && delete result.cacheScope), "fail", "schema", TS, /ttlMs is missing; cacheScope is missing/],
  [MODERN, setting("tools/list", `${OTHER} inputSchema properties region type`, ["string", "null"]), "fail", "mcp-header", TS, /"other" is dropped/],
  [MODERN, redirecting, "fail", "redirect", [...TS, "python-sdk"], /redirected with HTTP 301/],
  [HANDSHAKE, setting("tools/call", "result structuredContent", undefined), "fail", "output-schema", TS, /tools\/call \(work\).*no structuredContent/],
  [HANDSHAKE, setting("tools/call", "result content 0 text", {}), "fail", "schema", TS, /content.0.text: expected string, received object/],
  [HANDSHAKE, setting("tools/call", "error", null), "fail", "envelope", TS, /Unrecognized key: "error"/],
  [HANDSHAKE, setting("tools/list", "result nextCursor", null), "fail", "schema", TS, /nextCursor: expected string, received null/],
  [HANDSHAKE, setting("tools/list", `${OTHER} outputSchema`, { type: "array" }), "fail", "schema", TS, /tools.1.outputSchema.type/],
  [HANDSHAKE, setting("tools/list", `${OTHER} inputSchema properties region`, true), "fail", "schema", TS, /region: expected an object/],
  [HANDSHAKE, setting("resources/list", "result resources 0 uri", "notes"), "fail", "schema", ["python-sdk"], /uri is not absolute/],
  [HANDSHAKE, setting("tools/list", "result nextCursor", ""), "fail", "cursor", ["vscode"], /tools\/list never ends/],
  [HANDSHAKE, changing("tools/call", (reply) => { reply.body = events(`[${JSON.stringify(reply.message)}]`); }), "fail", "batch", [...TS, "python-sdk"], /batch/],
  [HANDSHAKE, answering("prompts/list", { status: 500, body: "" }), "fail", "unusable", [...TS, "python-sdk"], /prompts\/list fails \(HTTP 500\)/],
  [HANDSHAKE, acknowledgingWith(200), "fail", "notification-status", ["codex", ...TS], /HTTP 200, in place of an empty 202/],
  [HANDSHAKE, acknowledgingWith(204), "fail", "notification-status", TS, /opens no GET stream/],
  [HANDSHAKE, answering("notifications/initialized", { status: 204 }), "warn", "notification-status", [], /HTTP 204/],
  [HANDSHAKE, answering("GET", { status: 200, body: "Use POST." }), "warn", "get-body", [], /every second/],
  [HANDSHAKE, answering("GET", { status: 404 }), "warn", "get-status", [], /HTTP 404/],
  [HANDSHAKE, setting("tools/list", `${OTHER} name`, "work"), "warn", "duplicate-tool", [], /listed twice/],
  [HANDSHAKE, setting("tools/list", `${OTHER} inputSchema properties ids`, { anyOf: [{ type: "array" }] }), "warn", "array-items", [], /no `items` \(ids\)/],
  [MODERN, setting("tools/list", `${OTHER} inputSchema oneOf`, [{ required: ["region"] }]), "warn", "top-level-union", [], /`oneOf` at the top/],
  [HANDSHAKE, answering("server/discover", { status: 500 }), "warn", "discovery-status", [], /gets HTTP 500/],
  [HANDSHAKE, refusingLogLevel(200), "warn", "log-level", [], /setLevel` \(JSON-RPC error/],
  [HANDSHAKE, refusingLogLevel(400), "fail", "log-level", ["vscode"], /setLevel` \(HTTP 400/],
  [HANDSHAKE, setting("ping", "result status", "ok"), "warn", "schema", [], /reply to ping/],
];

for (const [era, bend, status, fault, clients, words] of SENT) {
  waiting(`${era}: ${words.source} is a ${status}`, async () => {
    expectFinding(await interopOf(era, bend), status, { fault, faults: [fault], clients }, words);
  });
}

const refusing = (isRefused) =>
  changing(undefined, (reply, request) => {
    if (request.sent && isRefused(request)) Object.assign(reply, { status: 500, body: "No" });
  });
const capabilitiesOf = ({ params }) =>
  params?.capabilities ?? params?._meta?.["io.modelcontextprotocol/clientCapabilities"];

// biome-ignore format: a table
const ACCEPTED = [
  [HANDSHAKE, "string-id", "fail", ({ id }) => typeof id === "string"],
  [MODERN, "string-id", "fail", ({ id }) => typeof id === "string"],
  [HANDSHAKE, "user-agent", "fail", ({ headers }) => !("user-agent" in headers)],
  [MODERN, "user-agent", "fail", ({ headers }) => /python/.test(headers["user-agent"])],
  [HANDSHAKE, "key-order", "fail", ({ sent }) => !sent.startsWith('{"jsonrpc"')],
  [HANDSHAKE, "no-params", "fail", ({ method, params }) => method === "tools/list" && !params],
  [MODERN, "no-capabilities", "fail", (request) => !capabilitiesOf(request)?.roots],
  [HANDSHAKE, "more-capabilities", "fail", (request) => capabilitiesOf(request)?.elicitation?.form],
  [HANDSHAKE, "accept-order", "fail", ({ headers }) => !headers.accept.startsWith("application/json")],
  [MODERN, "string-token", "fail", ({ params }) => typeof params?._meta?.progressToken === "string"],
  [HANDSHAKE, "older-revision", "fail", ({ params }) => params?.protocolVersion < HANDSHAKE],
  [HANDSHAKE, "client-title", "fail", ({ params }) => params?.clientInfo?.title],
  [HANDSHAKE, "token-on-lists", "fail", ({ method, params }) => method === "tools/list" && params?._meta],
  [MODERN, "charset", "warn", ({ headers }) => headers["content-type"] !== "application/json"],
  [HANDSHAKE, "newer-revision", "warn", ({ params }) => params?.protocolVersion > HANDSHAKE],
];

for (const [era, fault, status, isRefused] of ACCEPTED) {
  waiting(
    `${era}: a server that refuses ${fault} is told so, with a line that shows it`,
    async (context) => {
      const found = await interopOf(era, refusing(isRefused));
      expectFinding(found, status, { faults: [fault] }, /refuses a client that .*HTTP 500/);
      expect((await reproduce(context, found)).stdout).toMatch(/^HTTP\/1.1 500/);
    },
  );
}

const ECHOES = [
  ["fail", "replaces", (text) => text.replace(/[^ -~]/gu, "?")],
  ["fail", "misreads", (text) => Buffer.from(text).toString("latin1")],
  ["pass", "escapes", (text) => text.replace(/[^ -~]/gu, encodeURIComponent)],
  ["pass", "shouts", (text) => text.toUpperCase()],
];

for (const [status, name, change] of ECHOES) {
  waiting(`an echo that ${name} text beyond ASCII is a ${status}`, async () => {
    const bend = changing("tools/call", ({ message }, { params }) => {
      message.result.content[0].text = change(params.arguments.region ?? "");
    });
    const found = await interopOf(HANDSHAKE, bend, { echoTool: "other" });
    expectFinding(found, status, { faults: status === "fail" ? ["non-ascii"] : [] });
  });
}

waiting("a header that the user gives is never varied", async () => {
  const url = (await startBendable()).urlFor(
    MODERN,
    refusing(({ headers }) => headers["user-agent"] !== "ours"),
  );
  const target = { url, headers: { "User-Agent": "ours" } };
  expectFinding(findingOf(await check({ target, only: ["interop"] }), "interop"), "pass");
});

waiting("failures by chance are blamed on no habit", async () => {
  let calls = 0;
  const bend = refusing(({ method }) => method === "tools/call" && ++calls % 2 === 0);
  const url = (await startBendable()).urlFor(MODERN, bend);
  const result = await check({ target: url, only: ["interop"], tool: "work" });
  expectFinding(findingOf(result, "interop"), "not-tested|pass");
});

waiting("a fault that `connect` reports is not reported again", async () => {
  const bend = setting("initialize", "result serverInfo", undefined);
  const url = (await startBendable()).urlFor(HANDSHAKE, bend);
  const { findings } = await check({ target: url, only: ["connect", "interop"] });
  expect(findings.map(({ status }) => status)).toEqual(["fail", "not-tested"]);
  expect(findings[1].summary).toMatch(/`connect`/);
});

waiting("a message that comes late in another check's hold is judged too", async () => {
  const log = {
    jsonrpc: "2.0",
    method: "notifications/message",
    params: { level: "warn", data: 1 },
  };
  const { url } = await startSdk("v1 sessions", {
    before(request, out) {
      if (request.method === "GET")
        setTimeout(() => out.writableEnded || out.write(events(JSON.stringify(log))), 2500).unref();
    },
  });
  const target = { url, transport: "streamable-http" };
  const result = await check({ target, only: ["idle-stream", "interop"], hold: "4s" });
  const words = /notifications\/message is not valid: params.level/;
  expectFinding(findingOf(result, "interop"), "warn", { fault: "schema" }, words);
});

alone("a stdio server that needs variables from the shell is told which", async () => {
  vi.stubEnv("NEEDED_KEY", "a-key-of-ours");
  onTestFinished(() => vi.unstubAllEnvs());
  const guard = 'test -n "$NEEDED_KEY" && exec "$0" "$@"';
  const command = ["sh", "-c", guard, process.execPath, supportFile("scripted-stdio.js")];
  const interopWith = async (env) => {
    const target = { command, env, protocol: "2025-06-18" };
    return findingOf(await check({ target, only: ["interop"] }), "interop");
  };
  const found = await interopWith(undefined);
  expect(found.summary).toMatch(/needs NEEDED_KEY from your shell/);
  expect(JSON.stringify(found)).not.toContain("a-key-of-ours");
  expect((await interopWith({ NEEDED_KEY: "given" })).evidence.faults).not.toContain("environment");
});
