import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import { describe, expect, test } from "vitest";
import { capacity, compare, run, soak } from "../../src/index.ts";
import { waiting } from "../support/concurrent.js";
import { failureCounts, findingOf, listen, scratch, serveHttp } from "../support/context.js";
import { faultyHandler, LINE_FAULTS, MESSAGE_FAULTS, SOCKET_FAULTS } from "../support/faults.js";
import { execute, LAUNCHER } from "../support/programs.js";

/** What becomes of a call, unless its transport has an exception below. */
const OUTCOMES = {
  "too-large": [
    "an endless message",
    "a result nested 100,000 deep",
    "endless data lines",
    "endless data lines among comments",
    "endless lines of no field",
    "a gzip bomb",
    "a gzip bomb of events",
  ],
  protocol: [
    "invalid UTF-8",
    "a deep id",
    "a deep batch",
    "endless broken JSON",
    "an endless acknowledgement",
    "an endless status line",
    "an endless header",
    "endless headers",
    "endless trailers",
    "no HTTP",
    "an upgrade that nobody asked for",
  ],
  "rpc-error": ["a deep error", "a new error text each time"],
  http: [
    "a gzip bomb as an error",
    "an endless error page",
    "an endless redirect",
    "an endless redirect with endless bodies",
  ],
  "stream-cut": [
    "a reset before the head",
    "a reset after the head",
    "a reset in the body",
    "a cut in the head",
    "a cut in a last body",
    "a body shorter than its length",
  ],
  timeout: [
    "silence",
    "one byte a second",
    "a head of one byte a second",
    "endless early hints",
    "endless comments",
    "endless blank lines",
  ],
  ok: [
    "a reply sent twice",
    "a response sent twice",
    "a deep result",
    "deep notifications",
    "padding after gzip",
  ],
};
const faultsOf = (...outcomes) => outcomes.flatMap((outcome) => OUTCOMES[outcome]);

const TRANSPORTS = {
  events: { has: () => true },
  JSON: {
    has: (fault) => fault in MESSAGE_FAULTS,
    except: { "a reply sent twice": "protocol", "deep notifications": "protocol" },
  },
  "HTTP/2": { kind: "sessions", http2: true, has: (fault) => !(fault in SOCKET_FAULTS) },
  // On a shared stream, what names no call can fail none.
  "legacy SSE": {
    has: (fault) => fault in MESSAGE_FAULTS || (fault in LINE_FAULTS && !/JSON/.test(fault)),
    except: { "a deep id": "timeout", "a deep batch": "timeout" },
  },
};

async function startFaulty(kind, faults, { step, http2 } = {}) {
  const create = http2 ? createHttp2Server : createServer;
  const { origin } = await listen(create(faultyHandler(kind, faults, step)));
  return { url: origin, http2 };
}

const call = (target, load) =>
  run({ target, tool: "work", load: { clients: 1, timeout: "20s", maxMessage: "300KB", ...load } });

describe.each(Object.entries(TRANSPORTS))("on %s", (name, { kind = name, http2, has, except }) => {
  const all = Object.entries(OUTCOMES)
    .flatMap(([outcome, faults]) => faults.map((fault) => [fault, except?.[fault] ?? outcome]))
    .filter(([fault]) => has(fault));

  for (const [fault, outcome] of all.filter(([, one]) => one !== "timeout")) {
    test(`${fault} gives ${outcome}`, async () => {
      const target = await startFaulty(kind, [fault], { http2 });
      const maxMessage = /deep/.test(fault) ? "2MB" : "300KB";
      const result = await call(target, { count: 1, maxMessage });
      expect(failureCounts(result)).toEqual(outcome === "ok" ? {} : { [outcome]: 1 });
      expect(result.calls.total).toBe(1);
    });
  }

  test("what never ends times out", async () => {
    const faults = all.filter(([, outcome]) => outcome === "timeout").map(([fault]) => fault);
    const count = faults.length;
    const target = await startFaulty(kind, faults, { http2 });
    const result = await call(target, { clients: count, count, timeout: "1s" });
    expect(failureCounts(result)).toEqual({ timeout: count });
  });
});

test("a reply sent twice is counted once, with a warning", async () => {
  const result = await call(await startFaulty("events", ["a reply sent twice"]), { count: 3 });
  expect(result.calls).toMatchObject({ total: 3, ok: 3 });
  expect(findingOf(result, "unknown-id").evidence.count).toBe(3);
});

test("a new error text on every call keeps the result small", async () => {
  const target = await startFaulty("JSON", ["a new error text each time"]);
  const [few, many] = [await call(target, { count: 100 }), await call(target, { count: 1000 })];
  expect(failureCounts(many)).toEqual({ "rpc-error": 1000 });
  expect(JSON.stringify(many).length).toBeLessThan(1.5 * JSON.stringify(few).length);
});

test("a new cookie on every call does not grow the requests", async () => {
  const handle = faultyHandler("JSON", ["a new cookie each time"]);
  const counts = [];
  const { origin: url } = await serveHttp((request, out) => {
    counts.push(request.headers.cookie?.split(";").length ?? 0);
    return handle(request, out);
  });
  expect((await call({ url, cookies: true }, { count: 30 })).calls.ok).toBe(30);
  expect(Math.max(...counts)).toBe(50);
});

for (const [fault, reason] of [
  ["an endless message", /larger than --max-message/],
  ["an endless header", /not valid HTTP/],
  ["an endless error page", /HTTP 503/],
  ["a reset before the head", /connection ended/],
]) {
  waiting(`${fault} on the GET stream fails no call, and is named`, async () => {
    const target = await startFaulty("sessions", [fault], { step: "GET" });
    const result = await call(target, { rate: 2, count: 4, maxMessage: "10KB" });
    expect(result.calls.ok).toBe(4);
    expect(findingOf(result, "stream-dropped").summary).toMatch(reason);
  });
}

waiting("every study counts what a server with many faults did", async () => {
  const faults = faultsOf("too-large", "http", "stream-cut");
  const target = await startFaulty("events", faults);
  const load = { clients: 2, rate: 10, duration: "1s", maxMessage: "100KB" };
  const scenario = { target, tool: "work", load };
  const [soaked, compared, searched] = await Promise.all([
    soak(scenario),
    compare([scenario, scenario], { rounds: 2 }),
    capacity({ ...scenario, load: { ...load, rate: undefined } }, { maxRate: 10 }),
  ]);
  for (const { calls } of [soaked, ...compared.sides]) {
    expect(calls.failed).toBeGreaterThan(0);
    expect(calls).toMatchObject({ ok: 0, failed: calls.total });
  }
  expect([soaked, compared, searched].map(({ verdict }) => verdict)).toEqual(Array(3).fill("fail"));
});

waiting("tiny chunks and short lines take no more memory than their bytes", async () => {
  const faults = [
    "an endless body in tiny chunks",
    "an endless event in tiny chunks",
    "endless data lines",
    "endless data lines among comments",
  ];
  const { url } = await startFaulty("events", faults);
  const file = scratch()("result.json");
  const flags = ["--tool", "work", "-c", "4", "-n", "4", "--max-message", "2MB", "-o", file];
  const node = [process.execPath, "--max-old-space-size=64"];
  expect((await execute([...node, LAUNCHER, "run", url, ...flags])).code).toBe(1);
  expect(failureCounts(JSON.parse(readFileSync(file)))).toEqual({ "too-large": 4 });
});
