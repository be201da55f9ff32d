import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { expect, test } from "vitest";
import { range } from "../../src/core/numbers.ts";
import { mergeSnapshots } from "../../src/metrics/merge.ts";
import { snapshotSchema } from "../../src/metrics/snapshot.ts";
import { findingOf } from "../support/context.js";
import { newRecorder, resultOf, snapshotOf } from "../support/results.js";

// Whole milliseconds, so that sums are exact in any order.
const call = fc
  .tuple(fc.nat(9999), fc.nat(3000), fc.constantFrom(undefined, undefined, "http", "timeout"))
  .map(([releasedMs, ms, kind]) => [releasedMs, releasedMs + ms, kind]);
const parts = fc.array(fc.array(call, { maxLength: 30 }), { minLength: 3, maxLength: 3 });

/** Without the examples, of which any three will do, the wall clock, and what each part estimates for itself. */
const figuresOf = ({ durationMs, steps, timeline }) =>
  JSON.parse(JSON.stringify({ durationMs, steps, timeline }), (key, value) =>
    key === "examples"
      ? value.length
      : key === "okOnTime"
        ? undefined
        : key === "slowest"
          ? value.map(({ latencyMs }) => latencyMs)
          : value,
  );
const eventsOf = ({ lockedOutMs, clients }) => ({ lockedOutMs, clients });

test("merging is associative and commutative, and gives what one recorder of all the calls has", () => {
  fc.assert(
    fc.property(parts, (calls) => {
      const [a, b, c] = calls.map((some) => snapshotOf(some));
      const merged = mergeSnapshots([a, b, c]);
      expect(figuresOf(merged)).toEqual(figuresOf(snapshotOf(calls.flat())));
      for (const other of [
        mergeSnapshots([c, a, b]),
        mergeSnapshots([a, mergeSnapshots([b, c])]),
      ]) {
        expect(figuresOf(other)).toEqual(figuresOf(merged));
        expect(eventsOf(other)).toEqual(eventsOf(merged));
      }
      expect(snapshotSchema.parse(JSON.parse(JSON.stringify(merged)))).toEqual(
        JSON.parse(JSON.stringify(merged)),
      );
    }),
    { seed: 5, numRuns: 15 },
  );
});

/** Ten calls a second for 100 s from `startS`, which fail from 50 s to 90 s by the common clock. */
function partFrom(startS) {
  const calls = range(1000).map((nth) => {
    const atS = startS + nth / 10;
    return [nth * 100, nth * 100 + 5, atS >= 50 && atS < 90 ? "http" : undefined];
  });
  return { ...snapshotOf(calls, 100_000), startedAt: new Date(startS * 1000).toISOString() };
}

test("parts that began apart, or had no call, do not hide an outage that all of them met", () => {
  const idle = { ...snapshotOf([], 100_000), startedAt: new Date(0).toISOString() };
  const result = resultOf(mergeSnapshots([partFrom(30), partFrom(0), idle]));
  expect(findingOf(result, "availability").evidence.longestOutageMs).toBe(39_905);
  expect(result.outages).toMatchObject([{ startMs: 50_000, callsLost: 800, isTotal: true }]);
  expect([20, 40, 60].map((second) => result.windows[second].ok)).toEqual([10, 20, 0]);
});

test("parts in turn add up in time and not in clients, and each keeps its own outages", () => {
  const later = { ...partFrom(0), startedAt: new Date(200_000).toISOString() };
  const merged = mergeSnapshots([partFrom(0), later], "in turn");
  expect(merged).toMatchObject({ durationMs: 200_000, clients: later.clients });
  expect(resultOf(merged).outages.map(({ at, callsLost }) => [at, callsLost])).toEqual([
    ["1970-01-01T00:00:50.000Z", 400],
    ["1970-01-01T00:04:10.000Z", 400],
  ]);
});

test.each([
  ["windows of no width", (timeline) => ({ ...timeline, widthMs: 0 })],
  [
    "a bucket past the last",
    (timeline) => JSON.parse(JSON.stringify(timeline).replace(/"first":\d+/, '"first":1e9')),
  ],
])("a saved snapshot that would never merge is refused: %s", (_name, damage) => {
  const snapshot = snapshotOf([[0, 5]]);
  expect(snapshotSchema.safeParse(snapshot).success).toBe(true);
  expect(
    snapshotSchema.safeParse({ ...snapshot, timeline: damage(snapshot.timeline) }).success,
  ).toBe(false);
});

test("a different error, notice and instance on every call keep memory and the snapshot bounded", () => {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  const { recorder, release } = newRecorder(Infinity, { byInstance: true });
  const heapAfter = (from, to) => {
    for (let nth = from; nth < to; nth++) {
      const text = Buffer.alloc(1000, `${nth} `).toString();
      const failure = nth % 9 ? { kind: "rpc-error", reason: "error", detail: text } : undefined;
      const releasedMs = nth * 500;
      recorder.record(release(releasedMs), {
        releasedMs,
        endMs: releasedMs + 5,
        instance: text,
        failure,
      });
      recorder.notify("stray-output", text);
    }
    collect();
    return process.memoryUsage().heapUsed;
  };
  const earlyBytes = heapAfter(0, 3000);
  // Keeping each text would take 10 MB.
  expect(heapAfter(3000, 13_500) - earlyBytes).toBeLessThan(2e6);
  const snapshot = recorder.snapshot(13_500 * 500);
  expect(snapshot.steps[0].failures["rpc-error"].count).toBe(12_000);
  expect(JSON.stringify(snapshot).length).toBeLessThan(300_000);
});
