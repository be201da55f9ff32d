// buffering, idle-stream, long-call, idle-connection and idle-session, with no real proxy
import { expect, vi } from "vitest";
import { startRelay } from "../../src/demo/relay.ts";
import { check } from "../../src/index.ts";
import {
  alarmsIn,
  bothHolds,
  expectCutNear,
  expectFinding,
  finding,
  holding,
  pinned,
  reproduce,
  SLOW,
} from "../support/checking.js";
import { alone, waiting } from "../support/concurrent.js";
import { findingOf, onTestFinished } from "../support/context.js";
import { STYLES, startFixture } from "../support/fixture.js";
import { event, openStream, progress, response, startScripted } from "../support/scripted.js";
import { startSilentRelay } from "../support/silent-relay.js";

vi.setConfig({ maxConcurrency: 16 });

async function relayed({ origin }, faults) {
  const relay = await startRelay([origin], faults);
  onTestFinished(relay.stop);
  return { url: `${relay.origin}/mcp` };
}

for (const style of STYLES) {
  waiting(`holds on ${style}: a relay that forgets a quiet stream without closing it`, async () => {
    const relay = await startSilentRelay(await startFixture(style), { idleMs: 2500 });
    for (const found of await bothHolds(relay, style, 3500))
      expectFinding(found, "fail", { limit: "idle" }, /no longer delivered/);
  });

  waiting(`holds on ${style}: an idle cut is timed`, async () => {
    const relay = await relayed(await startFixture(style), { idleMs: 4000 });
    for (const found of await bothHolds(relay, style, 6000)) {
      expectFinding(found, "fail", { limit: "idle" });
      expectCutNear(found, 4000);
    }
  });

  waiting(`holds on ${style}: keep-alives hold it open`, async () => {
    const relay = await relayed(await startFixture(style, { keepAliveMs: 400 }), { idleMs: 2000 });
    for (const found of await bothHolds(relay, style, 3000))
      expectFinding(found, "pass", {}, /survived [\d.]+ s; a longer --hold tests more/);
  });

  waiting(`buffering on ${style}: a relay that buffers, and the server without it`, async () => {
    const server = await startFixture(style);
    const relay = await relayed(server, { buffers: true });
    expectFinding(await finding("buffering", relay, { ...SLOW, direct: server.url }), "fail", {
      cause: "proxy",
    });
    expectFinding(await finding("buffering", server, SLOW), "pass");
  });
}

waiting("idle-stream: keep-alives that stop, on a stream that stays open", async () => {
  const relay = await startSilentRelay(await startFixture("sessions", { keepAliveMs: 200 }), {
    totalMs: 4000,
  });
  const found = await finding("idle-stream", relay, { hold: "6s" });
  expectFinding(found, "fail", { limit: "total" });
  expectCutNear(found, 4000);
});

const keepingSessions = (request, out, next) => (request.method === "DELETE" ? out.end() : next());

// biome-ignore format: a table
for (const [name, style, settings, idleMs, status, summary] of [
  ["a session's end proves delivery", "sessions", {}, Infinity, "pass", /survived 3 s/],
  ["a session's end shows a silent cut", "sessions", {}, 2200, "fail", /no longer delivered/],
  ["a stream that outlasts its session shows nothing", "sessions", { middleware: keepingSessions }, Infinity, "warn", /nothing showed/],
  ["2026-07-28 shows nothing", "modern", {}, Infinity, "warn", /nothing showed/],
]) {
  waiting(`idle-stream with no keep-alive and no tool: ${name}`, async () => {
    const relay = await startSilentRelay(await startFixture(style, settings), { idleMs });
    expectFinding(await finding("idle-stream", relay, { hold: "3s", target: pinned(style) }), status, {}, summary);
  });
}

/** Cuts every connection and forgets every session, once. */
async function restarting() {
  const { server, sessions, url } = await startFixture("sessions", { keepAliveMs: 400 });
  const restart = () => {
    server.closeAllConnections();
    sessions.clear();
  };
  // Counted from when the check has its clients, which a busy machine may delay.
  void vi
    .waitUntil(() => sessions.size > 15, 30_000)
    .then(() => {
      const timer = setTimeout(restart, 2000);
      server.once("close", () => clearTimeout(timer));
    });
  return { url };
}

waiting("a restart is not taken for a limit", async () => {
  const only = ["idle-stream", "long-call", "idle-session"];
  const { findings } = await check({ target: await restarting(), only, ...holding(5000) });
  for (const found of findings)
    expectFinding(found, "warn", { fault: "restart" }, /was repeated.*survived/);
});

