// instances, isolation, notifications, recovery and resume, with no real proxy
import { json } from "node:stream/consumers";
import { expect } from "vitest";
import { startRelay } from "../../src/demo/relay.ts";
import { check } from "../../src/index.ts";
import { alarmsIn, expectFinding, finding, pinned, reproduce, SLOW } from "../support/checking.js";
import { waiting } from "../support/concurrent.js";
import { findingOf, onTestFinished, supportFile } from "../support/context.js";
import { newBus, STYLES, startFixture } from "../support/fixture.js";
import { event, progress, response, startScriptedLegacy } from "../support/scripted.js";
import { eventStore } from "../support/sdk-handlers.js";
import { text } from "../support/sdk-tools.js";

const BRISK = { ...SLOW, slowArgs: { steps: 6, gapMs: 300 } };

async function roundRobin(style, ...settings) {
  const servers = await Promise.all(settings.map((one) => startFixture(style, one)));
  const relay = await startRelay(servers.map(({ origin }) => origin));
  onTestFinished(relay.stop);
  return { url: `${relay.origin}/mcp` };
}

const addTool = (server) => server.registerTool("extra", {}, () => text(""));

// biome-ignore format: a table
for (const [name, style, settings, pattern, summary] of [
  ["round robin", "legacy", {}, "per-request"],
  ["two versions", "modern", { version: "2" }, "different-servers", /differ in version/],
  ["two lists of tools", "modern", { extend: addTool }, "different-servers", /tools: extra/],
]) {
  waiting(`instances: ${name} on ${style}`, async () =>
    expectFinding(await finding("instances", await roundRobin(style, {}, settings)), "fail", { pattern }, summary));
}

waiting(
  "instances: round robin loses sessions, for curl too, unless they are shared",
  async (context) => {
    const found = await finding("instances", await roundRobin("sessions", {}, {}));
    expectFinding(found, "fail", { pattern: "per-request" });
    expect((await reproduce(context, found)).stdout).toMatch(/^HTTP\/1.1 404/);
    const shared = { sessions: new Map() };
    expectFinding(await finding("instances", await roundRobin("sessions", shared, shared)), "pass");
  },
);

waiting("instances: requestState that only one accepts, and that both do", async () => {
  const behind = async (stateKey) =>
    finding("instances", await roundRobin("modern", {}, { stateKey }), { tool: "confirm" });
  expectFinding(await behind("its own"), "fail", { pattern: "request-state" });
  expectFinding(await behind("shared"), "pass", {}, /went on when it was given/);
});

waiting("instances: a tool that our own change adds is no difference", async () => {
  const bus = newBus();
  let isChanged = false;
  bus.on("change", () => {
    isChanged = true;
  });
  // Slow enough that the change would come in the middle of the comparison.
  const middleware = (_request, _out, next) => setTimeout(next, 60);
  const { url } = await startFixture("sessions", {
    bus,
    middleware,
    extend: (server) => isChanged && addTool(server),
  });
  const result = await check({
    target: { url },
    only: ["instances", "notifications"],
    notifyTool: "notify",
  });
  expect(result.findings).toMatchObject([{ status: "pass" }, { status: "pass" }]);
});

for (const style of STYLES) {
  for (const id of ["isolation", "notifications", "recovery"]) {
    waiting(`${id} finds no failure on ${style}`, async () => {
      const options = { ...BRISK, echoTool: "echo", notifyTool: "notify" };
      const found = await finding(id, await startFixture(style), options);
      // The SDK keeps one stream for each id of a session.
      if (id === "isolation" && style === "sessions")
        expectFinding(found, "warn", { fault: "repeated-id" });
      else expectFinding(found, "pass");
    });
  }
}

