import { expect, test, vi } from "vitest";
import { range } from "../../src/core/numbers.ts";
import { Incidents } from "../../src/metrics/incidents.ts";
import { Outages } from "../../src/metrics/outages.ts";
import { Suspensions } from "../../src/metrics/suspensions.ts";
import { findingOf, onTestFinished } from "../support/context.js";
import { resultOf, snapshotOf } from "../support/results.js";

// biome-ignore format: a table
test.each([
  ["quick failures, from the first to the last", [[1000], [2000, 2001], [8000, 8001], [20_000]], [[2000, 8001]]],
  ["a black hole whose timeouts come after the recovery", [[1000], [4000], [4100], [1050, 5050]], [[1050, 4000]]],
  ["one lost reply among successes", [[1000], [1050], [9990], [1010, 61_010]], []],
  ["lost replies that time out after the last success", [[1000], [1050], [1100], [1010, 3000], [1060, 8000]], []],
  ["the very last call lost", [[9980], [9990, 69_990]], [[9990, 10_000]]],
  ["a server that hangs and never returns", [[2000], [2001, 62_001]], [[2001, 62_001]]],
])("outages: %s", (_name, events, expected) => {
  const outages = new Outages();
  for (const [first, second] of events) second ? outages.failed(first, second) : outages.succeeded(first);
  expect(outages.list(10_000).map(({ startMs, endMs }) => [startMs, endMs])).toEqual(expected);
});

/** A minute of calls, `apartMs` apart. `fateOf` gives when each ends, and its failure if any. */
const minuteOf = (fateOf, apartMs = 100) =>
  resultOf(
    snapshotOf(
      range(60_000 / apartMs).map((nth) => [nth * apartMs, ...[fateOf(nth * apartMs)].flat()]),
      60_000,
    ),
  );
const frozen = (fromMs, toMs) => (ms) => (ms >= fromMs && ms < toMs ? toMs : ms) + 5;

// biome-ignore format: a table
test.each([
  ["a freeze in which no call fails", frozen(10_000, 55_000), 100, 45_005, "fail"],
  ["a freeze from the start", frozen(0, 40_000), 100, 40_005, "fail"],
  ["a freeze that outlasts the load", frozen(50_000, 90_000), 100, 40_005, "fail"],
  ["a short freeze", frozen(10_000, 12_000), 100, 2005, "pass"],
  ["a tool that always takes 40 s", (ms) => ms + 40_000, 100, 0, "pass"],
  ["one slow call among quick ones", (ms) => ms + (ms === 40_000 ? 55_000 : 5), 100, 0, "pass"],
  ["a slow last call", (ms) => ms + (ms === 59_900 ? 55_000 : 5), 100, 0, "pass"],
  ["a long pause between calls", (ms) => ms + 5, 30_000, 0, "pass"],
])("stalls: %s", (_name, fateOf, apartMs, longestOutageMs, status) => {
  const result = minuteOf(fateOf, apartMs);
  expect(findingOf(result, "availability")).toMatchObject({ status, evidence: { longestOutageMs } });
  const listed = { isTotal: true, durationMs: longestOutageMs, callsLost: 0 };
  expect(result.outages).toMatchObject(longestOutageMs > 0 ? [listed] : []);
});

// biome-ignore format: a table
test.each([
  ["calls that time out at once while the rest succeed", (ms) => (ms % 200 === 0 && ms < 2000 ? [30_050, "timeout"] : ms + 5), false],
  ["a restart, with lost sessions after it", (ms) => (ms >= 5000 && ms < 9000 + (ms % 200) * 9 ? [ms + 5, "connect"] : ms + 5), true],
])("an outage is total only if nothing succeeded for most of it: %s", (_name, fateOf, isTotal) => {
  expect(minuteOf(fateOf).outages).toMatchObject([{ isTotal }]);
});

test("a trickle of errors is no outage, and does not hide one", () => {
  const incidents = new Incidents();
  for (let ms = 0; ms < 60_000; ms += 10) {
    const isDown = ms >= 30_500 && ms < 32_500 && ms % 20 === 0;
    if (isDown || ms % 1000 === 0) incidents.lost("callsLost", ms, ms);
    else incidents.succeeded(ms);
  }
  expect(incidents.list()).toMatchObject([
    { startMs: 30_500, lastFailureMs: 32_480, recoveredMs: 32_490, callsLost: 100 },
  ]);
});

test.each([
  ["asleep", 10, true],
  ["at work", 2900, false],
])("three seconds without a heartbeat, spent %s", (_name, cpuMs, isSuspension) => {
  const usage = vi.spyOn(process, "cpuUsage").mockReturnValue({ user: 0, system: 0 });
  onTestFinished(() => usage.mockRestore());
  const suspensions = new Suspensions(() => {});
  suspensions.heartbeat(0);
  usage.mockReturnValue({ user: cpuMs * 1000, system: 0 });
  expect(suspensions.between(0, 3000)).toBe(isSuspension);
});
