import { expect, test } from "vitest";
import { range } from "../../src/core/numbers.ts";
import { newOutage } from "../../src/metrics/outages.ts";
import { restartFindings } from "../../src/result/restart-findings.ts";
import { snapshotOf } from "../support/results.js";

/** A minute of 20 calls a second, in which an instance gives way to another at 20 s and at 40 s. */
function deployWith(failuresAt, outages = []) {
  const instances = ["first", "second", "third"].map((name, at) => ({
    ...{ name, ok: 400, failures: {} },
    answered: { firstMs: 20_000 * at, lastMs: 20_000 * (at + 1) },
  }));
  const windows = range(60).map((second) => {
    const failed = failuresAt(second);
    return { ok: 20 - failed, failed, excused: 0 };
  });
  return restartFindings({
    ...snapshotOf([]),
    instances,
    outages,
    timeline: { widthMs: 1000, windows },
  });
}
const isAtRestart = (second) => second === 20 || second === 40;

test.each([
  ["fail all the time", () => 1, "pass", /3 calls failed .* usual for this run/],
  [
    "fail only at restarts",
    (at) => (isAtRestart(at) ? 1 : 0),
    "warn",
    /1 call failed at about that time\.$/,
  ],
  ["fail far more at restarts", (at) => (isAtRestart(at) ? 9 : 1), "warn", /11 calls failed/],
])("a quiet restart among calls that %s", (_name, failuresAt, status, words) => {
  const expected = { status, summary: expect.stringMatching(words) };
  expect(deployWith(failuresAt)).toMatchObject([expected, expected]);
});

test("a restart that cut a single call gets the advice to drain", () => {
  expect(deployWith((at) => (isAtRestart(at) ? 1 : 0))[0].fix).toMatch(/let its calls end/);
});

test("a restart is not blamed for one step that hangs at the time", () => {
  const outage = { ...newOutage(18_000, 19_000), recoveredMs: 19_000, unservedMs: 1000, step: "a" };
  const statusWith = (more) => deployWith(() => 0, [{ ...outage, ...more }])[0].status;
  expect([statusWith({}), statusWith({ totalMs: 1000 })]).toEqual(["pass", "warn"]);
});
