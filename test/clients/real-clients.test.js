// Each real client and `--as` meet the same server, and must make the same requests and fare alike.
import { spawn } from "node:child_process";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { MCPAdapter } from "@langchain/mcp-adapters";
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { DEFAULT_REQUEST_TIMEOUT_MSEC } from "@modelcontextprotocol/sdk/shared/protocol.js";
import { expect } from "vitest";
import { run } from "../../dist/index.js";
import { KNOWN_PROFILES } from "../../src/clients/known.ts";
import { waiting } from "../support/concurrent.js";
import { onTestFinished, scratch, supportFile } from "../support/context.js";
import { python } from "../support/python.js";
import { ofTheLoad, startRecording, withoutProbes } from "./recording-server.js";

const STORIES = {
  plain: { endsMs: [50, 0, 0] },
  slow: { endsMs: [50, 6000, 0] },
  forgets: { endsMs: [50, 0, 0], mishap: "forgets" },
  drops: { endsMs: [50, 0, 0], mishap: "drops" },
  refuses: { endsMs: [50, 0, 0], mishap: "refuses" },
};

async function tell(name, real, profiles) {
  const told = Object.entries(STORIES).map(async ([story, { endsMs, mishap }]) => {
    const calls = endsMs.map((endMs) => ({ endMs }));
    const [theirs, ours] = [await startRecording(mishap), await startRecording(mishap)];
    const file = scratch()("calls.json");
    writeFileSync(file, JSON.stringify(calls));
    const [ok, result] = await Promise.all([
      real(theirs.url, calls),
      run({
        ...{ target: ours.url, tool: "slow", args: { endMs: "${calls.endMs}" }, profiles },
        ...{ data: { calls: file }, load: { as: name, clients: 1, count: 3, duration: "1m" } },
      }),
    ]);
    const played = { ok: result.calls.ok, requests: ofTheLoad(ours.requests) };
    return { story, played, real: { ok, requests: withoutProbes(theirs.requests) } };
  });
  const all = await Promise.all(told);
  const byStory = (pick) => Object.fromEntries(all.map((one) => [one.story, pick(one)]));
  expect(byStory(({ played }) => played)).toEqual(byStory(({ real }) => real));
  return byStory(({ real }) => real.ok);
}

async function countOk(calls, call) {
  let ok = 0;
  for (const args of calls)
    ok += await call(args).then(
      () => 1,
      () => 0,
    );
  return ok;
}

const typescript = (newClient, newTransport, call) => async (url, calls) => {
  const client = newClient({ name: "real", version: "1" });
  await client.connect(newTransport(new URL(url)));
  const ok = await countOk(calls, (args) => call(client, { name: "slow", arguments: args }));
  await client.close();
  return ok;
};

// Its own minute is too long to wait for, so both sides are given 4 s.
const RELEASES = [
  [
    "1",
    DEFAULT_REQUEST_TIMEOUT_MSEC,
    typescript(
      (info) => new Client(info),
      (url) => new StreamableHTTPClientTransport(url),
      (client, params) => client.callTool(params, undefined, { timeout: 4000 }),
    ),
  ],
  [
    "2",
    v2.DEFAULT_REQUEST_TIMEOUT_MSEC,
    typescript(
      (info) => new v2.Client(info),
      (url) => new v2.StreamableHTTPClientTransport(url),
      (client, params) => client.callTool(params, { timeout: 4000 }),
    ),
  ],
];
for (const [release, defaultMs, real] of RELEASES)
  waiting(`typescript-sdk is true to release ${release}`, async () => {
    expect(KNOWN_PROFILES[0]).toMatchObject({ name: "typescript-sdk", totalMs: defaultMs });
    const ok = await tell("typescript-sdk", real, { "typescript-sdk": { timeout: "4s" } });
    expect(ok).toEqual({ plain: 3, slow: 2, forgets: 1, drops: 2, refuses: 2 });
  });

waiting("langchain-js is true to the real client", async () => {
  const real = async (url, calls) => {
    const adapter = new MCPAdapter({ servers: { one: { url, defaultToolTimeout: 4000 } } });
    const tool = (await adapter.listTools()).find(({ name }) => name.endsWith("slow"));
    const ok = await countOk(calls, (args) => tool.invoke(args));
    await adapter.close();
    return ok;
  };
  const ok = await tell("langchain-js", real, { "langchain-js": { timeout: "4s" } });
  expect(ok).toEqual({ plain: 3, slow: 2, forgets: 1, drops: 2, refuses: 2 });
});

function startPython(name, context) {
  const program = python(context);
  const packages = join(program, "../../conda-meta");
  const hasAgents =
    existsSync(packages) && readdirSync(packages).some((one) => one.startsWith("openai-agents-"));
  if (name === "openai-agents" && !hasAgents && !process.env.CI) context.skip();
  const child = spawn(program, [supportFile("../clients/real-clients.py"), name], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill());
  const waiting = [];
  createInterface(child.stdout).on("line", (line) => {
    const [number, ok] = JSON.parse(line);
    waiting[number](ok);
  });
  return (url, calls) =>
    new Promise((resolve, reject) => {
      child.once("exit", () => reject(new Error(`${name} could not be run`)));
      child.stdin.write(`${JSON.stringify([waiting.push(resolve) - 1, name, url, calls])}\n`);
    });
}

waiting("python-sdk is true to the real client", async (context) => {
  const ok = await tell("python-sdk", startPython("python-sdk", context));
  expect(ok).toEqual({ plain: 3, slow: 3, forgets: 1, drops: 1, refuses: 1 });
});

waiting("openai-agents is true to the real client", async (context) => {
  const ok = await tell("openai-agents", startPython("openai-agents", context));
  expect(ok).toEqual({ plain: 3, slow: 2, forgets: 1, drops: 1, refuses: 1 });
});
