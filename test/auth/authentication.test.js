import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { expect } from "vitest";
import { capacity, compare, run } from "../../src/index.ts";
import { CLIENT, startProtected } from "../support/authorization.js";
import { certificate } from "../support/certificate.js";
import { waiting } from "../support/concurrent.js";
import { findingOf, scratch } from "../support/context.js";
import { inProcess } from "../support/in-process.js";
import { startSdk } from "../support/sdk.js";

const jwt = (claims) =>
  `e30.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.signature`;

waiting(
  "runs that span five token lifetimes have no failed call, and clients share each renewal",
  async () => {
    const [machine, user] = [
      await startProtected("v1 sessions", { lifetimeS: 3 }),
      await startProtected("v2 modern", { lifetimeS: 3 }),
    ];
    const load = { clients: 8, rate: 5, duration: "16s" };
    const results = await Promise.all([
      run({ target: { url: machine.url, auth: CLIENT }, tool: "echo", load }),
      run({
        target: { url: user.url, auth: { ...CLIENT, refreshToken: await user.refreshToken() } },
        tool: "echo",
        load,
      }),
    ]);
    for (const result of results)
      expect(result).toMatchObject({ calls: { ok: 80, failed: 0 }, handshakes: { failed: 0 } });
    for (const { issued } of [machine, user]) {
      expect(issued.length).toBeGreaterThan(5);
      expect(issued.length).toBeLessThan(16);
    }
  },
);

waiting(
  "sessions that are lost at each renewal are reported, and no token or secret is",
  async () => {
    const tokens = new Map();
    const onRequest = ({ headers }, response) => {
      const session = headers["mcp-session-id"];
      if (session && !tokens.has(session)) tokens.set(session, headers.authorization);
      return (
        session &&
        tokens.get(session) !== headers.authorization &&
        response.writeHead(404).end(`${tokens.get(session)} is not ${headers.authorization}`)
      );
    };
    const { url, issued } = await startProtected("v1 sessions", { lifetimeS: 2, onRequest });
    const result = await run({
      target: { url, auth: CLIENT },
      tool: "echo",
      load: { clients: 2, rate: 20, duration: "4s" },
    });
    expect(findingOf(result, "lost-at-renewal").summary).toMatch(
      /after [1-9] of [1-9] token renewals/,
    );
    expect(result.failures["session-lost"].examples[0].message).toBe(
      "HTTP 404: Bearer *** is not Bearer ***",
    );
    for (const secret of [...issued, CLIENT.clientSecret])
      expect(JSON.stringify(result)).not.toContain(secret);
  },
);

waiting("a wrong secret stops the run with the authorization server's reason", async () => {
  const { url, issuer } = await startProtected("v2 modern", { lifetimeS: 60 });
  const auth = { ...CLIENT, clientSecret: "not-the-secret", tokenUrl: `${issuer}/token` };
  await expect(run({ target: { url, auth } })).rejects.toThrow(
    /^Cannot get a token: .*HTTP 401 invalid_client/,
  );
});

waiting(
  "--token-command runs again before its token expires, and its failure is explained",
  async () => {
    const { url, requests } = await startSdk("v2 modern");
    const script = scratch()("token.cjs");
    writeFileSync(
      script,
      "console.log(JSON.stringify({ access_token: 'token-' + process.pid, expires_in: 2 }))",
    );
    const command = ["--token-command", `"${process.execPath}" ${script}`];
    const { stdout } = await inProcess("run", url, "-R", "20", "-d", "2s", "--json", ...command);
    // The verdict would also depend on how busy the machine is.
    expect(JSON.parse(stdout).calls).toMatchObject({ ok: 40, failed: 0 });
    const used = new Set(requests.map(({ headers }) => headers.authorization));
    expect(used.size).toBeGreaterThan(1);
    for (const header of used) expect(header).toMatch(/^Bearer token-\d+$/);
    expect(
      await inProcess("run", url, "--token-command", "echo Please log in >&2; exit 3"),
    ).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/exited with code 3/),
    });
  },
);

