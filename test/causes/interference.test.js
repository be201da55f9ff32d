import { writeFileSync } from "node:fs";
import { expect } from "vitest";
import { waiting } from "../support/concurrent.js";
import { findingOf, scratch } from "../support/context.js";
import { startPool } from "../support/pool.js";
import { cli } from "../support/programs.js";
import { startPython } from "../support/python.js";

/** Each step is a flow of its own. */
async function resultOf(target, steps, ...flags) {
  const file = scratch()("scenario.json");
  const flows = steps.map(({ weight, ...step }, at) => ({ name: `f${at}`, weight, steps: [step] }));
  writeFileSync(file, JSON.stringify({ target, flows }));
  return JSON.parse(
    (await cli("run", file, "--seed", "1", "--warmup", "2s", "--json", ...flags)).stdout,
  );
}

const culpritIn = (result) => findingOf(result, "interference")?.evidence.culprit;

for (const load of [
  ["--rate", "25"],
  ["--clients", "6", "--workers", "2"],
])
  waiting(
    `on the Python SDK, the tool that blocks is named with ${load.join(" ")}`,
    async (context) => {
      const { url } = await startPython("stateful", context);
      const steps = [
        { tool: "echo", weight: 8 },
        { tool: "blocking", args: { ms: 150 } },
        { tool: "threaded", args: { ms: 300 } },
      ];
      expect(culpritIn(await resultOf(url, steps, "-d", "8s", ...load))).toBe("blocking");
    },
  );

waiting("on the TypeScript SDK, the step that holds the pool is named", async () => {
  const { url } = await startPool(2);
  const steps = [
    { name: "lookup", tool: "query", args: { ms: 1 }, weight: 6 },
    { name: "export", tool: "query", args: { ms: 250 } },
    { name: "fetch", tool: "wait", args: { ms: 600 } },
  ];
  const result = await resultOf(url, steps, "-d", "10s", "--rate", "45");
  expect(findingOf(result, "interference")).toMatchObject({
    status: "warn",
    evidence: { culprit: "export", victims: ["lookup"] },
  });
});
