// No healthy set-up may fail. CHECK_REPEATS=20 is the full trial, in which another process keeps a core busy.
import { spawn } from "node:child_process";
import { beforeAll, expect, vi } from "vitest";
import { range } from "../../src/core/numbers.ts";
import { inLanes } from "../../src/core/waiting.ts";
import { check } from "../../src/index.ts";
import { holding, inStyles, pinned, sampled } from "../support/checking.js";
import { waiting } from "../support/concurrent.js";
import { newBus, STYLES, startFixture } from "../support/fixture.js";
import { STICK_TABLE, startProxy } from "../support/proxies.js";
import { BUFFERING_ROWS, startRow } from "./buffering-rows.js";

const REPEATS = Number(process.env.CHECK_REPEATS ?? 1);
const LANES = Math.min(REPEATS, 4);
vi.setConfig({ maxConcurrency: Math.ceil(12 / LANES), testTimeout: 60_000 * REPEATS });

beforeAll(() => {
  // In a run of the whole suite, it would upset the timing of other files.
  if (process.env.CHECK_REPEATS === undefined) return;
  // Signal 0 only asks whether we still exist, so the loop cannot outlive us.
  const hog = spawn(process.execPath, ["-e", `for (;;) process.kill(${process.pid}, 0);`], {
    stdio: "ignore",
  });
  return () => hog.kill();
});

// One round of these is in proxy-buffering.test.js.
for (const [style, product, name, lines, verdict, settings = {}] of REPEATS > 1
  ? inStyles(BUFFERING_ROWS)
  : []) {
  if (!/streams|delayed/.test(settings[style] ?? verdict)) continue;
  waiting(`buffering on ${style}: ${product} with ${name}`, async (context) => {
    const findings = await Promise.all(
      range(REPEATS).map(await startRow(context, style, product, lines, settings)),
    );
    expect(findings.filter(({ status }) => !/pass|warn/.test(status))).toEqual([]);
  });
}

// Each has two instances that keep their sessions apart, and limits that a stream with keep-alives outlasts.
// biome-ignore format: one set-up a line
const DEPLOYMENTS = [
  ["nginx", ["proxy_buffering off;", "proxy_read_timeout 4s;", "ip_hash;"]],
  ["HAProxy", ["timeout server 4s", "balance source"]],
  ["HAProxy", ["timeout client 4s", "timeout tunnel 4s", "cookie SRV insert indirect nocache"], { cookies: true }],
  ["Caddy", ["read_timeout 4s", "response_header_timeout 4s", "timeouts { idle 4s }", "lb_policy ip_hash"]],
  ["HAProxy", STICK_TABLE, {}, ["sessions"]],
];

for (const [style, product, lines, client, styles = STYLES] of inStyles(sampled(DEPLOYMENTS, 3))) {
  if (!styles.includes(style)) continue;
  waiting(`a full check on ${style} through ${product} with ${lines.at(-1)}`, async (context) => {
    const found = [];
    await inLanes(LANES, range(REPEATS), async () => {
      const settings = { keepAliveMs: 500, bus: newBus() };
      const servers = await Promise.all(
        [settings, settings].map((one) => startFixture(style, one)),
      );
      const { url } = await startProxy(context, product, lines, servers);
      const target = { url, ...client, ...pinned(style) };
      const result = await check({ target, ...holding(5000), echoTool: "echo" });
      found.push(...result.findings);
    });
    expect(found.filter(({ status }) => status === "fail")).toEqual([]);
    const passed = (id) => found.filter((one) => one.id === id && one.status === "pass");
    for (const id of ["idle-stream", "long-call", "instances"])
      expect(passed(id).length, id).toBeGreaterThanOrEqual(0.9 * REPEATS);
  });
}
