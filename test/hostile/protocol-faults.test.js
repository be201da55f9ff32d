// A server that misbehaves in well-formed JSON-RPC ends as a counted failure or a clear message.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { beforeAll, expect, vi } from "vitest";
import { capacity, check, compare, init, run, StartError, soak } from "../../src/index.ts";
import { expectFinding } from "../support/checking.js";
import { waiting } from "../support/concurrent.js";
import { findingOf, scratch, supportFile } from "../support/context.js";
import { execute, isRunning, LAUNCHER } from "../support/programs.js";

vi.setConfig({ maxConcurrency: 20 });

const SERVER = supportFile("../hostile/protocol-server.js");
let port;

beforeAll(async () => {
  const server = spawn(process.execPath, [SERVER, "http"], { stdio: ["pipe", "pipe", "inherit"] });
  port = Number(await once(server.stdout, "data"));
  return () => server.stdin.end();
});

/** A style is `modern`, `sessions` or `legacy`, or `stdio` and one of the first two. */
function targetOf(style, fault, ...more) {
  const [first, era] = style.split(" ");
  if (first !== "stdio")
    return { url: `http://127.0.0.1:${port}/${style}/${fault.replaceAll(" ", "-")}` };
  return {
    command: [process.execPath, SERVER, era, fault, ...more],
    protocol: era === "modern" ? "2026-07-28" : "2025-11-25",
  };
}

const ARGS = { text: "a".repeat(40) };
const scenario = (target, load) => ({
  target,
  tool: "work",
  args: ARGS,
  load: { clients: 1, count: 1, timeout: "20s", maxMessage: "4MB", ...load },
});
const BRIEF = { timeout: "3s" };

// biome-ignore format: a table
for (const [fault, style, message, load] of [
  ["endless pages", "stdio modern", /does not end within 1000 pages/],
  ["large pages", "sessions", /does not end within --max-message/],
  ["crowded pages", "legacy", /does not end within 100000 items/],
  ["slow pages", "modern", /does not end within --timeout/, BRIEF],
  ["numeric cursor", "modern", /nextCursor is not a string/],
  ["input for a list", "modern", /tools.list may not ask for input/],
  ["textual capabilities", "sessions", /capabilities is not an object/],
  ["textual capabilities", "modern", /capabilities is not an object/],
  ["numeric revision", "legacy", /unknown revision/],
  ["future revision", "modern", /only unknown revisions: 2099-01-01/],
  ["future revision", "sessions", /unknown revision: 2099-01-01/],
  ["tools in a map", "legacy", /the result has no "tools" list/],
  ["null tool", "sessions", /is not an object/],
  ["nameless tool", "modern", /a tool has no name/],
  ["deep schema", "modern", /nests deeper than 100/],
]) {
  waiting(`run refuses to start: ${fault} on ${style}`, async () => {
    const error = await run(scenario(targetOf(style, fault), load)).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(StartError);
    expect(error.message).toMatch(message);
  });
}

// biome-ignore format: a table
for (const [fault, style, kind, message, warning] of [
  ["progress flood", "modern", "timeout"],
  ["progress flood", "stdio sessions", "timeout"],
  ["request flood", "modern", "timeout", /./, /allows none/],
  ["deaf request flood", "sessions", "timeout", /./, /faster than/],
  ["deaf request flood", "legacy", "timeout", /./, /faster than/],
  ["deaf request flood", "stdio sessions", "timeout"],
  ["endless input", "modern", "protocol", /over 10 times/],
  ["endless input", "sessions", "protocol", /unknown resultType/],
  ["many inputs", "modern", "protocol", /over 1000 inputs/],
  ["numeric content", "legacy", "protocol", /not an object/],
]) {
  waiting(`run counts a failure: ${fault} on ${style}`, async () => {
    const pidLog = scratch()("pids");
    const result = await run(scenario(targetOf(style, fault, pidLog), kind === "timeout" ? BRIEF : {}));
    expect(result).toMatchObject({ verdict: "fail", calls: { total: 1, ok: 0, failed: 1 } });
    expect(result.failures[kind].examples[0].message).toMatch(message ?? /no response/);
    if (warning) expectFinding(findingOf(result, "unanswered-request"), "warn", {}, warning);
    if (style.startsWith("stdio"))
      expect(readFileSync(pidLog, "utf8").trim().split("\n").map(Number).filter(isRunning)).toEqual([]);
  });
}

