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
