import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { run } from "../../src/index.ts";
import { waiting } from "../support/concurrent.js";
import { freePort, scratch } from "../support/context.js";
import { inProcess } from "../support/in-process.js";
import { execute, LAUNCHER, startProgram } from "../support/programs.js";

const SERVE = [process.execPath, LAUNCHER, "serve"];

waiting("serve speaks every style, and each tool does what it says", async () => {
  const port = await freePort();
  await startProgram([...SERVE, "--port", port], port);
  const url = `http://127.0.0.1:${port}/mcp`;
  const targets = [
    { url },
    { url, protocol: "2025-11-25" },
    { url: url.replace(/mcp$/, "sse") },
    { command: [...SERVE, "--stdio"] },
  ];
  const call = (target, tool, args, more) =>
    run({ target, tool, args, load: { clients: 1, count: 2, ...more } });
  for (const target of targets) {
    const result = await call(target, "progress", { steps: 3, intervalMs: 5 });
    expect(result).toMatchObject({ calls: { ok: 2 }, eventGapMs: { count: 6 } });
  }
  expect((await call({ url }, "sleep", { ms: 100 })).latencyMs.min).toBeGreaterThan(99);
  expect((await call({ url }, "fail")).failures["tool-error"].count).toBe(2);
  expect(
    (await call({ url }, "large", { bytes: 50_000 }, { maxMessage: "40KB" })).failures["too-large"]
      .count,
  ).toBe(2);
  expect(await inProcess("serve", "--port", port)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/EADDRINUSE.*--port/),
  });
});

waiting(
  "demo catches each planted fault, and ends with a report on the two HTTP transports",
  async () => {
    const env = { TMPDIR: scratch()() };
    const { code, stdout } = await execute([process.execPath, LAUNCHER, "demo"], { env });
    expect(stdout.match(/(?<=^FAIL +)[\w-]+/gm)).toEqual(["buffering", "idle-stream", "instances"]);
    expect(stdout.match(/^Fix: /gm)).toHaveLength(3);
    expect(stdout.split("\n").length).toBeLessThan(55);
    const reports = stdout.match(/(?<=^Report: ).+/gm).map((file) => readFileSync(file, "utf8"));
    expect(reports).toHaveLength(5);
    expect(reports[4]).toMatch(/A: .*Streamable HTTP.*B: .*legacy SSE.*95% interval.*data-chart/s);
    expect(code).toBe(0);
  },
);
