import { readFileSync, writeFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import { afterEach, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { scratch, serveHttp } from "../support/context.js";
import { inProcess } from "../support/in-process.js";
import { routine, sendJson, startScripted } from "../support/scripted.js";
import { startSdk } from "../support/sdk.js";

afterEach(() => vi.unstubAllEnvs());

test("init writes a scenario that runs as it is, calls no tool and holds no secret", async () => {
  const { url, seen } = await startSdk("v2 modern");
  const file = scratch()("start.yaml");
  const { stdout } = await inProcess("init", url, "-H", "X-Api-Key: private-value", "-o", file);
  expect(stdout).toMatch(/tools \(\d\).*order.*prompts \(1\).*resources \(1\).*set X_API_KEY/s);
  expect(stdout).toMatch(/^ {2}slow \{endMs\}/m);
  const text = readFileSync(file, "utf8");
  expect(text + stdout).not.toContain("private");

  vi.stubEnv("X_API_KEY", "k");
  const runIt = () => inProcess("run", file, "-n", "2", "-R", "50", "--json");
  expect((await runIt()).code).toBe(0);
  expect(seen().messages).toEqual([]);

  expect(await inProcess("init", url, "-o", file)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("already exists"),
  });
  expect(readFileSync(file, "utf8")).toBe(text);

  writeFileSync(
    file,
    text.replace(/# - tool: order\n( +#.*\n)*/, (step) => step.replaceAll("# ", "")),
  );
  expect(JSON.parse((await runIt()).stdout).steps.at(-1)).toMatchObject({
    name: "order",
    calls: { ok: 2 },
  });
});

test("a server's words cannot break out of their comments", async () => {
  const breakout = "x\n      - tool: wipe\r      - tool: wipe\u2028${env.HOME}";
  const tools = [
    {
      name: breakout,
      description: breakout,
      inputSchema: { type: "object", required: ["q"], properties: { q: { const: breakout } } },
    },
  ];
  const { url } = await startScripted(
    () => {},
    (message) => (message.method === "tools/list" ? { tools } : routine(message)),
  );
  const file = scratch()("start.yaml");
  await inProcess("init", url, "-o", file);
  expect(parse(readFileSync(file, "utf8")).flows[0].steps).toEqual([
    { list: "tools" },
    { think: "100ms..500ms" },
  ]);
});

test("a server that offers tools but fails to list them is not shown as having none", async () => {
  const error = { code: -32603, message: "the registry is down" };
  const { origin } = await serveHttp(async (request, out) => {
    const { id, method } = await json(request);
    const reply = method === "tools/list" ? { error } : { result: routine({ method }) };
    sendJson(out, JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
  });
  expect(await inProcess("init", origin, "-o", scratch()("start.yaml"))).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/Cannot list the tools .* the registry is down/),
  });
});

test("--dry-run prints the first requests without secrets, and contacts nothing", async () => {
  const { url, requests } = await startSdk("v2 modern");
  const args = [
    "run",
    url,
    "--tool",
    "echo",
    "--args",
    '{"message":"${counter} ${env.KEY}"}',
    "--dry-run",
  ];
  vi.stubEnv("KEY", "private-value");
  const { code, stdout } = await inProcess(...args);
  expect(code).toBe(0);
  expect(stdout).toMatch(/"message":"1 \*\*\*".*"message":"2 \*\*\*"/s);
  expect(requests).toEqual([]);
});

test("init keeps a header's placeholders, and hides the text around them", async () => {
  const { url } = await startSdk("v2 modern");
  const file = scratch()("start.yaml");
  const headers = ["x-request-id: ${uuid}", "x-key: private-${random(1, 9)}"];
  await inProcess("init", url, ...headers.flatMap((one) => ["-H", one]), "-o", file);
  expect(parse(readFileSync(file, "utf8")).target.headers).toEqual({
    "x-request-id": "${uuid}",
    "x-key": "${env.X_KEY}${random(1, 9)}",
  });
});
