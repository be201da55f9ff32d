import { expect, test } from "vitest";
import { randomAt } from "../../src/core/random.ts";
import { Series } from "../../src/metrics/series.ts";
import { SketchBuilder } from "../../src/metrics/sketch.ts";
import { addWindow, newTimeline } from "../../src/metrics/timeline.ts";
import * as drift from "../../src/soak/judges/drift.ts";
import { clustersOf, droppedStreams } from "../../src/soak/judges/drops.ts";
import { growthOf } from "../../src/soak/judges/growth.ts";

const MB = 2 ** 20;
const indexes = (length) => Array.from({ length }, (_, index) => index);

/** Gaussian noise of unit variance, in which each value keeps `memory` of the one before. */
function noise(seed, length, memory) {
  const gaussian = (at) =>
    Math.sqrt(-2 * Math.log(1 - randomAt(seed, at, 0))) *
    Math.cos(2 * Math.PI * randomAt(seed, at, 1));
  let value = gaussian(-1);
  return indexes(length).map((at) => {
    value = memory * value + Math.sqrt(1 - memory ** 2) * gaussian(at);
    return value;
  });
}

function windowOf(ms, failed = 0) {
  const latency = {
    first: Math.floor(16 * Math.log2(1000 * ms)),
    counts: [1],
    maxMs: ms,
    sumMs: ms,
  };
  return { ok: 100 - failed, failed, ownDelayMs: 0, latency, firstEvent: latency };
}
const [latencyDrift, errorDrift] = [drift.latencyDrift, drift.errorDrift].map(
  (judge) =>
    (windows, widthMs = 1000, loadEndMs = windows.length * widthMs) =>
      judge({ widthMs, windows }, loadEndMs),
);
const memoryOf = (megabytes, loadEndMs = Infinity) =>
  growthOf(
    megabytes.map((value, at) => [at * 1000, value * MB]),
    loadEndMs,
    "bytes",
  );

test.each([
  [40, 0],
  [40, 0.5],
  [40, 0.9],
  [300, 0.9],
  [300, 0.97],
])(
  "%i points of noise with autocorrelation %d raise at most 1 false alarm in 100",
  (length, memory) => {
    const trials = indexes(length > 100 ? 300 : 1000).map((seed) => noise(seed, length, memory));
    // The noise is large on purpose, so that the least effect that counts does not do all the work.
    const sharesOf = (judge, ...outcomes) => {
      const all = trials.map(judge);
      return outcomes.map((outcome) => all.filter((one) => one === outcome).length / all.length);
    };
    const latency = (values) =>
      latencyDrift(values.map((one) => windowOf(100 * Math.exp(0.25 * one)))).status;
    const errors = (values) =>
      errorDrift(values.map((one) => windowOf(1, Math.round(5 * Math.exp(0.5 * one))))).status;
    const heap = (values) => memoryOf(values.map((one) => 500 + 50 * one)).kind;
    for (const [alarms, doubts] of [
      sharesOf(latency, "fail", "not-tested"),
      sharesOf(errors, "fail", "not-tested"),
      sharesOf(heap, "growing", "late"),
    ]) {
      expect(alarms).toBeLessThanOrEqual(0.01);
      expect(doubts).toBeLessThanOrEqual(0.03);
    }
  },
);

// biome-ignore format: a table
test.each([
  ["a steady climb", (at) => 20 + at, "fail"],
  ["a step that stays", (at) => (at < 25 ? 20 : 60), "fail"],
  ["a climb with a spike in it", (at) => (at === 20 ? 5000 : 20 + at), "fail"],
  ["a late spike that comes down", (at) => (at > 36 && at < 39 ? 5000 : 20), "pass"],
  ["a jump over the last 7%", (at) => (at > 36 ? 30 : 20), "not-tested"],
  ["a great jump in the last moment", (at) => (at > 38 ? 5000 : 20), "not-tested"],
  ["a jump over the last sixth", (at) => (at < 35 ? 2.6 : 140), "not-tested"],
  ["a staircase", (at) => 20 + 50 * Math.floor(at / 6), "fail"],
  ["a slow warm-up", (at) => 20 + 500 * Math.exp(-at / 2), "pass"],
  ["a quick start", (at) => (at < 6 ? 2 : 20), "pass"],
])("latency with %s", (_name, msAt, status) => {
  const jitter = noise(1, 40, 0.3);
  expect(latencyDrift(indexes(40).map((at) => windowOf(msAt(at) + jitter[at] / 2))).status).toBe(status);
});

// biome-ignore format: a table
test.each([
  ["nothing changes", () => [3, 0], "pass", "pass"],
  ["the first minute is quicker", (at) => [at === 0 ? 3 : 300, 0], "pass", "pass"],
  ["all is worse after the first hour", (at) => (at < 56 ? [3, 0] : [300, 5]), "fail", "fail"],
  ["all is worse in the last two minutes", (at) => (at < 448 ? [3, 0] : [300, 20]), "not-tested", "not-tested"],
  ["two of the last calls fail", (at) => [3, at < 449 ? 0 : 2], "pass", "pass"],
])("in eight hours, %s", (_name, fateAt, latency, errors) => {
  const many = (window) => ({ ...window, ok: 3 * window.ok, failed: window.failed > 2 ? 3 * window.failed : window.failed });
  const windows = indexes(450).map((at) => many(windowOf(...fateAt(at))));
  expect([latencyDrift, errorDrift].map((judge) => judge(windows, 64_000).status)).toEqual([latency, errors]);
});

