import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { afterEach, expect, test, vi } from "vitest";
import { scratch } from "../support/context.js";
import { inProcess } from "../support/in-process.js";
import { execute, LAUNCHER } from "../support/programs.js";
import { startSdk } from "../support/sdk.js";

afterEach(() => vi.unstubAllEnvs());

const withShell = test.skipIf(process.platform === "win32");

const keptIn = (stderr) => JSON.parse(readFileSync(/mcp-soak report (.+)/.exec(stderr)[1]));

/** Runs five calls as `"$@"` in a shell line. */
async function inShell(line, file = scratch()) {
  const { url } = await startSdk("v2 modern");
  const run = [process.execPath, LAUNCHER, "run", url, "-n", "5"];
  return execute(["sh", "-c", line, "-", ...run], { cwd: file(), env: { TMPDIR: file() } });
}

test.runIf(existsSync("/dev/full"))("a result that a full disk refuses is kept", async () => {
  const { code, stderr } = await inShell('"$@" --json > /dev/full');
  expect(stderr).toMatch(/Cannot write to stdout: ENOSPC/);
  expect([code, keptIn(stderr).calls.ok]).toEqual([3, 5]);
});

withShell(
  "half a result in a file is no success, and with no room anywhere it goes to stderr",
  async () => {
    const { code, stderr } = await inShell('ulimit -f 1; "$@" --json > result.json');
    expect(stderr).toMatch(/Cannot write to stdout: EFBIG/);
    expect([code, JSON.parse(/^\{.*/m.exec(stderr)[0]).calls.ok]).toEqual([3, 5]);
  },
);

withShell("a reader that leaves costs neither the files nor the exit code", async () => {
  const file = scratch();
  await inShell('{ "$@" -o result.json 2>&1; echo $? > code; } | true', file);
  expect(readFileSync(file("code"), "utf8")).toBe("0\n");
  expect(JSON.parse(readFileSync(file("result.json"))).calls.ok).toBe(5);
});

test("a folder that vanishes during the run does not take the result with it", async () => {
  const file = scratch();
  vi.stubEnv("TMPDIR", file());
  mkdirSync(file("out"));
  const before = () => rmSync(file("out"), { recursive: true, force: true });
  const { url } = await startSdk("v2 modern", { before });
  const { code, stdout, stderr } = await inProcess("run", url, "-n", 5, "-o", file("out/a.html"));
  expect(stdout).toMatch(/^PASS/);
  expect(stderr).toMatch(/Cannot write .*a\.html: ENOENT/);
  expect([code, keptIn(stderr).calls.ok]).toEqual([3, 5]);
});
