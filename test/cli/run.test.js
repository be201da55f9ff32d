import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { freePort, scratch, serveHttp, supportFile } from "../support/context.js";
import { cli, execute, LAUNCHER } from "../support/programs.js";
import { startSdk } from "../support/sdk.js";

test("the summary gives the verdict first, in 80 columns and without colour in a pipe", async () => {
  const { url } = await startSdk("v2 modern");
  const { code, stdout, stderr } = await cli(
    "run",
    url,
    "--tool",
    "echo",
    "-d",
    "1200ms",
    "--assert",
    "p(99)<5000",
  );
  expect(code).toBe(0);
  expect(stdout).toMatch(/^PASS .*p99 < 5000ms.*\nlatency .*\nfirst event .*█.*--rate/s);
  expect(Math.max(...stdout.split("\n").map((line) => line.length))).toBeLessThanOrEqual(80);
  expect(stdout + stderr).not.toContain("\u001b");
  expect(stderr).toMatch(/^1 s: [\d,]+ ok/m);
});

test("--json and -o give the same result, and a missed threshold exits 1", async () => {
  const { url } = await startSdk("v2 modern");
  const file = scratch()("result.json");
  const slow = ["--tool", "slow", "--args", '{"endMs":500}', "-n", "3", "--assert", "p50 < 10ms"];
  const { code, stdout } = await cli("run", url, ...slow, "--json", "-o", file);
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({
    schemaVersion: 1,
    kind: "run",
    verdict: "fail",
    calls: { ok: 3 },
  });
  expect(readFileSync(file, "utf8")).toBe(stdout);
});

test("with no tool named, no tool is called", async () => {
  const { url, requests } = await startSdk("v2 modern");
  expect((await cli("run", url, "-n", "5")).code).toBe(0);
  const methods = new Set(requests.map(({ headers }) => headers["mcp-method"]).filter(Boolean));
  expect(methods).toEqual(new Set(["server/discover", "tools/list"]));
});

test("Ctrl-C gives the partial result, and ends the sessions", async () => {
  const { url, seen } = await startSdk("v1 sessions");
  const file = scratch()("partial.json");
  const running = cli("run", url, "--tool", "echo", "-R", "50", "-d", "50s", "-o", file);
  await expect.poll(() => seen().calls, { timeout: 20_000 }).toBeGreaterThan(10);
  running.child.kill("SIGINT");
  expect(await running).toMatchObject({
    code: 130,
    stdout: expect.stringMatching(/^INCONCLUSIVE/),
  });
  const result = JSON.parse(readFileSync(file));
  expect(result).toMatchObject({
    verdict: "inconclusive",
    complete: false,
    calls: { ok: seen().calls },
  });
  expect(seen().sessions.size).toBe(0);
});

test("Ctrl-C ends a detection that hangs", async () => {
  let asked = false;
  const { origin } = await serveHttp(() => {
    asked = true;
  });
  const running = cli("run", origin);
  await expect.poll(() => asked, { timeout: 20_000 }).toBe(true);
  running.child.kill("SIGINT");
  expect(await running).toMatchObject({ code: 130, stdout: "" });
});

test("--trace logs the first exchanges and the failing ones", async () => {
  let calls = 0;
  const before = ({ headers }, out) =>
    headers["mcp-name"] && ++calls === 150 && out.writeHead(502).end("upstream gone");
  const { url } = await startSdk("v2 modern", { before });
  const file = scratch()("trace.jsonl");
  await cli("run", url, "--tool", "echo", "-c", "1", "-n", "200", "--trace", file);
  const entries = readFileSync(file, "utf8").trim().split("\n").map(JSON.parse);
  expect(entries.length).toBeLessThan(70);
  const kinds = entries
    .find(({ method }) => method === "tools/call")
    .wire.map((line) => Object.keys(line)[1]);
  expect(kinds).toEqual(["sent", "request", "response", "received"]);
  expect(entries.at(-1)).toMatchObject({ outcome: "http", message: "HTTP 502: upstream gone" });
});

