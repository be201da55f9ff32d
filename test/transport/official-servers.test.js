import autocannon from "autocannon";
import { expect, test } from "vitest";
import { body, HEADERS } from "../../bench/peers/request.js";
import { run } from "../../src/index.ts";
import { waiting } from "../support/concurrent.js";
import { failureCounts, findingOf } from "../support/context.js";
import { startEverything } from "../support/everything.js";
import { startSdk } from "../support/sdk.js";

const SERVERS = [
  ["v2 modern", "streamable-http", "2026-07-28"],
  ["v2 sessions", "streamable-http", "2025-11-25"],
  ["v1 sessions", "streamable-http", "2025-11-25"],
  ["v1 JSON sessions", "streamable-http", "2025-11-25"],
  ["v1 resumable", "streamable-http", "2025-11-25"],
  ["v1 stateless", "streamable-http", "2025-11-25"],
  ["v1 legacy SSE", "legacy-sse", "2025-11-25"],
  ["v1 stdio", "stdio", "2025-11-25"],
  ["v2 stdio", "stdio", "2026-07-28"],
];

test.each(SERVERS)(
  "%s is detected, and counts the calls that we report",
  async (kind, transport, protocolVersion) => {
    const { target, seen } = await startSdk(kind);
    const result = await run({
      target,
      tool: "echo",
      load: { clients: target.url ? 2 : 1, duration: "100ms" },
    });
    expect(result.target).toMatchObject({ transport, protocolVersion });
    expect(result.calls).toMatchObject({ total: seen().calls, ok: seen().calls, failed: 0 });
    expect(result.verdict).toBe("pass");
    expect(new Set(seen().tokens).size).toBe(result.calls.total);
  },
);

test.each(["streamableHttp", "sse", "stdio"])(
  "server-everything over %s counts the calls that we report",
  async (mode) => {
    const { target, seen } = await startEverything(mode);
    const load = { clients: mode === "stdio" ? 1 : 2, rate: 100, count: 20 };
    const args = { duration: 0.1, steps: 2 };
    const result = await run({ target, tool: "trigger-long-running-operation", args, load });
    expect(result.calls).toMatchObject({ total: 20, ok: 20 });
    expect(seen().calls).toBe(20);
    expect(result.eventGapMs.count).toBe(40);
  },
);

/** Skips the processes that detection would start. */
async function startKnown(kind) {
  const { target, ...rest } = await startSdk(kind);
  const [, , protocol] = SERVERS.find(([one]) => one === kind);
  return { target: { ...target, protocol }, ...rest };
}

test.each(["v2 modern", "v1 sessions", "v1 legacy SSE"])(
  "%s: isError is a tool error",
  async (kind) => {
    const { target } = await startKnown(kind);
    const result = await run({ target, tool: "fail", load: { clients: 1, count: 5 } });
    expect(failureCounts(result)).toEqual({ "tool-error": 5 });
    expect(result.failures["tool-error"].examples[0].message).toBe("the tool failed: it broke");
    expect(result).toMatchObject({ verdict: "fail", latencyMs: null });
  },
);

test.each(["v1 sessions", "v1 legacy SSE", "v1 stdio"])(
  "%s has its requests answered",
  async (kind) => {
    const { target, seen } = await startKnown(kind);
    const result = await run({ target, tool: "ask", load: { clients: 1, count: 2 } });
    expect(result.calls.ok).toBe(2);
    expect(seen().answers).toEqual([{}, { roots: [] }, { action: "decline" }, -32601]);
    expect(findingOf(result, "canned-answer").evidence.count).toBe(2);
  },
);

test.each(["v2 modern", "v2 stdio"])(
  "%s: the rounds of input_required are one call",
  async (kind) => {
    const { target, seen } = await startKnown(kind);
    const result = await run({ target, tool: "confirm", load: { clients: 1, count: 3 } });
    expect(result.calls).toMatchObject({ total: 3, ok: 3 });
    expect(seen()).toMatchObject({ calls: 6, answers: { sure: { action: "decline" } } });
  },
);

test("annotated arguments travel as Mcp-Param headers", async () => {
  const { target, requests } = await startSdk("v2 modern");
  const args = { region: "Zürich", limits: { rows: 5 } };
  const result = await run({ target, tool: "routed", args, load: { clients: 1, count: 1 } });
  expect(result.calls.ok).toBe(1);
  expect(requests.at(-1).headers).toMatchObject({
    "mcp-name": "routed",
    "mcp-param-region": "=?base64?WsO8cmljaA==?=",
    "mcp-param-rows": "5",
  });
});

test("a server that asks to be polled is resumed, and nothing is sent twice", async () => {
  const { target, seen, requests } = await startSdk("v1 resumable");
  const result = await run({ target, tool: "poll", load: { clients: 2, count: 6 } });
  expect(result.calls).toMatchObject({ total: 6, ok: 6 });
  expect(seen().calls).toBe(6);
  expect(requests.filter(({ headers }) => headers["last-event-id"]).length).toBe(6);
  // The priming event came at once, and is no first event.
  expect(result.firstEventMs.min).toBeGreaterThan(150);
});

