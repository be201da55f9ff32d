import fc from "fast-check";
import { expect, test } from "vitest";
import { Histogram } from "../../src/metrics/histogram.ts";
import { defaultsFor, parseThreshold } from "../../src/metrics/threshold.ts";
import { findingOf } from "../support/context.js";
import { resultOf, snapshotOf } from "../support/results.js";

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
      const defaults = defaultsFor([], [name, "other"]);
      expect(defaults.map(({ id }) => parseThreshold(id))).toEqual(defaults);
    }),
    { seed: 8 },
  );
});

test("a default is replaced only by a threshold of the same scope", () => {
  const ids = (...given) => defaultsFor(given.map(parseThreshold), ["a", "b"]).map(({ id }) => id);
  expect(ids("errors.timeout < 1")).toEqual([
    "errors < 1%",
    "errors{step:a} < 1%",
    "errors{step:b} < 1%",
  ]);
  expect(ids("errors < 5%", "errors{step:b} < 9")).toEqual(["errors{step:a} < 1%"]);
});

/** Judges a run of `[how many, latency, failure kind]` groups, which all began at once. */
function findingFor(
  id,
  groups,
  { stalls, turnMs = 1, busyShare = 0.1, timeoutMs = 60_000, ...more } = {},
) {
  const calls = groups.flatMap(([count, ms, kind]) => Array(count).fill([0, ms, kind]));
  const snapshot = snapshotOf(calls, 100_000, { stalls });
  const loopDelay = new Histogram();
  loopDelay.record(turnMs);
  const [{ figures, failedFigures, ownDelays }] = snapshot.steps;
  const handshakes = {
    ok: 1,
    failures: {},
    durations: figures.latencyMs,
    failedDurations: failedFigures.latencyMs,
    ownDelays,
  };
  const generator = { ...snapshot.generator, loopDelay: loopDelay.encode(), busyShare };
  const result = resultOf(
    { ...snapshot, handshakes, generator, ...more },
    { timeoutMs },
    more.isDefault ? [] : [id],
  );
  return findingOf(result, id);
}

// biome-ignore format: a table
test.each([
  ["1% may be slow", "p99 < 100ms", [[990, 5], [10, 900]], {}, "pass"],
  ["but one of a hundred cannot show that", "p99 < 100ms", [[99, 5], [1, 900]], {}, "not-tested"],
  ["150 quick calls rule out twice as many slow ones", "p99 < 100ms", [[150, 5]], {}, "pass"],
  ["40 do not", "p99.9 < 100ms", [[40, 5]], {}, "not-tested"],
  ["nor a rare error", "errors < 0.01%", [[40, 5]], {}, "not-tested"],
  ["nor 1% of errors, where the user asks", "errors < 1%", [[40, 5]], {}, "not-tested"],
  ["the default passes a short clean run", "errors < 1%", [[2, 5]], { isDefault: true }, "pass"],
  ["the greatest is a fact about any run", "max < 100ms", [[2, 5]], {}, "pass"],
  ["and so is a count", "errors < 1", [[2, 5]], {}, "pass"],
  ["2% may not", "p99 < 100ms", [[98, 5], [2, 900]], {}, "fail"],
  ["quick failures do not dilute", "p50 < 100ms", [[10, 900], [90, 1, "http"]], {}, "fail"],
  ["slow failures count", "p99 < 100ms", [[95, 5], [5, 900, "http"]], {}, "fail"],
  ["timeouts count", "p99 < 100ms", [[95, 5], [5, 60_000, "timeout"]], {}, "fail"],
  ["silent timeouts count as a late first event", "firstEvent.p99 < 100ms", [[95, 5], [5, 60_000, "timeout"]], {}, "fail"],
  ["timeouts shorter than the limit prove nothing", "p99 < 1s", [[95, 5], [5, 100, "timeout"]], { timeoutMs: 100 }, "not-tested"],
  ["unsent calls might have been slow", "p99 < 1s", [[95, 5], [5, 0, "not-sent"]], {}, "not-tested"],
  ["no success is no sample", "p99 < 1s", [[5, 1, "http"]], {}, "not-tested"],
  ["our stall explains a slow tail", "p99 < 100ms", [[98, 5], [2, 400]], { stalls: [[10, 400]] }, "not-tested"],
  ["but not a slow server", "p99 < 100ms", [[98, 200], [2, 700]], { stalls: [[300, 700]] }, "fail"],
  ["nor calls that were slow without it", "p99 < 100ms", [[100, 5000]], { stalls: [[300, 700]] }, "fail"],
  ["it explains timeouts", "errors < 1%", [[90, 5], [10, 60_000, "timeout"]], { stalls: [[10, 60_000]] }, "not-tested"],
  ["but not a tool's errors", "errors < 1%", [[90, 5], [10, 400, "tool-error"]], { stalls: [[10, 400]] }, "fail"],
  ["timer slack explains nothing", "p99 < 0.1ms", [[100, 0.4]], {}, "fail"],
  ["a busy loop explains a small miss", "p99 < 10ms", [[100, 15]], { turnMs: 4, busyShare: 1 }, "not-tested"],
  ["but not a large one", "p99 < 10ms", [[100, 500]], { turnMs: 4, busyShare: 1 }, "fail"],
  ["silence after progress is a gap", "eventGap.max < 1s", [[1, 5000, "timeout"]], {}, "fail"],
  ["a slow failed handshake counts", "handshake.max < 1s", [[1, 5], [1, 5000, "http"]], {}, "fail"],
  ["the mean", "mean < 10ms", [[1, 5], [1, 25]], {}, "fail"],
  ["the least", "min < 4ms", [[1, 5], [1, 25]], {}, "fail"],
  ["exactly 1% is not under 1%", "errors < 1%", [[99, 5], [1, 5, "http"]], {}, "fail"],
  ["nor is 1.1% under 1.1%", "errors < 1.1%", [[989, 5], [11, 5, "http"]], {}, "fail"],
  ["one kind", "errors.auth < 1", [[99, 5], [1, 5, "http"]], {}, "pass"],
  ["throughput", "throughput > 2", [[100, 5]], {}, "fail"],
  ["throughput that we limited", "throughput > 2", [[100, 5]], { busyShare: 1 }, "not-tested"],
  ["an interrupted run proves no pass", "p99 < 1s", [[100, 5]], { complete: false }, "not-tested"],
  ["flows that had yet to fill the pipeline", "throughput > 2", [[100, 5]], { fillingMs: 60_000 }, "not-tested"],
  ["no success at all", "availability", [[1, 5, "http"]], {}, "fail"],
])("%s: %s", (_name, threshold, groups, conditions, status) => {
  expect(findingFor(threshold, groups, conditions).status).toBe(status);
});

test("too few calls come with the run that would settle it", () => {
  const { evidence, fix } = findingFor("p99 < 100ms", [[15, 5]]);
  expect(evidence.neededMs / 100_000).toSatisfy((times) => times >= 10 && times < 11);
  expect(fix).toMatch(/about 16\d: run this load for 1\d(\.\d)? min/);
});
