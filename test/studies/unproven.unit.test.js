// Findings that must claim no more than the run showed.
import { expect, test } from "vitest";
import { range } from "../../src/core/numbers.ts";
import { droppedStreams } from "../../src/soak/judges/drops.ts";
import { growthFinding } from "../../src/soak/judges/growth-finding.ts";

test.each([
  [20, "warn"],
  [3600, "pass"],
])("flat memory over %i s gives %s", (seconds, status) => {
  const points = range(seconds).map((at) => [at * 1000, 1e8]);
  const gauges = [{ name: "memory", unit: "bytes", processes: [points] }];
  const pace = { loadEndMs: seconds * 1000, callsPerHour: 1000 };
  expect(growthFinding("bytes", [{ source: "process 7", gauges }], pace).status).toBe(status);
});

test.each([
  ["together", 3, /age of 60 s, a timeout or else a restart/],
  ["in turn", 100, /as in a restart\.$/],
])("one late wave of drops, of streams that opened %s", (_name, apartMs, words) => {
  const drops = range(10).map((nth) => {
    const ageMs = 60_000 - nth * apartMs;
    return { atMs: 60_000, ageMs, silenceMs: ageMs };
  });
  const streams = { wanted: 10, peakOpen: 10, dropped: 10, drops, open: [] };
  expect(droppedStreams(streams, 70_000).summary).toMatch(words);
});
