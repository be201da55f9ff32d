import fc from "fast-check";
import { expect, test } from "vitest";
import { Histogram } from "../../src/metrics/histogram.ts";
import { Recorder } from "../../src/metrics/recorder.ts";
import { parseThreshold, withDefaults } from "../../src/metrics/threshold.ts";
import { runResult } from "../../src/result/run-result.ts";
import { Secrets } from "../../src/secrets/secrets.ts";
import { findingOf } from "../support/context.js";

test.each([
  ["p99<500ms", "p99 < 500ms", 500],
  ["p(99)<500", "p99 < 500ms", 500],
  ["p(99.9) <= 1.5 s", "p99.9 <= 1.5s", 1500],
  ["p999 < 1s", "p99.9 < 1s", 1000],
  ["avg<20", "mean < 20ms", 20],
  ["latencyMs.max < 2m", "max < 2m", 120_000],
  ["firstEvent.p95 < 200ms", "firstEvent.p95 < 200ms", 200],
  ["errors < 0.1 %", "errors < 0.1%", 0.001],
  ["errors.session-lost<1", "errors.session-lost < 1", 1],
  ["throughput > 300/s", "throughput > 300", 300],
  ["outage < 10s", "outage < 10s", 10_000],
  ["p99{ step: search } < 1s", "p99{step:search} < 1s", 1000],
])("%s is spelt %s", (text, id, value) => {
  expect(parseThreshold(text)).toMatchObject({ id, value });
  expect(parseThreshold(id)).toEqual(parseThreshold(text));
});

test.each([
  ["p99 < 500", /needs a unit/],
  ["errors < 0.01", /share such as/],
  ["errors.timeot < 1", /Did you mean "timeout"/],
  ["thruput > 1", /Did you mean "throughput"/],
  ["p101 < 1s", /no metric/],
  ["p99 < 1 5s", /needs a unit/],
  ["errors < 1 0%", /share such as/],
  ["p99 = 1s", /write a metric/],
  ["outage{step:a} < 1s", /whole run/],
])("%s is refused", (text, message) => {
  expect(parseThreshold(text)).toMatch(message);
});

test("any text is refused in words, or has a normal spelling that reads back the same", () => {
  const word = (...some) =>
    fc.oneof({ arbitrary: fc.constantFrom(...some), weight: 12 }, fc.string());
  const digits = fc.stringMatching(/^[019]{1,9}(\.[019]{1,9})?$/);
  const texts = fc.tuple(
    fc.oneof(
      word("errors", "errors.http", "throughput", "outage", "avg", "p(99)", "firstEvent.max"),
      digits.map((percent) => `p${percent}`),
    ),
    word("", "", "{step: a }", "{flow:b}", "{window:10s}"),
    word("<", " <= ", ">", ">="),
    digits,
    word("", "%", " ms", "s", "/s"),
  );
  let accepted = 0;
  fc.assert(
    fc.property(texts, (parts) => {
      const read = parseThreshold(parts.join(""));
      if (typeof read === "string") return;
      accepted++;
      expect(parseThreshold(read.id)).toEqual(read);
      expect(read.value).toBeLessThan(Infinity);
    }),
    { seed: 7, numRuns: 2000 },
  );
  expect(accepted).toBeGreaterThan(100);
});

test("the default threshold of a step survives whatever the step is called", () => {
  const names = fc
    .string({ unit: fc.constantFrom(..."a{}<>=: \n%1") })
    .map((name) => `a${name}`.trim());
  fc.assert(
    fc.property(names, (name) => {
      const defaults = withDefaults([], [name, "other"]);
      expect(defaults.map(({ id }) => parseThreshold(id))).toEqual(defaults);
    }),
    { seed: 8 },
  );
});

test("a default is replaced only by a threshold of the same scope", () => {
  const ids = (...given) =>
    withDefaults(given.map(parseThreshold), ["a", "b"])
      .slice(given.length)
      .map(({ id }) => id);
  expect(ids("errors.timeout < 1")).toEqual([
    "errors < 1%",
    "errors{step:a} < 1%",
    "errors{step:b} < 1%",
  ]);
  expect(ids("errors < 5%", "errors{step:b} < 9")).toEqual(["errors{step:a} < 1%"]);
});

