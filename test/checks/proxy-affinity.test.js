import { randomUUID } from "node:crypto";
import { expectFinding, finding, inStyles } from "../support/checking.js";
import { waiting } from "../support/concurrent.js";
import { startFixture } from "../support/fixture.js";
import { applyFix, STICK_TABLE, startProxy } from "../support/proxies.js";

const NGINX = ["proxy_http_version 1.1;"];
const HAPROXY = ["option http-no-delay", "balance roundrobin"];
const COOKIE = [...HAPROXY, "cookie SRV insert indirect nocache"];
const ANY = /^per-/;

// How sessions are lost on Streamable HTTP and on legacy SSE, which sends no session header.
// biome-ignore format: one set-up a line
const ROWS = [
  ["nginx", "round robin", NGINX, "per-request", "per-request"],
  ["HAProxy", "round robin", HAPROXY, "per-request", "per-request"],
  ["Caddy", "random choice", [], "per-request", "per-request"],
  ["nginx", "a hash of the session", [...NGINX, "hash $http_mcp_session_id;"], "per-session", ANY],
  ["HAProxy", "a hash of the session", [HAPROXY[0], "balance hdr(mcp-session-id)"], "per-session", ANY],
  ["Caddy", "a hash of the session", ["lb_policy header Mcp-Session-Id"], "per-session", ANY],
  ["HAProxy", "TCP round robin", ["mode tcp", "balance roundrobin"], "per-connection", "per-connection"],
  ["HAProxy", "a cookie", COOKIE, "needs-cookies", "needs-cookies"],
  ["HAProxy", "a cookie that the client keeps", COOKIE, undefined, undefined, { cookies: true }],
  ["nginx", "ip_hash", [...NGINX, "ip_hash;"]],
  ["HAProxy", "a stick table", [...HAPROXY, ...STICK_TABLE], undefined, "per-request"],
];

const startPair = (style) =>
  Promise.all(["a", "b"].map((name) => startFixture(style, { streamHeaders: { "x-pod": name } })));

for (const [style, product, name, lines, sessions, legacy, target] of inStyles(ROWS, [
  "sessions",
  "legacy",
  "modern",
])) {
  const pattern = { sessions, legacy }[style];
  waiting(`${style}: ${product} with ${name}: ${pattern ?? "works"}`, async (context) => {
    const servers = await startPair(style);
    const through = async (config) =>
      finding("instances", await startProxy(context, product, config, servers), { target });
    const found = await through(lines);
    if (pattern === undefined) return expectFinding(found, "pass");
    expectFinding(found, "fail", { pattern: context.expect.stringMatching(pattern) });
    expectFinding(await through(applyFix(product, lines, found.fix)), "pass");
  });
}

for (const [product, lines, status, instancesSeen] of [
  ["nginx", [...NGINX, "ip_hash;"], "not-tested", 1],
  ["HAProxy", [...HAPROXY, ...STICK_TABLE], "pass", 2],
]) {
  waiting(`${product} shows ${instancesSeen} of 2 expected instances`, async (context) => {
    const proxy = await startProxy(context, product, lines, await startPair("sessions"));
    const options = { expectInstances: 2, target: { instanceHeader: "x-pod" } };
    expectFinding(await finding("instances", proxy, options), status, { instancesSeen });
  });
}

waiting(
  "HAProxy's table cuts long session ids to one key, until the fix is applied",
  async (context) => {
    const transportOptions = { sessionIdGenerator: () => "e".repeat(200) + randomUUID() };
    const servers = await Promise.all(
      [1, 2].map(() => startFixture("sessions", { transportOptions })),
    );
    const through = async (config) =>
      finding("instances", await startProxy(context, "HAProxy", config, servers));
    const lines = [...HAPROXY, ...STICK_TABLE];
    const found = await through(lines);
    expectFinding(found, "fail", { pattern: "colliding-ids" });
    expectFinding(await through(applyFix("HAProxy", lines, found.fix)), "pass");
  },
);
