import { expect } from "vitest";
import { waiting } from "../support/concurrent.js";
import { findingOf, freePort } from "../support/context.js";
import { inProcess } from "../support/in-process.js";
import { startPool } from "../support/pool.js";

async function resultOf(url, tool, ms, ...flags) {
  const call = ["--tool", tool, "--args", JSON.stringify({ ms })];
  const rest = ["-c", 6, "-d", "3s", "--assert", "p50 < 100ms", "--json"];
  return JSON.parse((await inProcess("run", url, ...call, ...rest, ...flags)).stdout);
}

const saturatedIn = (result) =>
  findingOf(result, "bottleneck").evidence.saturated.map(({ name }) => name);

waiting("a pool that is full is named by the user's gauge, and its size is not", async () => {
  const { url, metrics } = await startPool(2);
  const gauges = ["--gauge", "pool_in_use", "--gauge", "pool_size"];
  const result = await resultOf(url, "query", 200, "--server-metrics", metrics, ...gauges);
  expect(saturatedIn(result)).toContain("pool_in_use");
  expect(saturatedIn(result)).not.toContain("pool_size");
  expect(result.plan.isSoak).toBeUndefined();
  expect(result.snapshot.resources[0].gauges).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ name: "CPU", unit: "cores", limit: 1 }),
      expect.objectContaining({ name: "event-loop lag", unit: "ms" }),
    ]),
  );
});

waiting("a thread that never rests is named from the process", async ({ skip }) => {
  skip(process.platform !== "linux");
  const { url, pid } = await startPool(2);
  expect(saturatedIn(await resultOf(url, "compute", 150, "--pid", pid))).toContain(
    "busiest thread",
  );
});

waiting(
  "a slow tool saturates nothing, and a source that was not read is not cleared",
  async ({ skip }) => {
    skip(process.platform !== "linux");
    const { url, pid } = await startPool(2);
    const absent = `http://127.0.0.1:${await freePort()}/metrics`;
    const result = await resultOf(url, "wait", 700, "--pid", pid, "--server-metrics", absent);
    expect(findingOf(result, "bottleneck").summary).toContain(
      `nothing that we could read was saturated. There were too few readings of ${absent}`,
    );
  },
);