test("each session opens its GET stream and ends with DELETE", async () => {
  const { target, seen, requests } = await startSdk("v1 sessions");
  await run({ target, load: { clients: 3, rate: 20, count: 6 } });
  expect(requests.filter(({ method }) => method === "GET").length).toBe(3);
  expect(seen().deleted).toBe(4);
  expect(seen().sessions.size).toBe(0);
});

test("405 for the GET stream is no failure, and is not asked again", async () => {
  const before = ({ method }, response) => method === "GET" && response.writeHead(405).end();
  const { target, requests } = await startSdk("v1 sessions", { before });
  const result = await run({ target, load: { clients: 1, rate: 20, duration: "500ms" } });
  expect(
    result.findings.filter(({ id, status }) => id !== "generator" && status !== "pass"),
  ).toEqual([]);
  expect(requests.filter(({ method }) => method === "GET").length).toBe(1);
});

test.each([
  ["v1 sessions", false],
  ["v1 legacy SSE", false],
  ["v1 stateless", true],
  ["v2 modern", true],
])("the result says whether %s is stateless", async (kind, isStateless) => {
  const { target } = await startSdk(kind);
  const result = await run({ target, load: { clients: 1, count: 1 } });
  expect(result.target.isStateless).toBe(isStateless);
});

test("a server with two eras says so, and --protocol picks the older", async () => {
  const { target } = await startSdk("v2 modern");
  const load = { clients: 1, count: 1 };
  const newer = await run({ target, load });
  expect(newer.notes.join()).toContain("--protocol 2025-11-25");
  const older = await run({ target: { ...target, protocol: "2025-06-18" }, load });
  expect(older).toMatchObject({ verdict: "pass", target: { protocolVersion: "2025-06-18" } });
  const only = await startSdk("v2 modern", { options: { legacy: "reject" } });
  expect((await run({ target: only.target, load })).target.otherProtocolVersion).toBeUndefined();
});

test.each([
  ["v1 sessions", (sessions) => sessions.clear(), "session-lost"],
  [
    "v1 legacy SSE",
    (sessions) => Promise.all([...sessions.values()].map((one) => one.close())),
    "stream-cut",
  ],
])(
  "%s: a lost session fails one call, and the client opens another",
  async (kind, lose, failure) => {
    const { target, seen } = await startSdk(kind);
    const running = run({
      target,
      tool: "slow",
      args: { endMs: 50 },
      load: { clients: 2, count: 30 },
    });
    await expect.poll(() => seen().calls, { interval: 1, timeout: 20_000 }).toBeGreaterThan(5);
    await lose(seen().sessions);
    const result = await running;
    expect(Object.keys(result.failures)).toContain(failure);
    expect(result.calls).toMatchObject({ total: 30, failed: 2 });
    expect(result.handshakes).toMatchObject({ ok: 4, failed: 0 });
  },
);

waiting("autocannon agrees on throughput", async () => {
  const { target, url } = await startSdk("v2 modern");
  const args = { endMs: 100 };
  const request = JSON.parse(body(1));
  Object.assign(request.params, { name: "slow", arguments: args });
  const headers = { ...HEADERS, "mcp-name": "slow" };
  // At the same time, so that a busy machine slows both alike.
  const [ours, theirs] = await Promise.all([
    run({ target, tool: "slow", args, load: { clients: 4, duration: "3s" } }),
    autocannon({
      url,
      connections: 4,
      duration: 3,
      method: "POST",
      headers,
      body: JSON.stringify(request),
    }),
  ]);
  expect(theirs.non2xx).toBe(0);
  const ratio = ours.calls.perSecond / (theirs.requests.total / theirs.duration);
  expect(ratio).toBeGreaterThan(0.8);
  expect(ratio).toBeLessThan(1.25);
});

for (const kind of ["v2 modern", "v1 sessions", "v1 legacy SSE", "v1 stdio", "v2 stdio"]) {
  waiting(`${kind}: a call that times out is cancelled on the server`, async ({ expect }) => {
    const { target, seen } = await startKnown(kind);
    // It is also the limit for a process to start.
    const timeoutMs = kind.endsWith("stdio") ? 5000 : 2000;
    const load = { clients: 1, count: 1, timeout: `${timeoutMs}ms` };
    const result = await run({ target, tool: "slow", args: { endMs: 30_000 }, load });
    expect(failureCounts(result)).toEqual({ timeout: 1 });
    expect(result.latencyMs.min).toBeGreaterThanOrEqual(timeoutMs);
    await expect.poll(() => seen().cancelled, { timeout: 10_000 }).toBe(1);
  });
}
