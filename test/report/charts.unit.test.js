import { expect, test } from "vitest";
import { range } from "../../src/core/numbers.ts";
import { blocksOf } from "../../src/report/result-blocks.ts";
import { fixture, resultOf, runOf, snapshotOf } from "../support/results.js";

const timelineOf = (result) => blocksOf(result).find(({ kind }) => kind === "timeline");
const tableOf = (result, name) => blocksOf(result).find(({ header }) => header?.[0] === name);
const lineOf = (charts, title, label) =>
  charts.find((one) => one.title === title).series.find((one) => one.label === label).values;

/** A hundred calls a second for ten seconds, for each step. It gives a call's time, and how it fails. */
const runWith = (steps) =>
  resultOf(
    snapshotOf(
      Object.entries(steps).flatMap(([name, fateAt]) =>
        range(1000).map((nth) => {
          const [ms, kind] = [fateAt(10 * nth)].flat();
          return [10 * nth, 10 * nth + ms, kind, name];
        }),
      ),
    ),
  );

test("the stragglers that end after the load show as the slowest calls, and move no median", () => {
  const { charts, clock } = timelineOf(
    runOf(range(1000).map((nth) => (nth % 50 === 49 ? 1500 : 2))),
  );
  expect(Math.max(...lineOf(charts, "Latency", "p50"))).toBeLessThan(2.1);
  expect(lineOf(charts, "Latency", "max").slice(10)).toEqual([1500, 1500]);
  expect(clock.moments).toEqual([{ kind: "end of load", atMs: 10_000 }]);
});

test("the step that grew slower leads the charts, and the slowest leads the table", () => {
  const result = runWith({
    work: () => 5,
    grows: (atMs) => (atMs < 5000 ? 2 : 8),
    slow: () => 300,
  });
  const { steps } = timelineOf(result);
  expect(steps.map(({ title }) => title)).toEqual(["grows", "slow", "work"]);
  const medians = lineOf(steps, "grows", "p50");
  expect(medians.at(-1) / medians[0]).toBeCloseTo(4, 0);
  expect(tableOf(result, "Step").rows.map(([name]) => name)).toEqual(["slow", "grows", "work"]);
});

test("half of the calls timing out reads as half, even after the load", () => {
  const { charts } = timelineOf(
    runWith({ work: () => 5, hangs: (atMs) => (atMs < 5000 ? 5 : [3000, "timeout"]) }),
  );
  expect(Math.max(...lineOf(charts, "Failures", "failed"))).toBeCloseTo(50, -1);
  expect(charts.find(({ title }) => title === "Failures").top).toBe(100);
});

test("resource charts have a person's name and their source, and stretch the clock", () => {
  const result = fixture("run");
  const points = [0, 15_000].map((ms) => [ms, 1]);
  const gauges = [{ name: "process_open_fds", unit: "count", processes: [points] }];
  result.snapshot.resources = [1, 2].map((nth) => ({ source: `pid ${nth}`, gauges }));
  result.snapshot.resources[0].restartsMs = [4000];
  const { charts, clock } = timelineOf(result);
  expect(charts.slice(-2).map(({ title }) => title)).toEqual([
    "Open files of pid 1",
    "Open files of pid 2",
  ]);
  expect(clock.spanMs).toBe(15_000);
  expect(clock.moments).toContainEqual({ kind: "restart", atMs: 4000 });
});

test("a flow gets a row only if it says more than its step", () => {
  const result = runWith({ work: () => 5, other: () => 9 });
  const call = (name) => ({ name, params: {} });
  result.plan.flows = [
    { name: "alone", steps: [call("work"), { thinkMs: [1, 2] }] },
    { name: "both", steps: [call("other"), call("work")] },
  ];
  result.flows = result.plan.flows.map(({ name }) => ({ ...result.steps[0], name }));
  expect(tableOf(result, "Flow").rows.map(([name]) => name)).toEqual(["both"]);
});

test("sides are named by what tells them apart", () => {
  const result = fixture("compare");
  for (const [nth, side] of result.sides.entries())
    side.target = { ...result.sides[0].target, address: `https://${nth}.example.com/mcp` };
  const names = tableOf(result, "All calls").rows.map(([name]) => name);
  expect(names).toEqual(["A (0.example.com)", "B (1.example.com)"]);
});
