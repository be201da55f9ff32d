import { expect, vi } from "vitest";
import {
  bothHolds,
  expectCutNear,
  expectFinding,
  finding,
  holding,
  inStyles,
  pinned,
  reproduce,
} from "../support/checking.js";
import { waiting } from "../support/concurrent.js";
import { startFixture, XAB } from "../support/fixture.js";
import { applyFix, startProxy } from "../support/proxies.js";

vi.setConfig({ maxConcurrency: 30 });

const LIMIT_MS = 5000;
const HOLD_MS = 7500;
const READ_TIMEOUT = ["proxy_http_version 1.1;", "proxy_read_timeout 5s;"];
const HOLDING = ["proxy_http_version 1.0;", "proxy_read_timeout 5s;"];
const comments = { keepAliveMs: 500 };

// biome-ignore format: one set-up a line
const ROWS = [
  ["nginx", "proxy_read_timeout", READ_TIMEOUT, "idle"],
  ["nginx", "proxy_read_timeout and comments", READ_TIMEOUT, "none", comments],
  ["nginx", "a cut that looks like an end", [...READ_TIMEOUT, "chunked_transfer_encoding off;"], "idle"],
  ["HAProxy", "timeout server", ["timeout server 5s", "timeout tunnel 1h"], "idle"],
  ["HAProxy", "timeout server and comments", ["timeout server 5s"], "none", comments],
  ["HAProxy", "timeout client and tunnel", ["timeout client 5s", "timeout tunnel 5s"], "none"],
  ["Caddy", "read_timeout", ["read_timeout 5s"], "idle"],
  ["Caddy", "read_timeout and comments", ["read_timeout 5s"], "none", comments],
  ["Caddy", "limits on headers and idle connections", ["response_header_timeout 5s", "timeouts { idle 5s }"], "none", comments],
  ["Caddy", "a write limit", ["timeouts { write 5s }"], "total"],
  ["Caddy", "a write limit and comments", ["timeouts { write 5s }"], "total", comments],
];

function expectSurvival([stream, call]) {
  expectFinding(stream, "pass", { survivedMs: HOLD_MS }, /a longer --hold tests more/);
  expectFinding(call, "pass");
}

for (const [style, product, name, lines, limit, settings] of inStyles(ROWS)) {
  waiting(`${style}: ${product} with ${name}: ${limit}`, async (context) => {
    const server = await startFixture(style, settings);
    const through = async (config) =>
      bothHolds(await startProxy(context, product, config, [server]), style, HOLD_MS);
    const findings = await through(lines);
    if (limit === "none") return expectSurvival(findings);
    for (const found of findings) {
      expectFinding(found, "fail", { limit });
      expectCutNear(found, LIMIT_MS);
    }
    expectSurvival(await through(applyFix(product, lines, findings[0].fix)));
  });
}

// A legacy stream never opens through a proxy that holds it, which is for `buffering` to say.
for (const [style] of inStyles([[]], ["modern", "sessions"])) {
  const longCall = (proxy) =>
    finding("long-call", proxy, { ...holding(HOLD_MS), target: pinned(style) });

  waiting(
    `${style}: nginx cuts a call that it holds, unless comments reach it`,
    async (context) => {
      const [quiet, talkative] = await Promise.all(
        [{}, comments].map(async (settings) =>
          longCall(
            await startProxy(context, "nginx", HOLDING, [await startFixture(style, settings)]),
          ),
        ),
      );
      expectFinding(quiet, "fail", { limit: "idle" });
      expectCutNear(quiet, LIMIT_MS);
      expectFinding(talkative, "pass");
    },
  );

  waiting(`${style}: comments do not help behind a hop that holds them`, async (context) => {
    const server = await startFixture(style, comments);
    const inner = await startProxy(context, "nginx", [HOLDING[0]], [server]);
    const found = await longCall(await startProxy(context, "nginx", READ_TIMEOUT, [inner]));
    expectFinding(found, "fail");
    expectCutNear(found, LIMIT_MS);
  });
}

for (const [product, lines] of [
  ["nginx", READ_TIMEOUT],
  ["HAProxy", ["timeout server 5s"]],
  ["Caddy", ["read_timeout 5s"]],
  ["Caddy", ["response_header_timeout 5s"]],
]) {
  waiting(`${product} with ${lines.at(-1)} times out a JSON reply`, async (context) => {
    const server = await startFixture("sessions", {
      transportOptions: { enableJsonResponse: true },
    });
    const through = async (config) =>
      finding("long-call", await startProxy(context, product, config, [server]), holding(HOLD_MS));
    const found = await through(lines);
    expectFinding(found, "fail", { limit: "unknown" });
    expectCutNear(found, LIMIT_MS);
    expectFinding(await through(applyFix(product, lines, found.fix)), "pass");
  });
}

waiting(
  "a legacy stream that is held and then cut is still a case of buffering",
  async (context) => {
    const proxy = await startProxy(context, "nginx", HOLDING, [await startFixture("legacy")]);
    expectFinding(await finding("buffering", proxy), "fail", {}, /endpoint event/);
  },
);

waiting("the curl lines of a cut stream meet the same cut", async (context) => {
  const server = await startFixture("sessions", { streamHeaders: XAB });
  const proxy = await startProxy(context, "nginx", READ_TIMEOUT, [server]);
  const found = await finding("idle-stream", proxy, holding(HOLD_MS));
  const PARTIAL_TRANSFER = 18;
  expect(await reproduce(context, found)).toMatchObject({ code: PARTIAL_TRANSFER });
});

for (const [product, lines, passesAborts] of [
  ["nginx", ["proxy_http_version 1.1;"], true],
  ["Caddy", [], true],
  ["Caddy", ["flush_interval -1"], false],
  ["HAProxy", [], false],
]) {
  waiting(`${product} [${lines}] passes on a disconnect: ${passesAborts}`, async (context) => {
    const server = await startFixture("sessions");
    const through = async (config) =>
      finding("recovery", await startProxy(context, product, config, [server]), { hold: "1s" });
    const found = await through(lines);
    if (passesAborts) return expectFinding(found, "pass", {}, /opened again/);
    expectFinding(found, "warn", { fault: "stream-not-reopened", status: 409 });
    expectFinding(await through(applyFix(product, lines, found.fix)), "pass", {}, /opened again/);
  });
}