describe("exits 2 with one message", () => {
  const refused = async (running, message) => {
    const { code, stdout, stderr } = await running;
    expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
    expect(stderr).toMatch(message);
    expect(stderr).not.toMatch(/^\s+at /m);
  };
  const answering = async (status) =>
    (await serveHttp((_, out) => out.writeHead(status).end("<h1>No</h1>"))).origin;

  test("for a closed port", async () =>
    refused(cli("run", `http://127.0.0.1:${await freePort()}`), /ECONNREFUSED.*\nNothing listens/));
  test("for a 401", async () =>
    refused(cli("run", await answering(401)), /HTTP 401: No\n.*Authorization/));
  test("for a wrong path", async () =>
    refused(cli("run", await answering(404)), /HTTP 404.*\n.*\/mcp or \/sse/));
  test("for a missing command", () =>
    refused(cli("run", "--", "no-such-server"), /ENOENT\n.*not found/));

  test("for too few descriptors", () =>
    refused(
      execute([
        "sh",
        "-c",
        'ulimit -n 200; exec "$@"',
        "-",
        process.execPath,
        LAUNCHER,
        "run",
        "http://127.0.0.1:9",
        "-c",
        "500",
      ]),
      /too few file descriptors.*ulimit -n/,
    ));

  test("for a misspelt tool or bad arguments, before any call", async () => {
    const { url, seen } = await startSdk("v1 sessions");
    await refused(cli("run", url, "--tool", "ecoh"), /no tool "ecoh". Did you mean "echo"\?/);
    await refused(
      cli("run", url, "--tool", "slow", "--args", '{"endms":1}'),
      /required property "endMs".*Did you mean "endMs"/s,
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
  ])("for %j", (flags, message) =>
    refused(cli("run", "http://127.0.0.1:9/mcp", ...flags), message),
  );
});

describe("secrets reach no output", () => {
  async function everythingWritten(args, env) {
    const file = scratch();
    const outputs = ["-o", file("result.json"), "--trace", file("trace")];
    const { stdout, stderr } = await execute(
      [process.execPath, LAUNCHER, "run", "-n", "8", "-c", "2", ...outputs, ...args],
      { env },
    );
    return [stdout, stderr, readFileSync(file("result.json")), readFileSync(file("trace"))].join(
      "\n",
    );
  }

  test.each(["v1 sessions", "v1 legacy SSE"])(
    "when %s echoes the request in an error",
    async (kind) => {
      const sessionIds = new Set();
      const before = (request, out) => {
        for (const id of server.seen().sessions.keys()) sessionIds.add(id);
        const echo = `${request.url} ${Object.values(request.headers).filter((value) => /SECRET|-.{4}-.{4}-/.test(value))}`;
        request.url = request.url.replace(/^\/SECRET\w+/, "");
        out.setHeader("set-cookie", "route=SECRETcookie; Path=/");
        return (
          server.seen().calls > 2 &&
          request.method === "POST" &&
          out.writeHead(500).end(`Refused ${echo}`)
        );
      };
      const server = await startSdk(kind, { before });
      const url = `http://me:SECRETpassword@127.0.0.1:${server.port}/SECRETpath0123456789/mcp?key=SECRETquery`;
      const written = await everythingWritten([
        url,
        "--tool",
        "echo",
        "--cookies",
        "-H",
        "X-Api-Key: SECRETheader",
      ]);
      expect(written).toContain("HTTP 500: Refused");
      for (const secret of ["SECRET", btoa("me:SECRETpassword"), ...sessionIds])
        expect(written).not.toContain(secret);
    },
  );

  test("when a stdio server echoes its arguments and environment", async () => {
    const command = [
      process.execPath,
      supportFile("scripted-stdio.js"),
      "tells",
      "--key=SECRETflag",
      "SECRETword",
    ];
    const written = await everythingWritten(["--tool", "work", "--", ...command], {
      SERVICE_LOGIN: "SECRETvariable",
    });
    expect(written).toContain("the tool failed: --key=*** *** ***");
    expect(written).not.toContain("SECRET");
  });
});
