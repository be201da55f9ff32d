import { expect, test } from "vitest";
import { mergeSnapshots } from "../../src/metrics/merge.ts";
import { findingOf } from "../support/context.js";
import { scoreBlame } from "./blame-score.js";
import { poolOf } from "./interference-worlds.js";
import { resultIn } from "./made-to-order.js";

test.each([
  ["interference", 16],
  ["bottleneck", 12],
])("%s names what was planted, and nothing else", async (id, count) => {
  const { planted, wrong } = await scoreBlame(id, 20, count);
  expect(wrong).toEqual([]);
  expect(planted.length).toBeGreaterThan(1);
  expect(planted.flatMap(({ missed }) => missed)).toEqual([]);
});

/** One worker, for which every call waits, and which these tools keep for all of their time. */
function keptBy(...tools) {
  const waitMs = poolOf(1);
  return (tool, ms, answer, { elapsedMs }) =>
    answer(ms + waitMs(elapsedMs, tools.includes(tool) ? ms : 0));
}

const load = { rate: 10, arrivals: "poisson", duration: "60s" };

test("equal steps that fill a server together accuse nobody", async () => {
  const result = await resultIn({ tools: { a: 80, b: 80 }, serve: keptBy("a", "b"), load });
  expect(result.latencyMs.p90).toBeGreaterThan(240);
  expect(findingOf(result, "interference")).toBeUndefined();
});

test("steps that always begin and end together are both suspects, and neither is the culprit", async () => {
  const flows = [
    { name: "both", steps: [{ parallel: [{ tool: "waits" }, { tool: "blocks" }] }] },
    { name: "other", steps: [{ tool: "quick" }] },
  ];
  const tools = { waits: 100, blocks: 100, quick: 2 };
  const result = await resultIn({ tools, flows, serve: keptBy("blocks"), load });
  const { culprit, suspects } = findingOf(result, "interference").evidence;
  expect([culprit, suspects.toSorted()]).toEqual([undefined, ["blocks", "waits"]]);
});

test("only the last calls of a long run are kept, however many parts it has", async () => {
  const tools = Object.fromEntries(Array.from({ length: 50 }, (_, nth) => [`tool${nth}`, 5]));
  const result = await resultIn({
    ...{ tools: { ...tools, tool7: 100 }, serve: keptBy("tool7") },
    load: { rate: 200, duration: "120s" },
  });
  expect(findingOf(result, "interference").evidence.culprit).toBe("tool7");
  const { snapshot } = result;
  const later = {
    ...snapshot,
    startedAt: new Date(Date.parse(snapshot.startedAt) + 50).toISOString(),
  };
  for (const { recentCalls } of [snapshot, mergeSnapshots([snapshot, later])]) {
    expect(recentCalls.fromMs).toBeGreaterThan(30_000);
    expect(JSON.stringify(recentCalls).length).toBeLessThan(300_000);
  }
});
