import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { z } from "zod";
import { check } from "../../src/index.ts";
import { alarmsIn, expectFinding, finding, pinned, SLOW } from "../support/checking.js";
import { waiting } from "../support/concurrent.js";
import { findingOf, freePort, supportFile } from "../support/context.js";
import { startFixture } from "../support/fixture.js";
import { text } from "../support/sdk-tools.js";

const WORK_MS = 1200;
const SAYS = { inputSchema: z.object({ message: z.string() }) };
const NAMED = { slowTool: "work", echoTool: "say" };

/** Runs jobs one after another. */
function newLock() {
  let last = Promise.resolve();
  return (job) => {
    last = last.then(job);
    return last;
  };
}

/** A server with the tools `work` and `say`. `makeTools` is called for each session, and may wrap either. */
const withTools = (makeTools, settings) =>
  startFixture("sessions", {
    // No long-lived stream, so that the many clients are left out.
    middleware: ({ method }, out, next) => (method === "GET" ? out.writeHead(405).end() : next()),
    ...settings,
    extend(server) {
      const { work = (job) => job(), say = (job) => job() } = makeTools();
      server.registerTool("work", {}, () => work(() => sleep(WORK_MS, text("done"))));
      server.registerTool("say", SAYS, ({ message }) => say(() => text(message), message));
    },
  });

for (const style of ["modern", "legacy"]) {
  waiting(`concurrency passes on ${style}`, async () => {
    const options = { ...SLOW, slowArgs: { steps: 3 }, echoTool: "echo", target: pinned(style) };
    expectFinding(await finding("concurrency", await startFixture(style), options), "pass", {
      clients: 90,
    });
  });
}

waiting("a tool that freezes the server is one failure, and no check calls it again", async () => {
  let [frozen, calls] = [undefined, 0];
  const work = (job) => {
    calls++;
    frozen = job();
    return frozen;
  };
  const middleware = (_request, _out, next) => Promise.resolve(frozen).then(next);
  const { url } = await withTools(() => ({ work }), { middleware });
  const only = ["framing", "buffering", "long-call", "concurrency", "recovery"];
  const result = await check({ target: url, only, ...NAMED, hold: "1s" });
  expect(alarmsIn(result)).toEqual(["fail concurrency"]);
  expectFinding(
    findingOf(result, "concurrency"),
    "fail",
    { fault: "blocking-tool" },
    /another client's ping waited/,
  );
  expectFinding(findingOf(result, "buffering"), "not-tested", { explainedBy: "concurrency" });
  expect(calls).toBe(2);
});

const shared = (make) => {
  const tools = make();
  return () => tools;
};
const lockingBoth = () => {
  const lock = newLock();
  return { work: lock, say: lock };
};
function refusingWhileBusy() {
  let isBusy = false;
  return {
    async work(job) {
      if (isBusy) throw new Error("database is locked");
      isBusy = true;
      const result = await job();
      isBusy = false;
      return result;
    },
  };
}
function sharingAVariable() {
  let latest;
  return {
    async say(_job, message) {
      latest = message;
      await sleep(200);
      return text(latest);
    },
  };
}

// biome-ignore format: a table
for (const [name, makeTools, status, fault] of [
  ["one lock for all calls", shared(lockingBoth), "fail", "calls-in-turn"],
  ["one lock for each session", lockingBoth, "warn", "session-in-turn"],
  ["a lock inside the slow tool", shared(() => ({ work: newLock() })), "warn", "tool-in-turn"],
  ["a tool that fails while it is busy", shared(refusingWhileBusy), "fail", "overlap"],
  ["a variable that a session's calls share", sharingAVariable, "fail", "crossed-in-session"],
]) {
  waiting(`concurrency: ${name}`, async () =>
    expectFinding(await finding("concurrency", await withTools(makeTools), NAMED), status, { fault }));
}

const isOpening = ({ method, headers }) =>
  method === "POST" && !headers["mcp-session-id"] && !headers["mcp-method"];

// biome-ignore format: a table
for (const [fault, onOpening] of [
  ["refused", (sessions, out) => sessions.size > 0 && out.writeHead(400).end("Server already initialized")],
  ["displaced", (sessions) => sessions.clear()],
]) {
  waiting(`a server for one client is one failure of a full check: ${fault}`, async () => {
    const sessions = new Map();
    const middleware = (request, out, next) => (isOpening(request) && onOpening(sessions, out)) || next();
    const { url } = await startFixture("sessions", { sessions, middleware });
    const result = await check({ target: url, ...SLOW, hold: "1s" });
    expect(alarmsIn(result)).toEqual(["fail concurrency"]);
    expectFinding(findingOf(result, "concurrency"), "fail", { fault });
    expectFinding(findingOf(result, "instances"), "not-tested", { explainedBy: "concurrency" });
  });
}

waiting("concurrency: quiet streams take all the requests that are allowed at once", async () => {
  const [SLOTS, queue] = [30, []];
  let taken = 0;
  function middleware(_request, out, next) {
    const start = () => {
      if (out.destroyed) return queue.shift()?.();
      taken++;
      out.once("close", () => {
        taken--;
        queue.shift()?.();
      });
      next();
    };
    if (taken < SLOTS) start();
    else queue.push(start);
  }
  const found = await finding("concurrency", await startFixture("sessions", { middleware }));
  expectFinding(found, "fail", { fault: "crowded-out", streams: SLOTS });
});

waiting("concurrency: a stdio server that takes a fixed port", async () => {
  const command = [
    process.execPath,
    supportFile("scripted-stdio.js"),
    "takes-a-port",
    `${await freePort()}`,
  ];
  const { findings } = await check({
    target: { command, protocol: "2025-06-18" },
    only: ["concurrency"],
  });
  expectFinding(findings[0], "fail", { fault: "refused" }, /another copy.*EADDRINUSE/);
});