test("calls that stall until after the load count, and our own last delay does not", () => {
  const quick = indexes(39).map(() => windowOf(3));
  expect(latencyDrift([...quick, windowOf(3), windowOf(9000)], 1000, 40_000).status).toBe(
    "not-tested",
  );
  expect(latencyDrift([...quick, { ...windowOf(400), ownDelayMs: 400 }]).status).toBe("pass");
});

test("errors that begin late are drift, and too short a run is not tested", () => {
  expect(errorDrift(indexes(40).map((at) => windowOf(1, Math.max(0, at - 20)))).status).toBe(
    "fail",
  );
  expect(errorDrift(indexes(10).map(() => windowOf(1))).status).toBe("not-tested");
});

// biome-ignore format: a table
test.each([
  ["a leak", (at) => 100 + at, "growing"],
  ["a leak under saw teeth", (at) => 100 + at + (at % 7) * 30, "growing"],
  ["short saw teeth", (at) => 100 + (at % 7) * 30, "flat"],
  ["long saw teeth", (at) => 100 + (at % 81) * 5, "flat"],
  ["a cache that fills", (at) => 100 + Math.min(at, 140) * 3, "levelled"],
  ["a leak from 60% on", (at) => 100 + Math.max(0, at - 144) * 40, "growing"],
  ["a leak from 80% on", (at) => 100 + Math.max(0, at - 192) * 40, "late"],
  ["a leak from 92% on", (at) => 100 + Math.max(0, at - 220) * 40, "late"],
  ["a staircase", (at) => 100 + 200 * Math.floor(at / 36), "growing"],
  ["a buffer that doubles", (at) => 2 ** Math.floor(Math.log2(100 + at * 8.4)), "late"],
  ["a heap that settles", (at) => 100 + at / 8, "flat"],
])("memory with %s", (_name, megabytesAt, kind) => {
  expect(memoryOf(indexes(240).map(megabytesAt)).kind).toBe(kind);
});

test("growth has its rate, and is told apart when the cool-down gives it back", () => {
  const leak = indexes(240).map((at) => 100 + at);
  expect(memoryOf(leak).perHour / (3600 * MB)).toBeCloseTo(1, 1);
  expect(memoryOf([...leak, 340, 120], 239_000).kind).toBe("released");
  expect(memoryOf([...leak, 340, 339], 239_000).kind).toBe("growing");
});

// biome-ignore format: a table
test.each([
  ["a limit on age", (openedMs) => ({ atMs: openedMs + 60_000, silenceMs: openedMs % 900 }), "ageMs", 60_000],
  ["an idle limit after traffic", (openedMs) => ({ atMs: 20 * openedMs + 90_000, silenceMs: 30_000 }), "silenceMs", 30_000],
  ["a restart", (openedMs) => ({ atMs: 500_000, silenceMs: 500_000 - openedMs }), "atMs", 500_000],
])("drops from %s", (_name, dropOf, by, valueMs) => {
  const drops = indexes(50).map((nth) => ({ ...dropOf(nth * 40), ageMs: dropOf(nth * 40).atMs - nth * 40 }));
  const [first] = clustersOf(drops.map((drop) => (by === "ageMs" ? { ...drop, silenceMs: 7 * drop.silenceMs } : drop)), 5, 0);
  expect(first).toEqual({ by, valueMs, count: 50 });
});

test("streams that opened together and were dropped once met a restart, if a timeout had time to return", () => {
  const drops = indexes(10).map((nth) => ({
    atMs: 60_000 + nth,
    ageMs: 60_000,
    silenceMs: 60_000,
  }));
  expect([70_000, 600_000].map((endMs) => clustersOf(drops, 5, endMs)[0].by)).toEqual([
    "ageMs",
    "atMs",
  ]);
});

test.each([
  ["stay open", () => 10, "pass"],
  ["are closed in good order and opened again", (second) => (second % 5 ? 10 : 0), "pass"],
  ["are closed in good order for good", (second) => (second < 2 ? 10 : 0), "not-tested"],
])("quiet streams that %s", (_name, openAt, status) => {
  const open = indexes(60).map((second) => [second * 1000, openAt(second)]);
  const streams = { wanted: 10, peakOpen: 10, dropped: 0, drops: [], open };
  expect(droppedStreams(streams, 60_000).status).toBe(status);
});

test("a week of windows and readings stays small", () => {
  const [timeline, series] = [newTimeline(), new Series()];
  const builder = new SketchBuilder();
  for (const ms of indexes(400)) builder.record(0.05 * 1.035 ** ms);
  const wide = builder.take();
  for (let second = 0; second < 7 * 86_400; second += 200) {
    addWindow(timeline, second * 1000, {
      ok: 1,
      failed: 0,
      ownDelayMs: 0,
      latency: wide,
      firstEvent: wide,
    });
    series.add(second * 1000, second);
  }
  expect(timeline.windows.reduce((total, { ok }) => total + ok, 0)).toBe(7 * 432);
  expect(series.points.length).toBeGreaterThan(250);
  expect(JSON.stringify([timeline, series]).length).toBeLessThan(1.5 * MB);
});