/** Judges a run of `[how many, latency, failure kind]` groups. `loop` lists our own delays likewise. */
function judged(
  threshold,
  groups,
  { loop = [[1000, 0.5]], busyShare = 0.1, timeoutMs = 60_000, ...more } = {},
) {
  const recorder = new Recorder(new Secrets());
  Object.assign(recorder, { startMs: 0, endMs: 100_000 });
  for (const [count, ms, kind] of groups) {
    const call = {
      releasedMs: 0,
      endMs: ms,
      lastEventMs: 0,
      firstEventMs: kind ? undefined : ms,
      failure: kind && { kind, reason: "" },
    };
    recorder.onHandshake(0, ms, call.failure);
    for (let n = 0; n < count; n++) recorder.record(recorder.step("a"), call, 0);
  }
  const loopDelay = new Histogram();
  for (const [count, ms] of loop) loopDelay.record(ms, count);
  const generator = { lag: null, loopDelay: loopDelay.encode(), busyShare };
  const snapshot = {
    startedAt: "2030-01-01T00:00:00Z",
    ...recorder.snapshot(100_000),
    complete: true,
    clients: 10,
    generator,
    ...more,
  };
  const result = runResult(snapshot, { load: { timeoutMs }, thresholds: [threshold] }, {});
  return findingOf(result, threshold).status;
}

// biome-ignore format: a table
test.each([
  ["1% may be slow", "p99 < 100ms", [[99, 5], [1, 900]], {}, "pass"],
  ["2% may not", "p99 < 100ms", [[98, 5], [2, 900]], {}, "fail"],
  ["quick failures do not dilute", "p50 < 100ms", [[10, 900], [90, 1, "http"]], {}, "fail"],
  ["slow failures count", "p99 < 100ms", [[95, 5], [5, 900, "http"]], {}, "fail"],
  ["timeouts count", "p99 < 100ms", [[95, 5], [5, 60_000, "timeout"]], {}, "fail"],
  ["silent timeouts count as a late first event", "firstEvent.p99 < 100ms", [[95, 5], [5, 60_000, "timeout"]], {}, "fail"],
  ["timeouts shorter than the limit prove nothing", "p99 < 1s", [[95, 5], [5, 100, "timeout"]], { timeoutMs: 100 }, "not-tested"],
  ["unsent calls might have been slow", "p99 < 1s", [[95, 5], [5, 0, "not-sent"]], {}, "not-tested"],
  ["no success is no sample", "p99 < 1s", [[5, 1, "http"]], {}, "not-tested"],
  ["our stall explains a slow tail", "p99 < 100ms", [[98, 5], [2, 400]], { loop: [[950, 0.5], [50, 400]] }, "not-tested"],
  ["but not a slow server", "p99 < 100ms", [[100, 200]], { loop: [[950, 0.5], [50, 400]] }, "fail"],
  ["timer slack explains nothing", "p99 < 0.1ms", [[100, 0.4]], { loop: [[1000, 1.1]] }, "fail"],
  ["a busy loop explains a small miss", "p99 < 10ms", [[100, 15]], { loop: [[1000, 8]], busyShare: 1 }, "not-tested"],
  ["but not a large one", "p99 < 10ms", [[100, 500]], { loop: [[1000, 8]], busyShare: 1 }, "fail"],
  ["silence after progress is a gap", "eventGap.max < 1s", [[1, 5000, "timeout"]], {}, "fail"],
  ["a slow failed handshake counts", "handshake.max < 1s", [[1, 5], [1, 5000, "timeout"]], {}, "fail"],
  ["the mean", "mean < 10ms", [[1, 5], [1, 25]], {}, "fail"],
  ["the least", "min < 4ms", [[1, 5], [1, 25]], {}, "fail"],
  ["exactly 1% is not under 1%", "errors < 1%", [[99, 5], [1, 5, "http"]], {}, "fail"],
  ["nor is 1.1% under 1.1%", "errors < 1.1%", [[989, 5], [11, 5, "http"]], {}, "fail"],
  ["one kind", "errors.auth < 1", [[99, 5], [1, 5, "http"]], {}, "pass"],
  ["throughput", "throughput > 2", [[100, 5]], {}, "fail"],
  ["throughput that we limited", "throughput > 2", [[100, 5]], { busyShare: 1 }, "not-tested"],
  ["an interrupted run proves no pass", "p99 < 1s", [[100, 5]], { complete: false }, "not-tested"],
  ["a long outage", "availability", [[1, 0], [1, 31_000, "timeout"]], {}, "fail"],
  ["a short one", "availability", [[1, 0], [1, 20_000, "timeout"]], {}, "pass"],
  ["clients locked out for 2%", "availability", [[1, 5]], { lockedOutMs: 20_000 }, "fail"],
  ["no success at all", "availability", [[1, 5, "http"]], {}, "fail"],
])("%s: %s", (_name, threshold, groups, conditions, status) => {
  expect(judged(threshold, groups, conditions)).toBe(status);
});