waiting("isolation: one transport for every session crosses replies", async () => {
  const middleware = (request, _out, next) => {
    const [first] = sessions.keys();
    if (request.method === "POST" && request.headers["mcp-session-id"]) {
      request.headers["mcp-session-id"] = first;
      request.rawHeaders = Object.entries(request.headers).flat();
    }
    next();
  };
  const { url, sessions } = await startFixture("sessions", { middleware });
  const found = await finding("isolation", { url }, { echoTool: "echo" });
  expectFinding(found, "fail", {}, /another client's reply/);
});

waiting("isolation: progress that goes to the latest caller", async () => {
  let latest;
  const { target } = await startScriptedLegacy((message, stream, out) => {
    latest = stream;
    out.writeHead(202).end();
    setTimeout(() => latest.write(event(progress(message))), 400);
    setTimeout(() => stream.write(event(response(message.id))), 800);
  });
  const found = await finding("isolation", target, { slowTool: "work" });
  expectFinding(found, "fail", { crossedReplies: 0 }, /progress events? reached the wrong client/);
});

waiting("isolation: replies that go to every client, with no tool named", async () => {
  const streams = [];
  const onStream = (out) => {
    const write = out.write.bind(out);
    streams.push(write);
    out.write = (text) =>
      text.includes('"result"') ? streams.map((each) => each(text)) : write(text);
  };
  const found = await finding("isolation", await startFixture("legacy", { onStream }));
  expectFinding(found, "fail", {}, /reply to another's request/);
});

waiting("isolation: calls that fail in company are looked into", async (context) => {
  let calls = 0;
  const middleware = ({ headers }, out, next) =>
    headers["mcp-name"] && calls++ > 0 ? out.writeHead(500).end() : next();
  const server = await startFixture("modern", { middleware });
  const found = await finding("isolation", server, { echoTool: "echo", target: pinned("modern") });
  expectFinding(found, "not-tested", {}, /The call to "echo" failed: HTTP 500.*Pings are answered/);
  expect((await reproduce(context, found)).stdout).toMatch(/^HTTP\/1.1 500/);
});

waiting("isolation: a server that refuses a repeated id", async () => {
  const extend = (server) =>
    setImmediate(() => {
      const { transport } = server.server;
      const [handle, inFlight] = [transport.handleRequest.bind(transport), new Set()];
      transport.handleRequest = async (request, out) => {
        const body = request.method === "POST" ? await json(request) : undefined;
        if (inFlight.has(body?.id)) return out.writeHead(400).end();
        if (body?.id !== undefined) inFlight.add(body.id);
        return handle(request, out, body).finally(() => inFlight.delete(body?.id));
      };
    });
  expectFinding(
    await finding("isolation", await startFixture("sessions", { extend }), BRISK),
    "pass",
  );
});

waiting("sessions that a balancer loses are one failure", async () => {
  const { url } = await roundRobin("sessions", {}, {});
  const only = ["idle-session", "instances", "isolation", "concurrency", "limits"];
  const result = await check({ target: url, only, echoTool: "echo", hold: "1s" });
  expect(alarmsIn(result).filter((one) => one !== "warn isolation")).toEqual(["fail instances"]);
});

waiting("notifications: a resource's change reaches its subscribers", async () => {
  const [URI, subscribers] = ["memo://today", new Set()];
  function extend(server) {
    server.server.registerCapabilities({ resources: { subscribe: true } });
    server.registerResource("memo", URI, {}, () => ({ contents: [] }));
    server.server.setRequestHandler("resources/subscribe", ({ params }) => {
      if (params.uri === URI) subscribers.add(server.server);
      return {};
    });
    server.registerTool("edit", {}, async () => {
      for (const one of subscribers) await one.sendResourceUpdated({ uri: URI }).catch(() => {});
      return text("");
    });
  }
  const found = await finding("notifications", await startFixture("sessions", { extend }), {
    notifyTool: "edit",
  });
  expectFinding(found, "pass", { reached: 10 });
});

waiting("recovery: a session that ends when a call is cancelled", async () => {
  const extend = (server) =>
    server.server.setNotificationHandler("notifications/cancelled", () => server.close());
  const found = await finding("recovery", await startFixture("sessions", { extend }), BRISK);
  expectFinding(found, "fail", { fault: "breaks-on-cancel" });
});

waiting("recovery: a stdio server that outlives its stdin", async () => {
  const command = [process.execPath, supportFile("scripted-stdio.js"), "lingers"];
  const { findings } = await check({ target: { command }, only: ["recovery"] });
  expectFinding(findings[0], "warn", { fault: "outlives-stdin" });
});

waiting("notifications: two instances need a shared bus", async () => {
  const behind = async (settings) =>
    finding("notifications", await roundRobin("modern", settings, settings), {
      notifyTool: "notify",
    });
  expectFinding(await behind({}), "fail", { listeners: 10 }, /reached [1-9] of 10/);
  expectFinding(await behind({ bus: newBus() }), "pass", { reached: 10 });
});

waiting("recovery: an unknown session that gets 400", async () => {
  const found = await finding("recovery", await startFixture("sessions", { unknownStatus: 400 }));
  expectFinding(found, "fail", { fault: "unknown-session", status: 400 });
});

for (const [status, verdict] of [
  [400, "fail"],
  [409, "warn"],
]) {
  waiting(`recovery: a second GET that gets ${status}`, async () => {
    const opened = new Set();
    function middleware({ method, headers: { "mcp-session-id": id } }, out, next) {
      if (method === "GET" && opened.has(id)) return out.writeHead(status).end();
      if (method === "GET") opened.add(id);
      next();
    }
    const found = await finding("recovery", await startFixture("sessions", { middleware }), {
      hold: "1s",
    });
    expectFinding(found, verdict, { fault: "stream-not-reopened", status });
  });
}

waiting("recovery: a rate limit is not taken for a fault", async () => {
  let isLimited = false;
  function middleware({ method }, out, next) {
    if (isLimited) return out.writeHead(429).end();
    isLimited = method === "DELETE";
    next();
  }
  const found = await finding("recovery", await startFixture("sessions", { middleware }), BRISK);
  expectFinding(found, "not-tested", {}, /rate-limited/);
});

waiting("recovery: a server that dies when a caller leaves", async () => {
  const onStream = (out) =>
    out.once("close", () => out.req.method === "POST" && !out.writableEnded && server.stop());
  const server = await startFixture("sessions", { onStream });
  expectFinding(await finding("recovery", server, BRISK), "fail", { fault: "breaks-on-leave" });
});

waiting("recovery: a server that dies when the result of a caller that left is due", async () => {
  const onStream = (out) =>
    out.once(
      "close",
      () => out.req.method === "POST" && !out.writableEnded && setTimeout(server.stop, 2000),
    );
  const server = await startFixture("modern", { onStream });
  const found = await finding("recovery", server, { ...SLOW, target: pinned("modern") });
  expectFinding(found, "fail", { fault: "breaks-on-leave" });
});

waiting("a server that exits when a stream closes is one failure of a full check", async () => {
  const onStream = (out) => out.req.method === "GET" && out.once("close", () => server.stop());
  const server = await startFixture("sessions", { onStream });
  const result = await check({ target: server.url, ...BRISK, echoTool: "echo", hold: "1s" });
  expect(alarmsIn(result)).toEqual(["fail recovery"]);
  expectFinding(findingOf(result, "recovery"), "fail", { fault: "stopped" });
  expectFinding(findingOf(result, "buffering"), "not-tested", { explainedBy: "recovery" });
});

/** A server whose replay is passed through `tamper(send)`. */
function resumable(tamper) {
  const store = eventStore();
  const replayEventsAfter = (id, { send }) => store.replayEventsAfter(id, { send: tamper(send) });
  return startFixture("sessions", {
    transportOptions: { eventStore: { ...store, replayEventsAfter }, retryInterval: 50 },
  });
}

for (const [name, tamper, status, summary] of [
  ["a faithful replay", (send) => send, "pass", /each of 6 events/],
  ["a replay that drops events", () => () => {}, "fail", /[1-9] were lost/],
  [
    "a replay that doubles events",
    (send) =>
      (...sent) =>
        send(...sent).then(() => send(...sent)),
    "fail",
    /[1-9] repeated/,
  ],
]) {
  waiting(`resume: ${name}`, async () =>
    expectFinding(await finding("resume", await resumable(tamper), BRISK), status, {}, summary),
  );
}

waiting("resume: a server without event ids is not tested", async () =>
  expectFinding(await finding("resume", await startFixture("sessions"), BRISK), "not-tested"),
);
