import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { readResult, run } from "../../src/index.ts";
import { Histogram } from "../../src/metrics/histogram.ts";
import { findingOf, scratch } from "../support/context.js";
import { cli } from "../support/programs.js";
import { response, sendJson, startScripted } from "../support/scripted.js";

test("four shards merge to the server's count, and to one histogram's percentiles", async () => {
  const tokens = new Set();
  let calls = 0;
  const { url } = await startScripted(({ id, params }, out) => {
    calls++;
    tokens.add(params._meta.progressToken);
    sendJson(out, response(id));
  });
  const file = scratch();
  const startAt = new Date(Date.now() + 2000).toISOString();
  const files = [1, 2, 3, 4].map((part) => file(`${part}.json`));
  const verdicts = await Promise.all(
    files.map(async (path, index) => {
      const load = { clients: 8, count: 2000, startAt, shard: `${index + 1}/4` };
      const part = await run({ target: url, tool: "work", load, assert: ["p99 < 10s"] });
      writeFileSync(path, JSON.stringify(part));
      return part.verdict;
    }),
  );
  expect(verdicts).toEqual(Array(4).fill("inconclusive"));

  const { code, stdout } = await cli("report", ...files, "--json");
  const merged = JSON.parse(stdout);
  expect([code, merged.calls.ok, calls, tokens.size]).toEqual([0, 2000, 2000, 2000]);
  expect(findingOf(merged, "p99 < 10s").status).toBe("pass");
  const whole = new Histogram();
  for (const path of files) {
    for (const [ms, count] of Histogram.of(
      JSON.parse(readFileSync(path)).snapshot.steps[0].figures.latencyMs,
    ).values())
      whole.record(ms, count);
  }
  const { p50, p90, p99, p999, max, count } = whole.summary();
  expect(merged.latencyMs).toMatchObject({ p50, p90, p99, p999, max, count });
});

test("a missing or late part is inconclusive, and a foreign or repeated one is refused", async () => {
  const { url } = await startScripted(({ id }, out) => sendJson(out, response(id)));
  const file = scratch();
  const part = async (name, shard, more, change = (result) => result) => {
    writeFileSync(
      file(name),
      JSON.stringify(
        change(await run({ target: url, tool: "work", load: { count: 20, shard, ...more } })),
      ),
    );
    return file(name);
  };
  const at = (startedAt) => (result) => ({ ...result, startedAt });
  const [first, second] = [
    await part("1", "1/2", {}, at("2030-01-01T00:00:00Z")),
    await part("2", "2/2", {}, at("2030-01-01T00:00:00Z")),
  ];
  expect(await readResult(first, second)).toMatchObject({ verdict: "pass", calls: { ok: 20 } });

  const alone = await readResult(first);
  expect([alone.verdict, findingOf(alone, "shards").evidence.missing]).toEqual([
    "inconclusive",
    [2],
  ]);
  const late = await readResult(first, await part("late", "2/2", {}, at("2030-01-01T00:00:09Z")));
  expect([late.verdict, findingOf(late, "shards").evidence.late]).toEqual(["inconclusive", [2]]);
  await expect(readResult(first, first)).rejects.toThrow(/Part 1 of 2 is given twice/);
  await expect(readResult(first, await part("other", "2/2", { count: 22 }))).rejects.toThrow(
    /different plans/,
  );
  await expect(readResult(first, await part("whole"))).rejects.toThrow(/made with --shard/);
});
