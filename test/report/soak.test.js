import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { blocksOf } from "../../src/report/result-blocks.ts";
import { runResult } from "../../src/result/run-result.ts";
import { findingOf, supportFile } from "../support/context.js";
import { cli } from "../support/programs.js";

const saved = () => JSON.parse(readFileSync(supportFile("../fixtures/0.1.0/run.json")));

test("resource charts name their source, and share the time axis of the others", () => {
  const result = saved();
  const points = [0, 15_000].map((ms) => [ms, 1]);
  const gauges = [{ name: "handles", unit: "count", processes: [points] }];
  result.snapshot.resources = ["pid 1", "pid 2"].map((source) => ({ source, gauges }));
  const { charts } = blocksOf(result).find(({ kind }) => kind === "charts");
  const timed = charts.filter(({ x }) => x.label === "seconds");
  expect(timed.map(({ title }) => title)).toEqual(
    expect.arrayContaining(["Throughput", "handles of pid 1", "handles of pid 2"]),
  );
  expect(new Set(timed.map(({ x }) => x.end))).toEqual(new Set([15]));
});

test("availability speaks of failing calls, since a stall is not counted", () => {
  const { snapshot, plan, target } = saved();
  expect(findingOf(runResult(snapshot, plan, target), "availability").summary).toMatch(
    /^The longest stretch of failing calls was/,
  );
});

test("the help of soak gives its own default length", async () => {
  expect((await cli("soak", "--help")).stdout).toMatch(/how long to measure \(default: 1h\)/);
});
