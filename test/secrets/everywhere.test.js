import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { inspect } from "node:util";
import { expect, test, vi } from "vitest";
import { waiting } from "../support/concurrent.js";
import { freePort, scratch, supportFile } from "../support/context.js";
import { inProcess } from "../support/in-process.js";
import { cli } from "../support/programs.js";
import { echoed, leaksIn, PROOF, secret, word } from "./planted.js";
import { startTelltale } from "./telltale.js";

// The same modules as `inProcess` has loaded.
const load = createRequire(import.meta.url);
const library = load("../../dist/index.js");
const { FORMATS } = load("../../dist/report/formats.js");

const inUrl = (name) => encodeURIComponent(secret(name));
const json = JSON.stringify;

const ENV = {
  HEADER: secret("variable"),
  SEGMENT: word("segment"),
  ARGUMENT: secret("argument"),
  ANSWER: secret("answer"),
  CLIENT_SECRET: secret("client"),
  REFRESH_TOKEN: secret("refresh"),
  USERS: `${word("file")}.csv`,
  NOTHING: `${word("missing")}.pem`,
};
for (const [name, value] of Object.entries(ENV)) vi.stubEnv(name, value);

const url = (host, path = "jar") =>
  `http://${host}/${path}/${word("path")}?api_key=${inUrl("query")}`;
const login = (host, name) => `http://${word("user")}:${inUrl(name)}@${host}`;
const ARGS = json({ q: "${env.ARGUMENT}", nested: { password: secret("written") } });

/** Flags with a secret in each place that can hold one. */
const flags = (host, path) => [
  ...[url(host, path), "--cookies", "--instance-header", "x-backend"],
  ...["-H", `X-Api-Key: ${secret("header")}`, "-H", `Cookie: a=1; b=${secret("cookie")}`],
  ...["--proxy", login(host, "proxy"), "--token-command", `echo ${secret("printed")}`],
];
const STDIO = [
  ...["--", process.execPath, supportFile("../secrets/telltale-stdio.js")],
  ...["--api-key", secret("flag"), `--db=postgres://bob:${word("database")}@db/x`, word("bare")],
  `TOKEN=${secret("assigned")} start`,
];
const LOAD = ["--tool", "work", "--args", ARGS, "-c", "2", "--timeout", "2s"];
const CHECK = ["--hold", "500ms", "--timeout", "1s", "--slow-tool", "work", "--slow-args", ARGS];
const TRACE = ["--trace", "out.trace"];

/** A scenario that only names its secrets. */
const scenario = (host, auth = {}) => ({
  target: {
    url: `http://${host}/\${env.SEGMENT}?key=\${env.HEADER}`,
    headers: { "X-Team": "${env.HEADER}", "X-User": "${users.name}" },
    auth: {
      ...{ clientId: "load", clientSecret: "${env.CLIENT_SECRET}", ...auth },
      tokenUrl: `http://${host}/token?key=\${env.ARGUMENT}`,
    },
  },
  data: { users: "${env.USERS}", accounts: "accounts.json" },
  answers: { elicitation: { content: { note: "${env.ANSWER}" } } },
  load: { clients: 2, count: 30, seed: 1, timeout: "2s" },
  flows: [
    {
      steps: [
        { tool: "work", args: { login: true }, capture: { token: "structuredContent.token" } },
        { tool: "work", args: { a: "${token}", b: "${accounts.password}", c: "${env.ARGUMENT}" } },
      ],
    },
    { weight: 0.3, steps: [{ name: "ask", tool: "work", args: { ask: true } }] },
  ],
});
const REFRESHING = { refreshToken: "${env.REFRESH_TOKEN}" };

/** The text of each file in a new folder, before and after a job. */
async function inFolder(host, job) {
  const file = scratch();
  const withData = { ...scenario(host), data: { users: "users.csv", accounts: "accounts.json" } };
  const inputs = {
    [ENV.USERS]: `name\n${secret("row")}\n`,
    "users.csv": `name\n${secret("row")}\n`,
    "accounts.json": json([{ password: secret("cell") }]),
    "s.json": json(scenario(host)),
    "refresh.json": json(scenario(host, REFRESHING)),
    "pod.json": json(withData),
  };
  for (const [name, text] of Object.entries(inputs)) writeFileSync(file(name), text);
  const outputs = await job(file);
  for (const name of readdirSync(file()))
    if (!(name in inputs)) outputs[name] = readFileSync(file(name), "utf8");
  if (existsSync(file("out.json"))) {
    const result = await library.readResult(file("out.json"));
    for (const format of Object.keys(FORMATS))
      outputs[format] = await library.report(result, format);
  }
  return outputs;
}

function expectNoLeak(outputs, proof = PROOF) {
  const leaks = Object.entries(outputs).flatMap(([name, text]) =>
    leaksIn(text).map((leak) => `${name}: ${leak}`),
  );
  expect(leaks).toEqual([]);
  expect(Object.values(outputs).join("\n")).toContain(proof);
}

const SAVE = ["-o", "out.json"];
const COMMANDS = {
  run: (host) => ["run", ...SAVE, ...TRACE, ...flags(host), ...LOAD, "-n", "30"],
  "run over legacy SSE": (host) => [
    ...["run", ...SAVE, ...TRACE, url(login(host, "login").slice(7), "sse"), ...LOAD, "-n", "30"],
  ],
  "run on threads": () => ["run", ...SAVE, ...TRACE, "refresh.json", "--workers", "2"],
  "run over stdio": () => ["run", ...SAVE, ...TRACE, ...LOAD, "-n", "14", ...STDIO],
  check: (host) => ["check", ...SAVE, ...flags(host), ...CHECK, "--direct", url(host, "direct")],
  compare: (host) => ["compare", ...SAVE, "s.json", url(host), "--rounds", "1"],
  capacity: (host) => [
    ...["capacity", ...SAVE, ...flags(host), ...LOAD, "-R", "10", "-d", "1s", "--max-rate", "10"],
  ],
  init: (host) => ["init", "-o", "out.yaml", ...flags(host)],
  "init over stdio": () => ["init", "-o", "out.yaml", ...STDIO],
};

