import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { expect } from "vitest";
import { run } from "../../src/index.ts";
import { waiting } from "../support/concurrent.js";
import { failureCounts, scratch, supportFile } from "../support/context.js";
import { cli, execute, isRunning } from "../support/programs.js";

const STUBBORN = "ignores SIGTERM and has a child";
const PATIENTLY = { timeout: 20_000 };

function faulty(fault) {
  const log = scratch()("pids");
  const pids = () => (existsSync(log) ? readFileSync(log, "utf8").trim().split("\n") : []);
  return {
    command: [process.execPath, supportFile("faulty-stdio.js"), fault, log],
    pids,
    left: () => pids().map(Number).filter(isRunning),
  };
}

for (const [fault, failure, timeout = "20s"] of [
  ["an endless message", "too-large"],
  ["invalid UTF-8", "protocol"],
  ["exits in mid-line", "process-exit"],
  ["closes its output", "process-exit"],
  ["never reads", "timeout", "4s"],
  ["endless stderr"],
  [STUBBORN],
]) {
  waiting(`a server with "${fault}" gives ${failure ?? "ok"}, and is ended`, async ({ expect }) => {
    const { command, left } = faulty(fault);
    const result = await run({
      target: { command, protocol: "2026-07-28" },
      tool: "work",
      // More than a pipe holds.
      args: { text: "x".repeat(300_000) },
      load: { clients: 1, rate: 100, count: 2, timeout, maxMessage: "1MB" },
    });
    expect(failureCounts(result)).toEqual(failure ? { [failure]: 2 } : {});
    await expect.poll(left, PATIENTLY).toEqual([]);
  });
}

waiting("a flood of stray lines does not hold up a timeout", async () => {
  const { command } = faulty("endless broken JSON");
  const flags = ["--tool", "work", "-c", "1", "-n", "1", "--timeout", "2s", "--json"];
  flags.push("--protocol", "2026-07-28");
  const { latencyMs } = JSON.parse((await cli("run", ...flags, "--", ...command)).stdout);
  expect(latencyMs.max).toBeLessThan(5000);
});

waiting("a second Ctrl-C leaves no child of a worker thread", async ({ expect }) => {
  const { command, pids, left } = faulty(STUBBORN);
  const flags = ["--tool", "work", "-c", "2", "-R", "2", "-n", "2", "--workers", "2"];
  const running = cli("run", ...flags, "--protocol", "2026-07-28", "--", ...command);
  await expect.poll(() => pids().length, PATIENTLY).toBe(5);
  running.child.kill("SIGINT");
  await sleep(300);
  running.child.kill("SIGINT");
  await running;
  await expect.poll(left, PATIENTLY).toEqual([]);
});

waiting(
  "Ctrl-C still ends a program that uses the library, and leaves no child",
  async ({ expect }) => {
    const { command, pids, left } = faulty(STUBBORN);
    const target = { command, protocol: "2026-07-28" };
    const scenario = { target, tool: "work", load: { clients: 1, rate: 0.1, duration: "1m" } };
    const library = pathToFileURL(supportFile("../../dist/index.js"));
    const program = `import("${library}").then(({ run }) => run(${JSON.stringify(scenario)}))`;
    const running = execute([process.execPath, "-e", program]);
    await expect.poll(() => pids().length, PATIENTLY).toBe(3);
    running.child.kill("SIGINT");
    await running;
    expect(running.child.signalCode).toBe("SIGINT");
    await expect.poll(left, PATIENTLY).toEqual([]);
  },
);
