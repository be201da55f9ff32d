// Healthy tools whose calls differ in speed, against the rules that look for stalls and drift.
import { expect, test } from "vitest";
import { range } from "../../src/core/numbers.ts";
import { randomAt } from "../../src/core/random.ts";
import { longestOutageMs } from "../../src/metrics/judge-threshold.ts";
import { SketchBuilder } from "../../src/metrics/sketch.ts";
import { addWindow, newTimeline } from "../../src/metrics/timeline.ts";
import { errorDrift, latencyDrift } from "../../src/soak/judges/drift.ts";
import { snapshotOf } from "../support/results.js";

const LOAD_MS = 120_000;

/** `endOf` is given when a call began, and a random number. */
const atRate = (perSecond, endOf, seed = 0) =>
  range((perSecond * LOAD_MS) / 1000).map((nth) => {
    const ms = (1000 * nth) / perSecond;
    return [ms, ...[endOf(ms, randomAt(seed, nth, 0))].flat()];
  });

const byClients = (clients, endOf, seed = 0) =>
  range(clients).flatMap((client) => {
    const calls = [];
    for (let ms = client; ms < LOAD_MS; ms = calls.at(-1)[1])
      calls.push([ms, endOf(ms, randomAt(seed, client, calls.length))]);
    return calls;
  });

const cached = (share) => (ms, luck) => ms + (luck < share ? 20 : 35_000 + 1000 * luck);
/** Nothing moves from 30 s to 65 s. The backlog then takes `drainMs` to clear. */
const frozen =
  (usualMs, drainMs = 0) =>
  (ms) => {
    const backlogMs = ((ms - 30_000) * drainMs) / (35_000 + drainMs);
    return ms + usualMs < 30_000 ? ms + usualMs : Math.max(ms, 65_000 + backlogMs) + usualMs;
  };

test.each([
  ["one client", (seed) => byClients(1, cached(0.2), seed)],
  ["ten clients", (seed) => byClients(10, cached(0.4), seed)],
  ["a low rate", (seed) => atRate(0.2, cached(0.15), seed)],
])("a slow tool with a cache has no outage, with %s", (_name, callsOf) => {
  const longest = range(8).map((seed) => longestOutageMs(snapshotOf(callsOf(seed), LOAD_MS)));
  expect(Math.max(...longest)).toBe(0);
});

test.each([
  ["a 4 s tool at a rate", () => atRate(10, frozen(4000))],
  ["a 4 s tool in a closed loop", () => byClients(10, frozen(4000))],
  ["a tool that is seldom called", () => atRate(0.2, frozen(5))],
  ["a server that is slow to catch up", () => atRate(10, frozen(5, 60_000))],
])("a freeze of %s is an outage", (_name, callsOf) => {
  expect(longestOutageMs(snapshotOf(callsOf(), LOAD_MS))).toBeGreaterThan(30_000);
});

function driftsOf(calls) {
  const [timeline, builder] = [newTimeline(), new SketchBuilder()];
  const seconds = [];
  for (const call of calls) {
    const second = Math.floor(call[1] / 1000);
    seconds[second] ??= [];
    seconds[second].push(call);
  }
  seconds.forEach((ended, second) => {
    for (const [fromMs, toMs] of ended) builder.record(toMs - fromMs);
    const failed = ended.filter(([, , kind]) => kind).length;
    const latency = builder.take();
    const window = { ok: ended.length - failed, failed, ownDelayMs: 0 };
    addWindow(timeline, 1000 * second, { ...window, latency, firstEvent: latency });
  });
  return [latencyDrift, errorDrift].map((judge) => judge(timeline, LOAD_MS).status);
}

test.each([
  ["half of the calls are slow", (ms, luck) => ms + (luck < 0.5 ? 5 : 500)],
  ["a twentieth are slow", (ms, luck) => ms + (luck < 0.95 ? 5 : 500)],
  ["slow calls outlast the load", (ms, luck) => ms + (luck < 0.7 ? 5 : 10_000)],
  ["a few calls time out", (ms, luck) => (luck < 0.008 ? [ms + 20_000, "timeout"] : ms + 5)],
])("there is no drift where, throughout, %s", (_name, endOf) => {
  const statuses = range(12).flatMap((seed) => driftsOf(atRate(50, endOf, seed)));
  expect(statuses.filter((status) => status !== "pass")).toEqual([]);
});

test.each([
  ["the slow calls get slower", (ms, luck) => ms + (luck < 0.5 ? 5 : 500 + ms / 40)],
  ["more of the calls are slow", (ms, luck) => ms + (luck < ms / LOAD_MS ? 500 : 5)],
])("it is drift where %s", (_name, endOf) => {
  expect(driftsOf(atRate(50, endOf))[0]).toBe("fail");
});