waiting("a rolling restart is not taken for a limit", async () => {
  let gets = 0;
  // The first two streams end at ages that no limit would give both.
  const onStream = (out) => {
    const ageMs = out.req.method === "GET" && [1000, 2200][gets++];
    if (ageMs) setTimeout(() => out.destroy(), ageMs);
  };
  const server = await startFixture("sessions", { keepAliveMs: 200, onStream });
  expectFinding(await finding("idle-stream", server, { hold: "3s" }), "warn", { fault: "restart" });
});

waiting(
  "idle-stream: a stateless server's stream is held too, and one that never begins has not survived",
  async () => {
    const middleware = ({ method }, _out, next) => method === "GET" || next();
    const server = await startFixture("modern", { middleware });
    const found = await finding("idle-stream", server, {
      hold: "1s",
      target: { protocol: "2025-11-25" },
    });
    expectFinding(found, "warn", { fault: "never-began" });
  },
);

waiting("a slow call that is cut amid progress is a total limit, and nothing else", async () => {
  const onStream = (out) => setTimeout(() => out.writableEnded || out.destroy(), 2500);
  const { url } = await startFixture("modern", { onStream });
  const target = { url, ...pinned("modern") };
  const only = ["framing", "buffering", "long-call"];
  const result = await check({
    target,
    only,
    ...SLOW,
    slowArgs: { steps: 20, gapMs: 200 },
    hold: "10s",
  });
  expect(alarmsIn(result)).toEqual(["fail long-call"]);
  expectFinding(findingOf(result, "long-call"), "fail", { limit: "total" });
  expectFinding(findingOf(result, "buffering"), "not-tested", { explainedBy: "long-call" });
});

for (const [closesAfterMs, status] of [
  [5000, "fail"],
  [Infinity, "pass"],
]) {
  waiting(`idle-connection: a balancer whose server closes after ${closesAfterMs} ms`, async () => {
    let lastMs = performance.now();
    function middleware(_request, out, next) {
      const quietMs = performance.now() - lastMs;
      lastMs += quietMs;
      // Wider than any real race, for a busy machine's sake.
      if (Math.abs(quietMs - closesAfterMs) < 900) out.writeHead(502).end();
      else next();
    }
    const fixture = await startFixture("sessions", { middleware });
    fixture.server.keepAliveTimeout = 60_000;
    const found = await finding("idle-connection", fixture, { hold: "7s" });
    expectFinding(
      found,
      status,
      status === "fail" ? { fault: "keep-alive-race", status: 502 } : {},
    );
  });
}

waiting("buffering: whole events in groups are the tool's if --direct shows the same", async () => {
  const server = await startScripted((message, out) => {
    openStream(out).flushHeaders();
    for (const atMs of [1200, 2400])
      setTimeout(() => out.write(event(progress(message)).repeat(3)), atMs);
    setTimeout(() => out.end(event(response(message.id))), 2700);
  });
  const [byItself, compared] = await Promise.all(
    [undefined, server.url].map((direct) =>
      finding("buffering", server, { slowTool: "work", direct }),
    ),
  );
  expectFinding(byItself, "not-tested", {}, /Either the tool sends them in bursts/);
  expectFinding(compared, "pass|warn");
});

waiting("idle-session: a limit on a session's age is no restart", async () => {
  const bornMs = new Map();
  function middleware({ headers: { "mcp-session-id": id } }, out, next) {
    if (!bornMs.has(id)) bornMs.set(id, performance.now());
    return id && performance.now() - bornMs.get(id) > 3000 ? out.writeHead(404).end() : next();
  }
  const server = await startFixture("sessions", { middleware });
  expectFinding(await finding("idle-session", server, { hold: "4s" }), "fail");
});

waiting("idle-stream: a stream that is refused at once is no idle limit", async () => {
  const middleware = ({ method }, out, next) =>
    method === "GET" ? out.writeHead(502).end() : next();
  const found = await finding("idle-stream", await startFixture("sessions", { middleware }), {
    hold: "1s",
  });
  expectFinding(found, "warn", {}, /as soon as it opens, with HTTP 502/);
});

waiting("idle-stream: a refusal that is slow to come is no cut", async () => {
  const middleware = ({ method }, out, next) =>
    method === "GET" ? setTimeout(() => out.writeHead(405).end(), 1000) : next();
  const found = await finding("idle-stream", await startFixture("sessions", { middleware }), {
    hold: "2s",
  });
  expectFinding(found, "not-tested", {}, /offers no long-lived stream/);
});

