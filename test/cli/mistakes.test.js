import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { freePort, scratch, serveHttp } from "../support/context.js";
import { inProcess } from "../support/in-process.js";
import { startSdk } from "../support/sdk.js";

async function expectRefusal(argv, message) {
  const { code, stdout, stderr } = await inProcess(...argv);
  expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
  expect(stderr).toMatch(message);
  expect(stderr).not.toMatch(/^\s+at |private/m);
}

const closedUrl = async () => `http://127.0.0.1:${await freePort()}/mcp`;

test("a closed port", async () =>
  expectRefusal(["run", await closedUrl()], /ECONNREFUSED.*\nNothing listens/));

test.each([
  [401, /HTTP 401: No\n.*Authorization/],
  [404, /HTTP 404.*\n.*\/mcp or \/sse/],
])("HTTP %i", async (status, message) => {
  const { origin } = await serveHttp((_, out) => out.writeHead(status).end("<h1>No</h1>"));
  await expectRefusal(["run", origin], message);
});

test("a misspelt tool or bad arguments are refused before any call", async () => {
  const { url, seen } = await startSdk("v1 sessions");
  await expectRefusal(["run", url, "--tool", "ecoh"], /no tool "ecoh". Did you mean "echo"\?/);
  await expectRefusal(
    ["run", url, "--tool", "slow", "--args", '{"endms":1}'],
    /Did you mean "endMs"/,
  );
  expect(seen().calls).toBe(0);
});

test.each([
  [["-d", "30", "-c", "0"], /--clients: "0" must be.*\n--duration: "30" has no unit/],
  [["--tool", "a", "--args", "{q:1}"], /--args is not JSON/],
  [["--tool", "a", "--args", '{"id":12345678901234567890}'], /too large to send exactly/],
  [["--args", "{}"], /--args: name the tool/],
  [["-H", "NoColon"], /--header: write it as/],
  [["-H", "A: b\r\nC: d"], /line break/],
  [["--assert", "p99{step:x} < 1s"], /no step "x"/],
  [["--stage", "5s:5", "-d", "5s"], /give no duration/],
  [["-R", "0"], /sends nothing/],
  [["--transport", "grpc"], /must be one of/],
  [["--shard", "5/4"], /part from 1 and a total/],
  [["--start-at", "2030-01-01 12:00"], /with its zone/],
  [["--stop-early"], /needs a threshold on each window/],
  [["-o", "result.txt"], /Cannot tell the format/],
  [["-o", "missing/result.json"], /no folder missing/],
  [["--", "KEY=private", "node"], /^The command after --: starts with NAME=value[^=]*$/],
  [["--", "node server.js private"], /one word with spaces/],
  [["--heder=private"], /unknown option '--heder'/],
  [["-Xprivate"], /unknown option '-X'\n--help lists/],
  [["--rps", "5"], /Did you mean --rate\?/],
  [["--durration", "private"], /Did you mean --duration\?/],
  [["--args", '{"q":', '"private"}'], /too many arguments.*quotes around/s],
])("run URL %j", async (flags, message) =>
  expectRefusal(["run", await closedUrl(), ...flags], message),
);

test.each([
  ["run", /^Name a target: mcp-soak run .*url/],
  ["check", /^Name a target: mcp-soak check/],
  ["http://me:private@localhost/mcp", /command comes before the target/],
  ["chek", /Did you mean check/],
  ["run mcp.example.com/mcp", /must start with http/],
  ["run --tool echo npx -y server", /Put -- before/],
  ["run -- no-such-server", /ENOENT.*\n.*not found/],
  ["run -- no-such-server --tool echo", /^--tool comes after --/],
  ["run --tool echo -- no-such-server --tool own", /ENOENT/],
  ["run --tool echo -- no-such-server --assert p99<1s", /^--assert comes after --/],
  ["serve --port http", /--port: "http" must be a number/],
  ["serve --host=", /--host: it is empty/],
])("mcp-soak %s", (line, message) => expectRefusal(line.split(" "), message));

test.each(["run", "check", "init"])(
  "%s takes no script or command line for a scenario",
  async (name) => {
    const script = scratch()("server.js");
    writeFileSync(script, "console.log(1);");
    for (const target of [script, "node server.js --key private"])
      await expectRefusal([name, target], /Put -- before a stdio server's command/);
  },
);

test("a local address needs no scheme, and its secrets are still masked", async () => {
  const { port } = await startSdk("v2 modern");
  const target = `127.0.0.1:${port}/mcp?key=private`;
  const { stdout } = await inProcess("run", target, "-n", "1", "--json");
  expect(JSON.parse(stdout).calls.ok).toBe(1);
  expect(stdout).not.toContain("private");
});
