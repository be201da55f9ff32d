import { symlinkSync } from "node:fs";
import { delimiter } from "node:path";
import { expect, vi } from "vitest";
import { CHECK_IDS } from "../../src/checks/harness/ids.ts";
import { startServerProcess } from "../../src/demo/process.ts";
import { startRelay } from "../../src/demo/relay.ts";
import { check, run } from "../../src/index.ts";
import { expectFinding, finding, pinned, reproduce, sampled } from "../support/checking.js";
import { waiting } from "../support/concurrent.js";
import { findingOf, onTestFinished, scratch, supportFile } from "../support/context.js";
import { startFixture } from "../support/fixture.js";
import { cli, execute, LAUNCHER } from "../support/programs.js";
import { eventStore } from "../support/sdk-handlers.js";

vi.setConfig({ maxConcurrency: 6 });

async function startBuiltIn() {
  const server = await startServerProcess();
  onTestFinished(server.stop);
  return server;
}

async function relayTo(servers, faults) {
  const relay = await startRelay(
    servers.map(({ origin }) => origin),
    faults,
  );
  onTestFinished(relay.stop);
  return { url: `${relay.origin}/mcp` };
}

const idsWith = ({ findings }, status) =>
  findings.filter((one) => one.status === status).map(({ id }) => id);

const PATHS = [
  ["/mcp", []],
  ["/sse", ["eras"]],
];

for (const [path, warned] of sampled(PATHS, 2)) {
  waiting(`a full check of the built-in server at ${path} passes`, async () => {
    const { code, stdout, stderr } = await cli(
      "check",
      (await startBuiltIn()).origin + path,
      "--hold",
      "2s",
      "--json",
    );
    const result = JSON.parse(stdout);
    expect(result.findings.map(({ id }) => id)).toEqual(CHECK_IDS);
    expect(idsWith(result, "fail")).toEqual([]);
    expect(idsWith(result, "warn")).toEqual(expect.arrayContaining(warned));
    expect(idsWith(result, "not-tested")).toEqual(["resume", "auth", "cors"]);
    expect(stderr).toMatch(/connect.*long-call/s);
    expect(code).toBe(0);
  });
}

for (const [id, servers, faults, evidence] of [
  ["buffering", 1, { buffers: true }, { cause: "proxy" }],
  ["idle-stream", 1, { idleMs: 2000 }, { limit: "idle" }],
  ["instances", 2, {}, { pattern: "per-request", instancesSeen: 2 }],
]) {
  waiting(`the demo's ${id} fault is caught`, async () => {
    const relay = await relayTo(
      await Promise.all(Array.from({ length: servers }, startBuiltIn)),
      faults,
    );
    expectFinding(await finding(id, relay, { hold: "3s" }), "fail", evidence);
  });
}

waiting(
  "no secret is shown, and the curl lines work once their variables are set",
  async (context) => {
    const [token, key] = ["Bearer hunter2-t0ken", "k3y-in-the-query"];
    const middleware = ({ headers, url }, out, next) =>
      headers.authorization === token && url.includes(key)
        ? next()
        : out.writeHead(401).end(`${url} ${headers.authorization}`);
    const server = await startFixture("sessions", { middleware });
    const url = `${(await relayTo([server], { buffers: true })).url}?key=${key}`;
    const flags = [
      "--slow-tool",
      "slow",
      "--only",
      "buffering,auth",
      "--direct",
      `${server.url}?key=${key}`,
    ];
    const [held, refused] = await Promise.all([
      cli("check", url, "-H", `Authorization: ${token}`, ...flags, "--json"),
      cli("check", url, "-H", `Authorization: ${token}-stale`, ...flags),
    ]);
    expect([held.code, refused.code]).toEqual([1, 1]);
    expect(refused.stdout).toMatch(/connect: .*401/);
    for (const secret of ["hunter2", key, ...server.sessions.keys()])
      expect(JSON.stringify([held, refused])).not.toContain(secret);

    const found = findingOf(JSON.parse(held.stdout), "buffering");
    expect(found.fix).toContain("with $AUTHORIZATION and $URL set");
    const { stdout } = await reproduce(context, found, { AUTHORIZATION: token, URL: url });
    expect(stdout).toContain("notifications/progress");
  },
);

waiting("Ctrl-C keeps what was found, ends the sessions and exits 130", async () => {
  const { url, sessions } = await startFixture("sessions");
  const running = cli("check", url, "--only", "connect,idle-stream", "--json");
  await vi.waitUntil(() => sessions.size >= 3, 20_000);
  await new Promise((resolve) => setTimeout(resolve, 1000));
  running.child.kill("SIGINT");
  const { code, stdout } = await running;
  expect(code).toBe(130);
  const findings = [{ status: "pass" }, { status: "not-tested" }];
  expect(JSON.parse(stdout)).toMatchObject({ verdict: "inconclusive", complete: false, findings });
  expect(sessions.size).toBe(0);
});

waiting("with no tool named, none is called and the verdict stays open", async () => {
  const called = [];
  const middleware = (request, _out, next) => {
    if (request.headers["mcp-method"] === "tools/call") called.push(request.headers["mcp-name"]);
    next();
  };
  const { code } = await cli(
    "check",
    (await startFixture("modern", { middleware })).url,
    "--hold",
    "1s",
  );
  expect({ code, called }).toEqual({ code: 3, called: [] });
});