waiting("long-call: a call that is turned away at once is no cut", async () => {
  const server = await startScripted((_message, out) => out.writeHead(503).end());
  const found = await finding("long-call", server, { slowTool: "work", longArgs: {}, hold: "1s" });
  expectFinding(found, "not-tested", {}, /503/);
});

waiting("long-call: its deadline follows the hold, not the timeout", async () => {
  const found = await finding("long-call", await startFixture("modern"), {
    ...holding(4000),
    timeout: "3s",
  });
  expectFinding(found, "pass");
});

waiting("buffering: with no tool, only legacy SSE can be cleared", async () => {
  const found = await finding("buffering", await startFixture("sessions"));
  expectFinding(found, "not-tested");
  expect(found.fix).toMatch(/--slow-tool/);
  expectFinding(await finding("buffering", await startFixture("legacy")), "pass");
});

waiting(
  "buffering: without --direct the cause stays open, and curl shows the events",
  async (context) => {
    const found = await finding(
      "buffering",
      await relayed(await startFixture("sessions"), { buffers: true }),
      SLOW,
    );
    expectFinding(found, "fail", { cause: "unknown", pattern: "held" }, /--direct/);
    expect((await reproduce(context, found)).stdout.match(/notifications\/progress/g)).toHaveLength(
      4,
    );
  },
);

/** A one-second call whose three events are held to its end whenever `holds()` says so. */
const bursting = (holds) =>
  startScripted((message, out) => {
    const timesMs = holds() ? [1000, 1000, 1000] : [100, 400, 700];
    openStream(out).flushHeaders();
    for (const atMs of timesMs) setTimeout(() => out.write(event(progress(message))), atMs);
    setTimeout(() => out.end(event(response(message.id))), 1000);
  });

waiting("buffering: a server that sends its events together", async () => {
  const found = await finding("buffering", await bursting(() => true), { slowTool: "work" });
  expectFinding(found, "fail", { cause: "server" });
});

waiting("buffering: one stall is not blamed on compression", async () => {
  let calls = 0;
  const found = await finding("buffering", await bursting(() => calls++ === 0), {
    slowTool: "work",
  });
  expectFinding(found, "warn", { cause: "unknown" });
});

waiting("buffering: whole events that run one behind", async () => {
  function onStream(out) {
    const [write, end] = [out.write.bind(out), out.end.bind(out)];
    let kept = "";
    out.write = (chunk) => {
      write(kept);
      kept = chunk;
      return true;
    };
    out.end = () => end(kept);
  }
  const [lagging, { url: direct }] = [
    await startFixture("sessions", { onStream }),
    await startFixture("sessions"),
  ];
  const found = await finding("buffering", lagging, { ...SLOW, slowArgs: { gapMs: 1000 }, direct });
  expectFinding(found, "fail", { cause: "proxy", pattern: "one-behind" });
});

waiting("idle-connection: one that lasts, and one that is forgotten", async () => {
  const server = await startFixture("sessions");
  expectFinding(await finding("idle-connection", server, { hold: "1s" }), "pass", {
    survivedMs: 1000,
  });
  const relay = await startSilentRelay(server, { idleMs: 2000 });
  expectFinding(await finding("idle-connection", relay, { hold: "3s" }), "fail");
});

waiting("idle-connection: a close that comes before clients let go", async () => {
  const fixture = await startFixture("sessions");
  fixture.server.keepAliveTimeout = 0;
  fixture.server.setTimeout(3000);
  const found = await finding("idle-connection", fixture, { hold: "5s" });
  expectFinding(found, "warn", {}, /races/);
  expectCutNear(found, 3000);
});

waiting("idle-session: an expiry is timed", async () => {
  const lastUsedMs = new Map();
  function middleware({ headers: { "mcp-session-id": id } }, out, next) {
    if (id && performance.now() - lastUsedMs.get(id) > 3800) return out.writeHead(404).end();
    lastUsedMs.set(id, performance.now());
    next();
  }
  const found = await finding("idle-session", await startFixture("sessions", { middleware }), {
    hold: "6s",
  });
  expectFinding(found, "fail");
  expectCutNear(found, 3800);
});

for (const style of STYLES) {
  waiting(`idle-session passes on ${style}`, async () =>
    expectFinding(await finding("idle-session", await startFixture(style), { hold: "1s" }), "pass"),
  );
}

// Alone, as its stall would spoil the others.
alone("buffering: a call that we were too busy to time is made again", async () => {
  let calls = 0;
  const server = await bursting(() => {
    if (calls++ === 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400);
    return calls === 1;
  });
  expectFinding(await finding("buffering", server, { slowTool: "work" }), "pass");
});
