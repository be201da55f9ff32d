import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { freePort, scratch, serveHttp } from "../support/context.js";
import { inProcess } from "../support/in-process.js";
import { cli, execute, LAUNCHER } from "../support/programs.js";
import { startSdk } from "../support/sdk.js";

const onPosix = test.skipIf(process.platform === "win32");

test("the summary gives the verdict first, in 80 columns and without colour in a pipe", async () => {
  const { url } = await startSdk("v2 modern");
  const { code, stdout, stderr } = await cli(
    "run",
    url,
    "--tool",
    "slow",
    "--args",
    '{"endMs":20}',
    "-c",
    "1",
    "-d",
    "1200ms",
    "--assert",
    "p(50)<5000",
  );
  expect(code).toBe(0);
  expect(stdout).toMatch(/^PASS .*p50 < 5000ms.*\nlatency .*\nfirst event .*█.*--rate/s);
  expect(Math.max(...stdout.split("\n").map((line) => line.length))).toBeLessThanOrEqual(80);
  expect(stdout + stderr).not.toContain("\u001b");
  // The last fifth of a second is no second, and gets no rate.
  expect(stderr.match(/.* ok, /g)).toEqual([expect.stringMatching(/^1 s of 1.2 s: [\d,]+ ok/)]);
});

test("--json and -o give the same result, and a missed threshold exits 1", async () => {
  const { url } = await startSdk("v2 modern");
  const file = scratch()("result.json");
  const slow = ["--tool", "slow", "--args", '{"endMs":500}', "-n", "3", "--assert", "p50 < 10ms"];
  const { code, stdout } = await inProcess("run", url, ...slow, "--json", "-o", file);
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({
    schemaVersion: 1,
    kind: "run",
    verdict: "fail",
    calls: { ok: 3 },
  });
  expect(readFileSync(file, "utf8")).toBe(stdout);
});

test("with no tool named, no tool is called", async () => {
  const { url, requests } = await startSdk("v2 modern");
  expect((await inProcess("run", url, "-n", "5")).code).toBe(0);
  const methods = new Set(requests.map(({ headers }) => headers["mcp-method"]).filter(Boolean));
  expect(methods).toEqual(new Set(["server/discover", "tools/list"]));
});

onPosix("Ctrl-C gives the partial result, and ends the sessions", async () => {
  const { url, seen } = await startSdk("v1 sessions");
  const file = scratch()("partial.json");
  const running = cli("run", url, "--tool", "echo", "-R", "50", "-d", "50s", "-o", file);
  await expect.poll(() => seen().calls, { timeout: 20_000 }).toBeGreaterThan(10);
  running.child.kill("SIGINT");
  expect(await running).toMatchObject({
    code: 130,
    stdout: expect.stringMatching(/^INCONCLUSIVE/),
  });
  const result = JSON.parse(readFileSync(file));
  expect(result).toMatchObject({
    verdict: "inconclusive",
    complete: false,
    calls: { ok: seen().calls },
  });
  expect(seen().sessions.size).toBe(0);
});

onPosix("Ctrl-C ends a detection that hangs", async () => {
  let asked = false;
  const { origin } = await serveHttp(() => {
    asked = true;
  });
  const running = cli("run", origin);
  await expect.poll(() => asked, { timeout: 20_000 }).toBe(true);
  running.child.kill("SIGINT");
  expect(await running).toMatchObject({ code: 130, stdout: "" });
});

test("--trace logs the first exchanges and the failing ones", async () => {
  let calls = 0;
  const before = ({ headers }, out) =>
    headers["mcp-name"] && ++calls === 150 && out.writeHead(502).end("upstream gone");
  const { url } = await startSdk("v2 modern", { before });
  const file = scratch()("trace.jsonl");
  await inProcess("run", url, "--tool", "echo", "-c", "1", "-n", "200", "--trace", file);
  const entries = readFileSync(file, "utf8").trim().split("\n").map(JSON.parse);
  expect(entries.length).toBeLessThan(70);
  const kinds = entries
    .find(({ method }) => method === "tools/call")
    .wire.map((line) => Object.keys(line)[1]);
  expect(kinds).toEqual(["sent", "request", "response", "received"]);
  expect(entries.at(-1)).toMatchObject({ outcome: "http", message: "HTTP 502: upstream gone" });
});

onPosix("too few descriptors is one message and exit code 2", async () => {
  const run = [
    process.execPath,
    LAUNCHER,
    "run",
    `http://127.0.0.1:${await freePort()}`,
    "-c",
    "500",
  ];
  expect(await execute(["sh", "-c", 'ulimit -n 200; exec "$@"', "-", ...run])).toEqual({
    code: 2,
    stdout: "",
    stderr: expect.stringMatching(/^.*too few file descriptors.*ulimit -n.*\n$/),
  });
});
