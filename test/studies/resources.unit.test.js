import { expect, test } from "vitest";
import { range } from "../../src/core/numbers.ts";
import { mergeSnapshots } from "../../src/metrics/merge.ts";
import { withSoakFindings } from "../../src/soak/findings.ts";
import { growthFinding } from "../../src/soak/judges/growth-finding.ts";
import { restartsFinding } from "../../src/soak/judges/restarts.ts";
import { wasAskedFor } from "../../src/soak/judges/untested.ts";
import { PROCESS_COUNT, STDIO_SERVERS } from "../../src/soak/sources/readings.ts";
import { resultOf, snapshotOf } from "../support/results.js";

const MB = 2 ** 20;
const END_MS = 240_000;
const seconds = Array.from({ length: 240 }, (_, at) => at);

function resource(megabytesAt, { source = "process 7", count = 1, isRead = () => true } = {}) {
  const gauge = (name, unit, valueAt) => ({
    name,
    unit,
    processes: [seconds.filter(isRead).map((at) => [at * 1000, valueAt(at)])],
  });
  const gauges = [
    gauge("memory", "bytes", (at) => megabytesAt(at) * MB),
    gauge(PROCESS_COUNT, "count", () => count),
  ];
  return { source, restartsMs: [], gauges };
}
const memory = (...resources) =>
  growthFinding("bytes", resources, { loadEndMs: END_MS, callsPerHour: 1000 });

test.each([
  ["stop early", (at) => at < 100, "not-tested", "not-tested"],
  ["have a long gap", (at) => at < 100 || at > 150, "not-tested", "not-tested"],
  ["miss a few", (at) => at % 20 > 3, "warn", "pass"],
])("readings that %s", (_name, isRead, ofMemory, status) => {
  const flat = resource(() => 100, { isRead });
  expect(memory(flat).status).toBe(ofMemory);
  expect(restartsFinding([flat], END_MS).status).toBe(status);
  expect(memory(resource((at) => 100 + 5 * at, { isRead })).status).toBe("fail");
});

test("each process may settle, and stdio gets advice of its own", () => {
  const stdio = (perSecond, count) =>
    memory(resource((at) => 390 + perSecond * at, { source: STDIO_SERVERS, count }));
  expect([stdio(0.4, 1).status, stdio(0.4, 5).status]).toEqual(["fail", "warn"]);
  expect(stdio(3, 5).status).toBe("fail");
  expect(stdio(3, 5).fix).not.toMatch(/DELETE|abandon/);
});

test("a leak in any shard is judged, and a restart that all saw counts once", () => {
  const snapshot = snapshotOf([]);
  const shared = { ...resource(() => 100, { source: "http://server/metrics" }), restartsMs: [5] };
  const { resources } = mergeSnapshots(
    [0, 5].map((slope) => ({
      ...snapshot,
      resources: [shared, resource((at) => 100 + slope * at)],
    })),
  );
  expect(memory(...resources).status).toBe("fail");
  expect(restartsFinding(resources, END_MS).evidence.restartsMs).toEqual([5]);
});

test.each([
  [3, "pass"],
  [140, "inconclusive"],
])("latency that goes from 3 ms to %i ms near the end gives the verdict %s", (lateMs, verdict) => {
  const calls = range(4800).map((nth) => [50 * nth, 50 * nth + (nth < 4700 ? 3 : lateMs)]);
  const run = resultOf(snapshotOf(calls, END_MS));
  expect(withSoakFindings({ ...run, plan: { ...run.plan, isSoak: true } }).verdict).toBe(verdict);
});

test("a source that is gone at the end leaves the verdict open, though it has no start time", () => {
  const gone = { ...resource(() => 100), restartsMs: undefined, problem: "refused", isGone: true };
  const finding = restartsFinding([gone], END_MS);
  expect([finding.status, wasAskedFor(finding)]).toEqual(["not-tested", true]);
});

test.each([
  [undefined, /No session came or went/],
  [200, /per 1,000 calls or .* per 1,000 sessions.*another --session-flows/],
])(
  "growth with %s sessions an hour is put down only to what the run can tell",
  (sessionsPerHour, words) => {
    const pace = { loadEndMs: END_MS, callsPerHour: 1000, sessionsPerHour };
    const { summary } = growthFinding("bytes", [resource((at) => 100 + at)], pace);
    expect(summary).toMatch(/from 148 MB at 48 s to 337 MB at 237 s/);
    expect(summary).toMatch(words);
  },
);

test("a call's cost is what all replicas gained, however many shards read them", () => {
  const replica = (name, perSecond) =>
    resource((at) => 100 + perSecond * at, { source: `http://${name}/metrics` });
  const perCall = (...resources) => memory(...resources).evidence.perThousandCalls / MB / 3600;
  expect(perCall(replica("a", 2), replica("b", 1), replica("database", 0.01))).toBeCloseTo(3);
  expect(perCall(...["a", "b", "a", "b"].map((name) => replica(name, 2)))).toBeCloseTo(4);
  expect(memory(replica("a", 2), replica("b", 1)).summary).toMatch(
    /growing by 7.03 GB an hour. 2 processes grew, by 10.5 GB an hour in all/,
  );
});

test("a process and its successor are not added up", () => {
  const restarted = resource((at) => 100 + 2 * (at % 120));
  const [points] = restarted.gauges[0].processes;
  restarted.gauges[0].processes = [points.slice(0, 120), points.slice(120)];
  expect(memory(restarted).evidence.perThousandCalls / MB / 3600).toBeCloseTo(2);
});

test("a server that keeps no sessions is not told to end them", () => {
  const pace = { loadEndMs: END_MS, callsPerHour: 1000, sessionsPerHour: 100 };
  const [stateless, other] = [true, false].map((isStateless) =>
    growthFinding("bytes", [resource((at) => 100 + at)], { ...pace, isStateless }),
  );
  expect(stateless.summary + stateless.fix).not.toMatch(/sessions/);
  expect(other.fix).toMatch(/^End sessions/);
});
