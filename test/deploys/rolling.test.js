// Rolling restarts behind real HAProxy. The truth is what the servers themselves counted.
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { resultSchema } from "../../src/result/result.ts";
import { waiting } from "../support/concurrent.js";
import { scratch } from "../support/context.js";
import { startFixture } from "../support/fixture.js";
import { cli } from "../support/programs.js";
import { STICK_TABLE, startProxy } from "../support/proxies.js";

const HAPROXY = [
  ...["option http-no-delay", "balance roundrobin", "option redispatch 1", ...STICK_TABLE],
  ...["option httpchk GET /ready", "default-server check inter 100ms fall 1 rise 1"],
  "timeout check 5s",
];
/** A call takes 1.2 s, and restarts are far enough apart to be told from each other. */
const SLOW = { tool: "slow", args: { steps: 2, gapMs: 600 } };
const [CLIENTS, FIRST_MS, APART_MS] = [20, 3000, 6000];
const LEAST_HELD = 4;

async function startInstance(style, name, port) {
  const calls = new Set();
  let [isReady, held] = [true, undefined];
  const until = async (isDone) => {
    while (!isDone()) await sleep(20);
  };
  const middleware = (request, response, next) => {
    if (request.url === "/ready") return response.writeHead(isReady ? 200 : 503).end();
    response.setHeader("x-pod", name);
    if (request.method === "POST") {
      calls.add(response);
      response.once("close", () => calls.delete(response));
      if (held) return held.add(response);
    }
    next();
  };
  const server = await startFixture(style, { middleware, port });
  return {
    port: server.port,
    calls,
    async drain() {
      isReady = false;
      await sleep(500);
      await until(() => calls.size === 0);
    },
    /** Keeps calls in flight until no other is arriving or ending, so that their number is beyond doubt. */
    async settle() {
      held = new Set();
      await until(() => held.size >= Math.max(LEAST_HELD, server.sessions.size));
      if (style === "modern") isReady = false;
      await sleep(800);
      await until(() => calls.size === held.size);
    },
    stop() {
      const truth = { instances: [name], inFlight: calls.size, sessions: server.sessions.size };
      server.stop();
      return truth;
    },
  };
}

async function rehearse(context, style, isDrained) {
  const old = await Promise.all(["a1", "b1"].map((name) => startInstance(style, name)));
  const { url } = await startProxy(context, "HAProxy", HAPROXY, old);
  const begun = (async () => {
    while (!old.every(({ calls }) => calls.size > 2)) await sleep(20);
  })();
  const replace = async (instance, at) => {
    await begun;
    await sleep(FIRST_MS + at * APART_MS);
    await (isDrained ? instance.drain() : instance.settle());
    const truth = instance.stop();
    await startInstance(style, ["a2", "b2"][at], instance.port);
    return truth;
  };
  const flows = [{ steps: [SLOW, { think: "10ms..200ms" }] }];
  const load = { clients: CLIENTS, duration: "15s" };
  const file = scratch()("deploy.json");
  writeFileSync(file, JSON.stringify({ target: { url, instanceHeader: "x-pod" }, flows, load }));
  // In a process of its own, or the servers' work would be a stall that excuses what they cut.
  const [{ stdout }, ...truths] = await Promise.all([
    cli("run", file, "--json"),
    ...old.map(replace),
  ]);
  const result = resultSchema.parse(JSON.parse(stdout));
  const restarts = result.findings.filter(({ id }) => id.startsWith("restart-"));
  context.expect(restarts.map(({ evidence }) => evidence.instances)).toEqual([["a1"], ["b1"]]);
  return { result, restarts: restarts.map((found, at) => ({ ...found, truth: truths[at] })) };
}

for (const [style, isDrained, outcome] of [
  ["sessions", false, "cuts calls and loses sessions"],
  ["sessions", true, "cuts no call, and still loses sessions"],
  ["modern", false, "cuts calls, and needs no handshake"],
  ["modern", true, "is seen, and harms nobody"],
]) {
  waiting(`${style}, ${isDrained ? "drained" : "not drained"}: ${outcome}`, async (context) => {
    const { expect } = context;
    const { result, restarts } = await rehearse(context, style, isDrained);
    const isHarmless = style === "modern" && isDrained;
    expect(result.verdict).toBe(isHarmless ? "pass" : "fail");
    for (const { status, evidence, summary, truth } of restarts) {
      expect([truth.inFlight > 0, truth.sessions > 0]).toEqual([!isDrained, style === "sessions"]);
      expect(status, summary).toBe(isHarmless ? "pass" : "warn");
      expect(evidence.callsCut, summary).toBe(truth.inFlight);
      expect(evidence.sessionsLost, summary).toBe(truth.sessions);
      expect(evidence.reconnects, summary).toBe(truth.sessions);
      expect(evidence.stayBroken.includes("typescript-sdk"), summary).toBe(style === "sessions");
      expect(evidence.servedAgainMs > 0, summary).toBe(!isHarmless);
      expect(evidence.servedAgainMs, summary).toBeLessThan(APART_MS);
    }
  });
}