const inScratch = (file, args) =>
  args.map((arg) => (/^\w+\.(json|trace|yaml)$/.test(arg) ? file(arg) : arg));
const command = (file, args) => inProcess(...inScratch(file, args));
const streamsOf = ({ stdout, stderr }) => ({ stdout, stderr });

for (const [name, argsFor] of Object.entries(COMMANDS)) {
  waiting(`${name} shows no secret that the server echoes`, async () => {
    const host = await startTelltale();
    const outputs = await inFolder(host, (file) => command(file, argsFor(host)).then(streamsOf));
    expectNoLeak(outputs);
    if (name === "check") expect(outputs["out.json"]).toContain("curl ");
    expect(Object.keys(outputs).length, outputs.stderr).toBeGreaterThan(2);
  });
}

waiting("nor do a soak's checkpoints, live metrics and live page", async () => {
  const [host, port, pagePort] = [await startTelltale(), await freePort(), await freePort()];
  const outputs = await inFolder(host, async (file) => {
    const soaking = cli(
      ...inScratch(file, [
        ...["soak", ...SAVE, ...flags(host), ...LOAD, "-R", "5", "--prometheus", `${port}`],
        ...["--server-metrics", url(login(host, "metrics").slice(7), "metrics")],
        ...["--server-metrics-header", `X-Key: ${secret("scraper")}`, "--live", `${pagePort}`],
      ]),
    );
    await expect.poll(() => existsSync(file("out.json")), { timeout: 40_000 }).toBe(true);
    const checkpoint = readFileSync(file("out.json"), "utf8");
    const live = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    const page = await (await fetch(`http://127.0.0.1:${pagePort}/`)).text();
    expect(page).toContain(PROOF);
    soaking.child.kill("SIGINT");
    return { checkpoint, live, page, ...streamsOf(await soaking) };
  });
  expectNoLeak(outputs);
  expect([outputs.checkpoint.includes(PROOF), outputs.live.includes("work")]).toEqual([true, true]);
});

waiting("nor do a dry run and a Kubernetes Job", async () => {
  const outputs = await inFolder("127.0.0.1:1", async (file) => ({
    dryRun: (await command(file, ["run", "s.json", "--dry-run"])).stdout,
    job: json(library.k8s(file("pod.json"), { shards: 2, image: "mcp-soak:test" })),
  }));
  expectNoLeak(outputs, '"b":"***"');
});

const inScenario = (change) => (host, file) =>
  library.run({
    ...scenario(host, REFRESHING),
    data: { users: file("users.csv"), accounts: file("accounts.json") },
    ...change?.(host, file),
  });
const printing = (script) => (host) => ({
  target: { url: url(host), auth: { command: ["sh", "-c", script] } },
});

const LIBRARY_JOBS = [
  ["the token endpoint", /\/token/, inScenario(), PROOF],
  ["the handshake", /initialize|discover/, inScenario(), PROOF],
  ["the list of tools", /tools\/list/, inScenario(), PROOF],
  ["check's handshake", /mcp/, (host) => library.check({ target: url(host, "mcp") }), PROOF],
  [
    "the proxy",
    /CONNECT|mcp/,
    (host) => library.init({ url: url(host, "mcp"), proxy: login(host, "proxy") }),
    "Cannot reach",
  ],
  [
    "a new scenario",
    undefined,
    (host) =>
      library.init({ url: url(host), auth: { ...scenario(host).target.auth, ...REFRESHING } }),
    "clientSecret: ${env.CLIENT_SECRET}",
  ],
  ["an unknown revision", undefined, (host) => library.run(url(host, "version")), PROOF],
  ["an unknown tool", undefined, inScenario(() => ({ flows: undefined, tool: "nope" })), PROOF],
  [
    "a token command",
    undefined,
    inScenario(printing(`echo "${PROOF} ${secret("script")}" $CLIENT_SECRET >&2; exit 1`)),
    PROOF,
  ],
  [
    "a missing key",
    undefined,
    inScenario((host) => ({ target: { url: `https://${host}`, cert: "${env.NOTHING}" } })),
    "Cannot read",
  ],
  [
    "a missing program",
    undefined,
    inScenario(() => ({ target: { command: ["${env.NOTHING}"] } })),
    "not found",
  ],
  [
    "a cell of the wrong type",
    undefined,
    inScenario((_, file) => ({
      data: { users: `${file()}/\${env.USERS}` },
      flows: [{ steps: [{ tool: "work", args: { count: "${users.name}" } }] }],
    })),
    "${env.USERS} line 2",
  ],
];

for (const [name, refuses, job, proof] of LIBRARY_JOBS) {
  waiting(`nor does what the library says of ${name}`, async () => {
    const host = await startTelltale(refuses);
    const outputs = await inFolder(host, async (file) => ({
      said: await job(host, file).then(json, inspect),
    }));
    expectNoLeak(outputs, proof);
  });
}

test("each secret that goes over HTTP was echoed, so none of this passed for want of one", () => {
  const planted = `answer argument cell client cookie endpoint header issued jar login metrics path
    printed proxy query refresh row scraper segment session user variable written`;
  expect(planted.split(/\s+/).filter((name) => !echoed.has(name))).toEqual([]);
});