waiting("a fixed JWT that will expire is reported before the load starts", async () => {
  const { url } = await startSdk("v2 modern");
  const warningsFor = async (secondsLeft) => {
    const events = [];
    const target = { url, auth: { bearer: jwt({ exp: Date.now() / 1000 + secondsLeft }) } };
    await run(
      { target, load: { duration: "1h", count: 1 } },
      { onProgress: ({ kind, finding }) => events.push(finding?.summary ?? kind) },
    );
    return events.slice(0, events.indexOf("opening"));
  };
  expect(await warningsFor(120)).toEqual([
    expect.stringMatching(/^The token expires in 1\d\d s, before the run ends/),
  ]);
  expect(await warningsFor(7200)).toEqual([]);
});

waiting("each client keeps its own row of credentials, in its calls too", async () => {
  const { url, requests, seen } = await startSdk("v1 sessions");
  const file = scratch();
  writeFileSync(file("users.csv"), "name,key\nann,key-of-ann\nbo,key-of-bo\ncy,key-of-cy\n");
  const target = { url, headers: { "X-Api-Key": "${users.key}" } };
  const scenario = {
    target,
    data: { users: file("users.csv") },
    tool: "echo",
    args: { message: "${client}:${users.name}" },
    load: { clients: 3, rate: 100, count: 9 },
  };
  const result = await run(scenario, { trace: file("trace") });
  expect(new Set(seen().messages)).toEqual(new Set(["1:ann", "2:bo", "3:cy"]));
  const pairs = new Set(
    requests.filter(({ method }) => method === "GET").map(({ headers }) => headers["x-api-key"]),
  );
  expect(pairs).toEqual(new Set(["key-of-ann", "key-of-bo", "key-of-cy"]));
  expect(JSON.stringify(result) + readFileSync(file("trace"))).not.toContain("key-of");
});

waiting("a client certificate is presented", async () => {
  const [server, client] = [await certificate(), await certificate()];
  const { url } = await startSdk("v2 modern", {
    tls: { ...server.tls, ca: client.tls.cert, requestCert: true },
  });
  const flags = ["run", url, "-n", "3", "--cacert", server.certFile];
  expect((await inProcess(...flags, "--cert", client.certFile, "--key", client.keyFile)).code).toBe(
    0,
  );
  expect((await inProcess(...flags)).code).toBe(2);
  expect(
    (await inProcess(...flags, "--cert", client.certFile, "--key", server.keyFile)).stderr,
  ).toMatch(/Cannot use the client certificate/);
});

waiting(
  "a token that was revoked between two jobs is renewed, and one that reads as expired is not fetched in a loop",
  async () => {
    const revoked = new Set();
    const before = ({ headers }, response) =>
      revoked.has(headers.authorization) && response.writeHead(401).end();
    const { url, requests } = await startSdk("v2 modern", { before });
    const command = [process.execPath, "-p", `"${jwt({ exp: 1 })}" + process.pid`];
    const scenario = { target: { url, auth: { command } }, load: { rate: 20, duration: "1s" } };
    const used = () => new Set(requests.map(({ headers }) => headers.authorization));
    await run(scenario);
    expect(used().size).toBe(1);
    revoked.add(requests[0].headers.authorization);
    expect((await run(scenario)).calls).toMatchObject({ ok: 20, failed: 0 });
  },
);

for (const [name, job, isUnderWay] of [
  ["capacity", (scenario, options) => capacity(scenario, options), ({ kind }) => kind === "done"],
  [
    "compare",
    (scenario, options) => compare([scenario, scenario], { ...options, rounds: 20 }),
    ({ text }) => text?.startsWith("Round 2 "),
  ],
]) {
  waiting(`${name} keeps what it measured when tokens run out in its middle`, async () => {
    const { url } = await startSdk("v2 modern");
    const file = scratch()("token.json");
    writeFileSync(file, JSON.stringify({ access_token: "some-token", expires_in: 1 }));
    const target = { url, auth: { command: ["cat", file] } };
    const onProgress = (progress) => isUnderWay(progress) && rmSync(file, { force: true });
    const result = await job({ target, load: { rate: 10, duration: "500ms" } }, { onProgress });
    expect(result).toMatchObject({ complete: false, verdict: "inconclusive" });
    expect(findingOf(result, "stopped").summary).toMatch(/could not start. Cannot get a token/);
  });
}