// A schema that we cannot apply is left to the server.
for (const fault of [
  "odd schema",
  "cyclic schema",
  "huge schema",
  "no schema",
  "deep capabilities",
  "no capabilities",
  "deep result",
]) {
  waiting(`run and init go on: ${fault}`, async () => {
    const target = targetOf("modern", fault);
    expect((await run(scenario(target))).calls).toMatchObject({ ok: 1, failed: 0 });
    expect((await init(target)).scenario).toContain("tool: work");
  });
}

waiting("init, and a run that lists, refuse an endless list", async () => {
  const target = targetOf("legacy", "crowded pages");
  await expect(init(target)).rejects.toThrow(/does not end/);
  await expect(run({ target, flows: [{ steps: [{ list: "tools" }] }] })).rejects.toThrow(
    /does not end/,
  );
});

waiting("soak, compare and capacity fail on an endless loop of input", async () => {
  const target = targetOf("modern", "endless input");
  const timed = (load) => scenario(target, { count: undefined, duration: "1s", ...load });
  const results = await Promise.all([
    soak(timed({ rate: 2 })),
    compare([scenario(target), scenario(target)], { rounds: 1 }),
    capacity(timed({ rate: 2 }), { maxRate: 2 }),
  ]);
  expect(results.map(({ verdict }) => verdict)).toEqual(["fail", "fail", "fail"]);
});

const TOOLS = { slowTool: "work", slowArgs: ARGS, echoTool: "work", notifyTool: "work" };
const PROBING = ["framing", "buffering", "isolation", "notifications", "recovery"];

// biome-ignore format: a table
for (const [fault, style, only, status, summary] of [
  ["crowded pages", "modern", ["connect"], "fail", /cannot list them.*does not end/],
  ["no capabilities", "sessions", ["connect"], "fail", /no capabilities/],
  ["no schema", "legacy", ["connect"], "fail", /no inputSchema/],
  ["request flood", "modern", ["framing"], "fail", /cannot be answered/],
  ["log flood", "sessions", ["notifications"], "fail", /reached 0 of 10/],
  ["deep result", "modern", ["isolation"], "not-tested", /does not return its argument/],
  ["endless input", "modern", ["instances", "isolation"], "not-tested", /over 10 times/],
  ["none", "modern", ["recovery"], "not-tested", /finished too soon/],
  ["reset", "sessions", ["buffering", "isolation", "notifications", "idle-connection", "framing"], "not-tested"],
  ["drip", "sessions", PROBING, "not-tested"],
]) {
  waiting(`check does not pass ${only}: ${fault} on ${style}`, async () => {
    const { findings } = await check({ target: targetOf(style, fault), only, hold: "1s", ...BRIEF, ...(only[0] !== "connect" && TOOLS) });
    for (const found of findings) expectFinding(found, status, {}, summary);
  });
}

// Each sends some 150 MB, which must not be kept.
for (const [fault, style, command, flags, code] of [
  ["large request ids", "legacy", "run", ["--tool", "work", "-c", "1", "-n", "1"], 1],
  ["large progress", "modern", "check", ["--slow-tool", "work", "--only", "buffering"], 3],
]) {
  waiting(`${command} stays within a small heap: ${fault}`, async () => {
    const words = [command, targetOf(style, fault).url, ...flags, "--timeout", "3s", "--json"];
    const ended = await execute([process.execPath, "--max-old-space-size=64", LAUNCHER, ...words]);
    expect(ended.code, ended.stderr).toBe(code);
    expect(JSON.parse(ended.stdout).complete).toBe(true);
  });
}