waiting("a mistake in the options is refused", async () => {
  const { url: target } = await startFixture("sessions");
  await expect(check({ target, slowTool: "slwo" })).rejects.toThrow('"slow"');
  expect(await cli("check", target, "--only", "bufering")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("buffering"),
  });
});

waiting("arguments that JSON cannot hold are refused", () =>
  expect(
    check({ target: "http://127.0.0.1:9", tool: "a", args: { when: new Date() } }),
  ).rejects.toThrow(/when is an instance of Date/),
);

waiting("a check that waits on nothing but its own timers still ends", async () => {
  const transportOptions = { eventStore: eventStore(), retryInterval: 50 };
  const { url } = await startFixture("sessions", { transportOptions });
  const { code, stderr } = await cli(
    "check",
    url,
    "--slow-tool",
    "slow",
    "--slow-args",
    '{"gapMs":300}',
    "--only",
    "resume",
  );
  expect(stderr).not.toContain("hold");
  expect(code).toBe(0);
});

waiting("stdio: the built-in server passes", async () => {
  const result = await check({
    target: {
      command: [process.execPath, LAUNCHER, "serve", "--stdio"],
      ...(!process.env.CI && pinned("modern")),
    },
    hold: "1s",
  });
  const tested = [
    "connect",
    "framing",
    "eras",
    "interop",
    "buffering",
    "long-call",
    "isolation",
    "concurrency",
    "limits",
    "notifications",
    "recovery",
  ];
  expect(idsWith(result, "pass")).toEqual(tested);
  expect(result.verdict).toBe("pass");
});

const SCRIPTED = supportFile("scripted-stdio.js");

waiting("stdio: a log line on stdout, and a command that is not there", async () => {
  const first = async (id, command) =>
    (await check({ target: { command }, only: [id] })).findings[0];
  expectFinding(await first("framing", [process.execPath, SCRIPTED, "chatty"]), "fail", {
    fault: "stray-output",
  });
  expectFinding(await first("connect", [scratch()("missing")]), "fail", {}, /ENOENT/);
});

waiting("stdio: a command that needs the user's PATH", async () => {
  const file = scratch();
  symlinkSync(process.execPath, file("my-own-node"));
  const command = [
    process.execPath,
    LAUNCHER,
    "check",
    "--only",
    "connect",
    "--json",
    "--",
    "my-own-node",
    supportFile("../hostile/protocol-server.js"),
    "sessions",
    "none",
  ];
  const { stdout } = await execute(command, {
    env: { PATH: file() + delimiter + process.env.PATH },
  });
  expectFinding(JSON.parse(stdout).findings[0], "warn", { fault: "path" });
});

waiting("run warns of bunched events only where they are", async () => {
  const server = await startFixture("sessions");
  const load = { clients: 4, count: 4 };
  const [held, live] = await Promise.all(
    [await relayTo([server], { buffers: true }), server].map(({ url }) =>
      run({ target: { url }, tool: "slow", load }),
    ),
  );
  expectFinding(findingOf(held, "bunched-events"), "warn", { count: 4 });
  expect(findingOf(held, "bunched-events").fix).toContain("mcp-soak check");
  expect(idsWith(live, "warn")).not.toContain("bunched-events");
});

waiting("run fails on lost sessions", async () => {
  const target = await relayTo([await startFixture("sessions"), await startFixture("sessions")]);
  // An even number of clients can fall into step with the rotation, and never change backend.
  // In a process of its own, or a stall of this busy one would excuse the loss.
  const result = JSON.parse((await cli("run", target.url, "-c", "3", "-d", "1s", "--json")).stdout);
  expectFinding(findingOf(result, "lost-sessions"), "fail");
  expect(findingOf(result, "lost-sessions").fix).toContain("mcp-soak check");
});

waiting("run --instance-header gives each backend's figures", async () => {
  const named = (name, isBroken) =>
    startFixture("modern", {
      middleware(request, out, next) {
        out.setHeader("x-pod", name);
        if (isBroken && request.headers["mcp-name"]) out.writeHead(500).end();
        else next();
      },
    });
  const { url } = await relayTo([await named("sound"), await named("broken", true)]);
  const flags = [
    "--tool",
    "echo",
    "--args",
    '{"message":"hi"}',
    "-c",
    "1",
    "-n",
    "20",
    "--instance-header",
    "X-Pod",
  ];
  const { instances } = JSON.parse((await cli("run", url, ...flags, "--json")).stdout);
  expect(Object.fromEntries(instances.map((one) => [one.name, one]))).toMatchObject({
    sound: { calls: { ok: 10, failed: 0 }, latencyMs: { count: 10 } },
    broken: { calls: { ok: 0, failed: 10 } },
  });
});

waiting("run opens a GET stream for each client of a stateless server", async () => {
  let gets = 0;
  const middleware = ({ method }, _out, next) => {
    if (method === "GET") gets++;
    next();
  };
  const { url } = await startFixture("modern", { middleware });
  await run({ target: { url, protocol: "2025-11-25" }, load: { clients: 3, count: 3 } });
  expect(gets).toBe(3);
});

waiting("run pauses before a round that carries only requestState", async () => {
  const { url } = await startFixture("modern");
  const { calls, latencyMs } = await run({
    target: { url },
    tool: "confirm",
    load: { clients: 1, count: 2 },
  });
  expect(calls.ok).toBe(2);
  expect(latencyMs.min).toBeGreaterThan(240);
});
