import { expect, test } from "vitest";
import { randomAt } from "../../src/core/random.ts";
import { Series } from "../../src/metrics/series.ts";
import { addSample, newSketch } from "../../src/metrics/sketch.ts";
import { WINDOWS } from "../../src/metrics/timeline.ts";
import { driftFinding } from "../../src/soak/judges/drift.ts";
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
  const first = Math.floor(16 * Math.log2(1000 * ms));
  const latency = { first, counts: [100], maxMs: ms, sumMs: 100 * ms };
  return { ok: 100 - failed, failed, excused: 0, delayed: 0, latency };
}
const [latencyDrift, errorDrift] = ["latency-drift", "error-drift"].map(
  (id) =>
    (windows, widthMs = 1000) =>
      driftFinding(id, [{ name: "work", cohorts: { widthMs, windows } }], windows.length * widthMs),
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
  [120, 0.9],
  [120, 0.97],
])(
  "%i points of noise with autocorrelation %d raise at most 1 false alarm in 100",
  (length, memory) => {
    const trials = indexes(400).map((seed) => noise(seed, length, memory));
    const shareOf = (judge, outcome, among = trials) =>
      among.filter((one) => judge(one) === outcome).length / among.length;
    // Short and slow noise comes close to the limit, and 400 trials cannot tell 0.7% from 1%.
    const isClose = length === 40 && memory === 0.9;
    const many = isClose ? indexes(4000).map((seed) => noise(seed, length, memory)) : trials;
    const latency = (spread) => (values) =>
      latencyDrift(values.map((one) => windowOf(100 * Math.exp(spread * one)))).status;
    const errors = (values) =>
      errorDrift(values.map((one) => windowOf(1, Math.round(5 * Math.exp(0.5 * one))))).status;
    const heap = (spread) => (values) => memoryOf(values.map((one) => 500 + spread * one)).kind;
    // Noise as large as the limit may leave the verdict open, but must not fail it.
    expect(shareOf(latency(0.25), "fail", many)).toBeLessThanOrEqual(0.01);
    expect(shareOf(errors, "fail")).toBeLessThanOrEqual(0.01);
    expect(shareOf(heap(50), "growing")).toBeLessThanOrEqual(0.01);
    expect(shareOf(latency(0.05), "pass")).toBeGreaterThanOrEqual(0.95);
    expect(shareOf(heap(10), "flat")).toBeGreaterThanOrEqual(0.95);
  },
);

test("no noise makes a pass of memory that rose by twice the limit", () => {
  const kinds = indexes(300).map((seed) => {
    const values = noise(seed, 240, 0.3).map(
      (one, at) => 300 + (seed % 100) * one + Math.max(0, at - 48) * (80 / 192),
    );
    return memoryOf(values).kind;
  });
  expect(kinds).not.toContain("flat");
});

// biome-ignore format: a table
test.each([
  ["a steady climb", (at) => 20 + at, "fail"],
  ["a step that stays", (at) => (at < 25 ? 20 : 60), "fail"],
  ["a climb with a spike in it", (at) => (at === 20 ? 5000 : 20 + at), "fail"],
  ["a spike that comes down", (at) => (at > 26 && at < 29 ? 5000 : 20), "pass"],
  ["one that fills the tail of the last quarter", (at) => (at > 36 && at < 39 ? 5000 : 20), "not-tested"],
  ["a jump over the last 7%", (at) => (at > 36 ? 32 : 20), "not-tested"],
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
  ["two of the last calls fail", (at) => [3, at < 448 ? 0 : 2], "pass", "pass"],
])("in eight hours, %s", (_name, fateAt, latency, errors) => {
  const many = (window) => ({ ...window, ok: 3 * window.ok, failed: window.failed > 2 ? 3 * window.failed : window.failed });
  const windows = indexes(113).map((at) => many(windowOf(...fateAt(4 * at))));
  expect([latencyDrift, errorDrift].map((judge) => judge(windows, 256_000).status)).toEqual([latency, errors]);
});

test("a last moment that our own stall made slow is no rise", () => {
  const quick = indexes(39).map(() => windowOf(3));
  expect(latencyDrift([...quick, windowOf(400)]).status).toBe("not-tested");
  expect(latencyDrift([...quick, { ...windowOf(400), delayed: 100 }]).status).not.toBe("fail");
});

test("the rise of a rare step is not quoted from its last few calls", () => {
  const rare = (ms) => {
    const { latency, ...window } = windowOf(ms);
    return { ...window, ok: 2, latency: { ...latency, counts: [2], sumMs: 2 * ms } };
  };
  const windows = indexes(120).map((at) => rare(at < 60 ? 10 : at < 115 ? 100 : 130));
  expect(latencyDrift(windows).evidence.toMs).toBeCloseTo(100, -1);
});

test("each step is judged by itself", () => {
  const step = (name, msAt) => ({
    name,
    cohorts: { widthMs: 1000, windows: indexes(40).map((at) => windowOf(msAt(at))) },
  });
  const steps = [step("slow", () => 800), step("quick", (at) => 10 + 10 * at)];
  expect(driftFinding("latency-drift", steps, 40_000)).toMatchObject({
    status: "fail",
    summary: expect.stringMatching(/^p50 of quick went from 9\d.* ms to 3[89]\d ms/),
  });
});

test("in doubt, a step that rose is named before one that is only noisy", () => {
  const step = (name, msAt) => ({
    name,
    cohorts: { widthMs: 1000, windows: indexes(60).map((at) => windowOf(msAt(at))) },
  });
  const swing = (at) => Math.floor(at / 4) % 2;
  const steps = [
    step("noisy", (at) => 10 + 40 * swing(at)),
    step("rising", (at) => 100 + 2 * at + 30 * swing(at)),
  ];
  const { status, evidence } = driftFinding("latency-drift", steps, 60_000);
  expect([status, evidence.step]).toEqual(["not-tested", "rising"]);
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
  ["saw teeth longer than a quarter of the run", (at) => 100 + (at % 81) * 5, "late"],
  ["a cache that fills", (at) => 100 + Math.min(at, 140) * 3, "levelled"],
  ["a leak from 60% on", (at) => 100 + Math.max(0, at - 144) * 40, "growing"],
  ["a leak from 80% on", (at) => 100 + Math.max(0, at - 192) * 40, "late"],
  ["a leak from 92% on", (at) => 100 + Math.max(0, at - 220) * 40, "late"],
  ["a staircase", (at) => 100 + 200 * Math.floor(at / 36), "growing"],
  ["a buffer that doubles", (at) => 2 ** Math.floor(Math.log2(100 + at * 8.4)), "levelled"],
  ["a jump in the warm-up that stays", (at) => (at < 20 ? 100 : 600), "levelled"],
  ["a jump just after it", (at) => (at < 54 ? 100 : 200), "levelled"],
  ["a heap that finds its size in the warm-up", (at) => 60 + Math.min(at, 40) * 2, "flat"],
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
  const [timeline, series, wide] = [WINDOWS.create(), new Series(), newSketch()];
  for (const ms of indexes(400)) addSample(wide, 0.05 * 1.035 ** ms);
  for (let second = 0; second < 7 * 86_400; second += 200) {
    WINDOWS.add(timeline, second * 1000, {
      ok: 1,
      failed: 0,
      excused: 0,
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
