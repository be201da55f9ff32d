// Rolling restarts behind real HAProxy. The truth is what the servers themselves counted.
import { setTimeout as sleep } from "node:timers/promises";
import { run } from "../../src/commands/run.ts";
import { resultSchema } from "../../src/result/result.ts";
import { waiting } from "../support/concurrent.js";
import { startFixture } from "../support/fixture.js";
import { STICK_TABLE, startProxy } from "../support/proxies.js";

const HAPROXY = [
  ...["option http-no-delay", "balance roundrobin", "option redispatch 1", ...STICK_TABLE],
  ...["option httpchk GET /ready", "default-server check inter 100ms fall 1 rise 1"],
  "timeout check 5s",
];
/** A call takes 1.2 s, and restarts are far enough apart to be told from each other. */
const SLOW = { tool: "slow", args: { steps: 2, gapMs: 600 } };
const [CLIENTS, FIRST_MS, APART_MS] = [20, 4000, 6000];

async function startInstance(style, name, port) {
  const calls = new Set();
  let isReady = true;
  const middleware = (request, response, next) => {
    if (request.url === "/ready") return response.writeHead(isReady ? 200 : 503).end();
    response.setHeader("x-pod", name);
    if (request.method === "POST") {
      calls.add(response);
      response.once("close", () => calls.delete(response));
    }
    next();
  };
  const server = await startFixture(style, { middleware, port });
  return {
    port: server.port,
    async drain() {
      isReady = false;
      await sleep(500);
      while (calls.size > 0) await sleep(20);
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
  const replace = async (instance, at) => {
    await sleep(FIRST_MS + at * APART_MS);
    if (isDrained) await instance.drain();
    const truth = instance.stop();
    await startInstance(style, ["a2", "b2"][at], instance.port);
    return truth;
  };
  const flows = [{ steps: [SLOW, { think: "10ms..200ms" }] }];
  const load = { clients: CLIENTS, duration: "15s" };
  const [result, ...truths] = await Promise.all([
    run({ target: { url, instanceHeader: "x-pod" }, flows, load }),
    ...old.map(replace),
  ]);
  const { findings } = resultSchema.parse(result);
  const restarts = findings.filter(({ id }) => id.startsWith("restart-"));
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
