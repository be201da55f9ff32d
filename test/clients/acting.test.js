// Sizes, `--as` and `clients`, against official servers.
import { expect } from "vitest";
import { run } from "../../dist/index.js";
import { waiting } from "../support/concurrent.js";
import { failureCounts, findingOf } from "../support/context.js";
import { inProcess } from "../support/in-process.js";
import { startSdk } from "../support/sdk.js";
import { ofTheLoad, startRecording } from "./recording-server.js";

const echo = (name, message) => ({ name, tool: "echo", args: { message } });
const flows = [
  { name: "both", steps: [echo("small", "é".repeat(500)), echo("large", "x".repeat(120_000))] },
];

waiting(
  "sizes are in bytes, in every scope and across threads, and say who would cut them",
  async () => {
    const { target } = await startSdk("v1 JSON sessions");
    const statuses = {
      "size.max{step:small} < 2KB": "pass",
      "size.p99 < 100KB": "fail",
      "size.min{flow:both} > 121000B": "pass",
      "size.max{window:1s} < 100KB": "fail",
      "size.max{window:1s} < 200KB": "pass",
    };
    const load = { count: 4, clients: 2, workers: 2 };
    const result = await run({ target, flows, load, assert: Object.keys(statuses) });
    for (const [id, status] of Object.entries(statuses))
      expect([id, findingOf(result, id).status]).toEqual([id, status]);
    const reply = {
      result: { content: [{ type: "text", text: "" }] },
      jsonrpc: "2.0",
      id: 1_000_001,
    };
    const bytes = JSON.stringify(reply).length + 1000;
    expect(result.steps[0].resultBytes).toMatchObject({
      count: 4,
      min: bytes,
      p50: bytes,
      max: bytes,
    });
    expect(result.target.toolList).toMatchObject({ tools: 5 });
    expect(findingOf(result, "client-limits").summary).toBe(
      "4 of 4 calls to large returned over an estimated 25,000 tokens and would have been cut in claude-code. " +
        "4 of 4 calls to large returned over 40,000 characters and would have been cut in gemini-cli. No such limit is known for n8n, codex, vscode.",
    );
  },
);

waiting("a result that the played client would cut is a failure", async () => {
  const { target } = await startSdk("v1 sessions");
  const result = await run({ target, flows, load: { count: 2, clients: 1, as: "claude-code" } });
  expect(failureCounts(result)).toEqual({ "too-large": 2 });
  expect(findingOf(result, "client-limits").summary).not.toMatch(/We gave up/);
  expect(result.resultBytes.max).toBeGreaterThan(120_000);
});

waiting("a session for each call is part of the wait, and is ended", async () => {
  const { url, requests } = await startRecording();
  const { stdout } = await inProcess(
    "run",
    url,
    "--tool",
    "echo",
    "-n",
    3,
    "-c",
    1,
    "--as",
    "langchain",
    "--json",
  );
  const [{ latencyMs, serviceMs, setUpMs }] = JSON.parse(stdout).byClient;
  expect(latencyMs.mean).toBeGreaterThanOrEqual(setUpMs.mean + serviceMs.mean - 0.01);
  expect(setUpMs.count).toBe(3);
  const each = [
    "initialize",
    "notifications/initialized",
    "GET",
    "tools/list",
    "tools/call",
    "DELETE",
  ];
  expect(ofTheLoad(requests)).toEqual(Object.fromEntries(each.map((name) => [name, 3])));
});

waiting("a client that renews its session sends the refused call again", async () => {
  const { url, requests } = await startRecording("forgets");
  const result = await run({
    target: url,
    tool: "echo",
    load: { count: 3, clients: 1, as: "vscode" },
  });
  expect(result.calls).toMatchObject({ ok: 3, failed: 0 });
  expect(ofTheLoad(requests)).toMatchObject({ initialize: 2, "tools/call with a token": 4 });
  expect(findingOf(result, "lost-sessions").summary).toMatch(/Would recover: vscode\.$/);
});

waiting("calls of one session take turns where the client's do", async () => {
  const { target } = await startSdk("v1 sessions");
  const steps = [
    { parallel: ["a", "b"].map((name) => ({ name, tool: "slow", args: { endMs: 300 } })) },
  ];
  const result = await run({
    target,
    flows: [{ steps }],
    load: { count: 1, clients: 1, as: "openai-agents" },
  });
  expect(result.byClient[0].setUpMs.max).toBeGreaterThan(290);
});

waiting(
  "a client that needs a handshake gets a revision with one, and its time for it",
  async () => {
    const { target } = await startSdk("v2 modern");
    const load = { count: 2, clients: 1, as: "python-sdk" };
    const result = await run({ target, tool: "echo", load });
    expect([result.target.protocolVersion, result.calls.ok]).toEqual(["2025-11-25", 2]);

    let isSurveyed = false;
    const mute = await startSdk("v1 sessions", {
      before({ method }) {
        isSurveyed ||= method === "DELETE";
        return isSurveyed && method === "POST";
      },
    });
    const late = await run({
      target: mute.target,
      load,
      profiles: { "python-sdk": { start: "200ms" } },
    });
    expect(late.failures.timeout.examples[0].message).toMatch(
      /python-sdk gave up: the handshake took over 200 ms/,
    );
  },
);

waiting("`clients` gives sources, and says what is unknown or was not run", async () => {
  const { stdout } = await inProcess("clients", "codex");
  expect(stdout).toMatch(/pull\/28234 \(2026-06\):\n +whole call: 300 s, set by tool_timeout_sec/);
  expect(stdout).toMatch(/Unknown: first byte.*Not run against the real client/s);
  expect(JSON.parse((await inProcess("clients", "--json")).stdout)).toHaveLength(11);
  expect(await inProcess("clients", "cursor")).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/There are:/),
  });
});
