import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { readResult, run, soak } from "../../src/index.ts";
import { renderJson } from "../../src/report/formats.ts";
import { findingOf, scratch } from "../support/context.js";
import { startSdk } from "../support/sdk.js";

test("a soak that is stopped in its cool-down does not pass", async () => {
  const { url } = await startSdk("v2 modern");
  const stop = new AbortController();
  const result = await soak(
    { target: url, load: { duration: "1s" }, watch: { pids: [process.pid], coolDown: "1m" } },
    { signal: stop.signal, onProgress: ({ text }) => /^Cooling/.test(text) && stop.abort() },
  );
  expect(result).toMatchObject({ complete: false, verdict: "inconclusive" });
});

test("streams that a stopped soak had no time to open are not held against the server", async () => {
  const { url, requests } = await startSdk("v1 sessions");
  const stop = new AbortController();
  const load = { clients: 1, streams: 3000 };
  const running = soak({ target: url, load }, { signal: stop.signal });
  await expect.poll(() => requests.length, { timeout: 20_000 }).toBeGreaterThan(30);
  stop.abort();
  const result = await running;
  expect(findingOf(result, "dropped-streams").status).toBe("not-tested");
  expect(result.verdict).toBe("inconclusive");
});

test("a cut line in a log is a missing part, and is refused beside a whole run", async () => {
  const { url } = await startSdk("v2 modern");
  const log = scratch()("pods.log");
  const line = async (shard) => renderJson(await run({ target: url, load: { count: 20, shard } }));
  const cut = (await line("2/2")).slice(0, 300);
  writeFileSync(log, `Opening\n${await line("1/2")}${cut}`);
  const merged = await readResult(log);
  expect(merged.verdict).toBe("inconclusive");
  expect(findingOf(merged, "shards").evidence.missing).toEqual([2]);
  expect(findingOf(merged, "damaged-line").summary).toMatch(/^Line 3 of/);

  writeFileSync(log, `${await line()}${cut}`);
  await expect(readResult(log)).rejects.toThrow(/line 2 is damaged or cut short/);
});
