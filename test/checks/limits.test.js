import express from "express";
import { expect } from "vitest";
import { nextSize } from "../../src/checks/judges/sizes.ts";
import { expectFinding, finding, reproduce } from "../support/checking.js";
import { alone, waiting } from "../support/concurrent.js";
import { serveHttp } from "../support/context.js";
import { startFixture } from "../support/fixture.js";
import { applyFix, startProxy } from "../support/proxies.js";
import { event, openStream, RESULT, response, routine, sendJson } from "../support/scripted.js";

const ECHO = { echoTool: "echo", target: { protocol: "2026-07-28" } };
const TOOLS = [
  { name: "echo", inputSchema: { type: "object", properties: { text: { type: "string" } } } },
];

const near = (bytes) => expect.toSatisfy((found) => found <= bytes && found > 0.94 * bytes);

alone("any limit is found to 5% in a dozen tries", () => {
  for (let limit = 1001; limit < 4e6; limit *= 1.37) {
    let [ok, failed, tries] = [0, undefined, 0];
    for (let bytes = nextSize(ok, failed); bytes; bytes = nextSize(ok, failed), tries++) {
      if (bytes <= limit) ok = bytes;
      else failed = bytes;
    }
    expect([ok, tries]).toEqual([near(limit), expect.toSatisfy((count) => count <= 12)]);
  }
});

/** An Express server with this body limit, whose tool answers through `reply(text, send, out)`. */
async function startExpress(limit, reply = (said, send) => send(said)) {
  const app = express().set("env", "test").use(express.json({ limit }));
  app.post("/mcp", ({ body }, out) => {
    const { id, method, params } = body;
    if (method !== "tools/call")
      return sendJson(
        out,
        response(id, method === "tools/list" ? { tools: TOOLS } : routine(body)),
      );
    const send = (text, more) =>
      openStream(out).end(
        event(response(id, { ...RESULT, content: [{ type: "text", text }], ...more })),
      );
    reply(params.arguments.text, send, out);
  });
  const { origin, port } = await serveHttp(app);
  return { url: `${origin}/mcp`, port };
}

waiting("limits: an SDK server takes all that is tried", async () =>
  expectFinding(
    await finding("limits", await startFixture("sessions"), { echoTool: "echo" }),
    "pass",
    { largestBytes: 4e6 },
  ),
);

waiting(
  "limits: Express's default is named, though nginx passes the refusal on",
  async (context) => {
    const through = async (limit) =>
      finding(
        "limits",
        await startProxy(
          context,
          "nginx",
          ["client_max_body_size 0;"],
          [await startExpress(limit)],
        ),
        ECHO,
      );
    const found = await through(undefined);
    expectFinding(
      found,
      "warn",
      { limit: "request", setBy: "server", largestBytes: near(102_400) },
      /Express/,
    );
    expect(found.fix).not.toContain("nginx");
    expect((await reproduce(context, found)).stdout).toMatch(/^HTTP\/1.1 413/);
    expectFinding(await through(/limit: "(\w+)"/.exec(found.fix)[1]), "pass", {
      largestBytes: 4e6,
    });
  },
);

waiting("limits: nginx's own is named, and its default is no alarm", async (context) => {
  const server = await startExpress("16mb");
  const through = async (lines) =>
    finding("limits", await startProxy(context, "nginx", lines, [server]), ECHO);
  const lines = ["client_max_body_size 200k;"];
  const found = await through(lines);
  expectFinding(
    found,
    "warn",
    { limit: "request", setBy: "proxy", largestBytes: near(204_800) },
    /nginx/,
  );
  expectFinding(await through(applyFix("nginx", lines, found.fix)), "pass", { largestBytes: 4e6 });
  expectFinding(await through([]), "pass", { setBy: "proxy", largestBytes: near(2 ** 20) });
});

// biome-ignore format: a table
for (const [name, reply, status, evidence] of [
  ["is cut", (said, send, out) => (said.length > 1.5e6 ? out.destroy() : send(said)), "warn", { limit: "reply", largestBytes: near(1.5e6) }],
  ["is shortened", (said, send) => send(said.slice(0, 65_536)), "warn", { limit: "reply", largestBytes: near(65_536) }],
  ["is the tool's refusal", (said, send) => (said.length > 5000 ? send("too long", { isError: true }) : send(said)), "not-tested", {}],
]) {
  waiting(`limits: a large reply that ${name}`, async () =>
    expectFinding(await finding("limits", await startExpress("16mb", reply), ECHO), status, evidence));
}
