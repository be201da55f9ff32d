// Random secrets under random names, planted in every source and looked for in every output.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { scratch, serveHttp } from "../support/context.js";
import { inProcess } from "../support/in-process.js";
import { sendJson } from "../support/scripted.js";
import { PROOF, readings, routine, SPELLINGS } from "./planted.js";

const GIVEN =
  "header path query proxy variable client cell row argument listed paired nested bearer dsn answer";
const HANDED_OUT = "issued session cookie tokenHeader captured capturedByUse capturedInside";
/** The server shows these once, where their place alone gives them away. */
const UNTOLD = "otherHeader compared field";
const FOR_STDIO = "flag environment";
const [ECHOED, STDIO_SOURCES] = [`${GIVEN} ${HANDED_OUT}`.split(" "), FOR_STDIO.split(" ")];
const SOURCES = [...ECHOED, ...UNTOLD.split(" "), ...STDIO_SOURCES];

/** Each secret is searched for by its core, which no escaping changes. */
const anyCore = fc.stringMatching(/^[A-Z][0-9][a-z][A-Za-z0-9]{11}$/);
const anyPlanting = fc.noShrink(
  fc.record({
    cores: fc.uniqueArray(fc.noBias(anyCore), {
      minLength: SOURCES.length,
      maxLength: SOURCES.length,
    }),
    tail: fc.string({ unit: fc.constantFrom(..."aZ7+/_.~-"), minLength: 4, maxLength: 20 }),
    names: fc.shuffledSubarray(
      "pass pwd passphrase api_key apiKey sessionToken AUTH jwt client-secret otp".split(" "),
      { minLength: 3, maxLength: 3 },
    ),
    header: fc.constantFrom("x-auth", "x-password", "x-session-token", "x-csrf-token"),
    firstSpelling: fc.nat(SPELLINGS.length - 1),
  }),
);

async function startServer(secret, { names, header, firstSpelling }) {
  let turn = firstSpelling;
  const echo = (source) =>
    `${PROOF} ${source} ${SPELLINGS[turn++ % SPELLINGS.length](secret[source])}`;
  const listening = await serveHttp(async (request, out) => {
    const body = await text(request);
    if (request.url.endsWith("/token"))
      return sendJson(out, JSON.stringify({ access_token: secret.issued, token_type: "Bearer" }));
    if (request.method !== "POST") return out.writeHead(405).end();
    const { id, method, params } = JSON.parse(body);
    if (id === undefined) return out.writeHead(202).end();
    const send = (reply) => sendJson(out, JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
    const fail = (message) => send({ error: { code: -32601, message } });
    out.setHeader("x-shard", secret.otherHeader);
    if (method === "initialize") {
      out.setHeader("mcp-session-id", secret.session);
      out.setHeader("set-cookie", ["a=1", `visit=${secret.cookie}; Path=/`]);
      out.setHeader(header, secret.tokenHeader);
    }
    const result = routine({ method }, echo("header"));
    if (result) return send({ result });
    const { source } = params?.arguments ?? {};
    if (source === undefined) return fail(echo("query"));
    if (source !== "login") return fail(echo(source));
    const structuredContent = {
      a: secret.captured,
      b: secret.capturedByUse,
      c: { [names[0]]: secret.capturedInside },
      [names[1]]: secret.compared,
      [names[2]]: secret.field,
    };
    send({ result: { content: [{ type: "text", text: echo("captured") }], structuredContent } });
  });
  // As a proxy it takes whole URLs, and leads only to itself.
  return listening.origin;
}

const writtenArguments = (secret, [name]) => [
  { [name]: secret.argument },
  { headers: [{ name: "Authorization", value: `Bearer ${secret.listed}` }] },
  { form: [[name, secret.paired]] },
  { credentials: { github: secret.nested } },
  { note: `Bearer ${secret.bearer}` },
  { dsn: `postgres://bob:${secret.dsn}@db/x` },
];

function scenarioFor(origin, secret, { names }) {
  const call = (source, args, more) => ({
    name: source,
    tool: "work",
    args: { source, ...args },
    ...more,
  });
  const capture = {
    [names[0].replace("-", "_")]: "structuredContent.a",
    b: "structuredContent.b",
    c: "structuredContent.c",
  };
  const sent = {
    ...Object.assign({}, ...writtenArguments(secret, names)),
    q: "${env.PLANTED}",
    user: { [names[1]]: "${b}", [names[2]]: "${rows.x}", whole: "${c}" },
  };
  const equals = { [`structuredContent.${names[1]}`]: "another" };
  return {
    target: {
      url: `${origin}/${encodeURIComponent(secret.path)}?k=${encodeURIComponent(secret.query)}`,
      proxy: origin.replace("//", `//bob:${encodeURIComponent(secret.proxy)}@`),
      headers: { "X-Team": secret.header, "X-User": "${users.name}" },
      auth: { clientId: "load", clientSecret: secret.client, tokenUrl: `${origin}/token` },
    },
    data: { users: "users.csv", rows: "rows.csv" },
    answers: { elicitation: { content: { [names[0]]: secret.answer } } },
    load: { clients: 1, count: 1 },
    flows: [
      {
        steps: [
          call("login", {}, { capture }),
          {
            parallel: [
              ...ECHOED.map((source) => call(source, sent)),
              call("login", {}, { name: "compared", expect: { equals } }),
            ],
          },
        ],
      },
    ],
  };
}

const STDIO_SERVER = `require("node:readline").createInterface(process.stdin).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  const results = ${JSON.stringify({ initialize: routine({ method: "initialize" }, "stdio"), "tools/list": routine({ method: "tools/list" }, "other") })};
  const error = { code: -32601, message: ["${PROOF}", process.argv[3], process.env.TEAM].join(" ") };
  const reply = results[method] ? { result: results[method] } : { error };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
});`;

async function outputsFor(secret, planting) {
  const [file, out] = [scratch(), scratch()];
  const origin = await startServer(secret, planting);
  const scenario = scenarioFor(origin, secret, planting);
  const saved = (name, value) => {
    writeFileSync(file(name), typeof value === "string" ? value : JSON.stringify(value));
    return file(name);
  };
  saved("users.csv", `name\n${secret.row}\n`);
  saved("rows.csv", `x\n${secret.cell}\n`);
  vi.stubEnv("PLANTED", secret.variable);
  const overHttp = saved("http.json", scenario);
  const command = [process.execPath, saved("server.cjs", STDIO_SERVER), "--id", secret.flag];
  const stdio = { command, env: { TEAM: secret.environment } };
  const typed = [
    scenario.target.url,
    "-H",
    `X-Team: ${secret.header}`,
    "--proxy",
    scenario.target.proxy,
  ];
  const args = JSON.stringify(Object.assign({}, ...writtenArguments(secret, planting.names)));
  const formats = (name) =>
    ["json", "html", "md", "xml", "csv", "hlog"].flatMap((type) => ["-o", out(`${name}.${type}`)]);
  // One secret in each, or the refusal of one would cover for the rest.
  const forPods = [
    ...writtenArguments(secret, planting.names).map((args) => ({
      target: origin,
      tool: "work",
      args,
    })),
    ...["url", "proxy", "auth"].map((key) => ({
      target: { url: origin, [key]: scenario.target[key] },
    })),
    { target: { url: origin, headers: { "X-Team": secret.header.slice(0, 11) } } },
    {
      target: { url: origin, headers: { "X-User": "${users.name}" } },
      data: { users: "users.csv" },
    },
    {
      target: origin,
      tool: "work",
      args: { [planting.names[0]]: "${rows.x}" },
      data: { rows: "rows.csv" },
    },
    { target: stdio },
  ];
  const commands = {
    run: ["run", overHttp, "--trace", out("run.trace"), ...formats("run")],
    typed: ["run", ...typed, "--tool", "work", "--args", args, "-n", 1, "-c", 1, "--json"],
    stdio: [
      "run",
      saved("stdio.json", { target: stdio, tool: "work" }),
      "-n",
      1,
      "-c",
      1,
      "--trace",
      out("stdio.trace"),
      "--json",
    ],
    dryRun: ["run", overHttp, "--dry-run"],
    check: [
      "check",
      overHttp,
      "--only",
      "cors",
      "--origin",
      "http://127.0.0.1:1",
      "-o",
      out("check.json"),
    ],
    init: ["init", ...typed, "-o", out("init.yaml")],
    ...Object.fromEntries(
      forPods.map((one, at) => [
        `k8s ${at}`,
        ["k8s", saved(`pod${at}.json`, one), "--shards", 1, "--image", "image"],
      ]),
    ),
  };
  const outputs = {};
  for (const [name, words] of Object.entries(commands)) {
    const { stdout, stderr } = await inProcess(...words);
    outputs[name] = stdout + stderr;
  }
  for (const name of readdirSync(out())) outputs[name] = readFileSync(out(name), "utf8");
  return outputs;
}

test("no secret from any source reaches any output", async () => {
  const property = fc.asyncProperty(anyPlanting, async (planting) => {
    const { cores, tail } = planting;
    const secret = Object.fromEntries(SOURCES.map((source, at) => [source, cores[at] + tail]));
    const outputs = await outputsFor(secret, planting);
    const leaks = Object.entries(outputs).flatMap(([name, output]) => {
      const all = readings(output);
      return SOURCES.filter((_, at) => all.includes(cores[at].slice(0, 10))).map(
        (source) => `${source} in ${name}`,
      );
    });
    expect(leaks).toEqual([]);

    // None of that passed for want of an echo or of an output.
    for (const name of ["run.json", "run.trace"])
      for (const source of ECHOED)
        expect(outputs[name], outputs.run).toContain(`${PROOF} ${source} `);
    expect(outputs["run.json"]).toContain("has another value");
    expect(outputs["run.trace"]).toContain("x-shard: ***");
    expect(outputs["stdio.trace"]).toContain(`${PROOF} *** ***`);
    expect(outputs["check.json"]).toContain("curl ");
    expect(outputs.dryRun).toContain('"github":"***"');
    expect(outputs.typed).toContain("--args");
    expect(outputs["init.yaml"]).toContain("${env.X_TEAM}");
    for (const name of Object.keys(outputs).filter((one) => one.startsWith("k8s")))
      expect(outputs[name]).toMatch(/holds a secret|needs this Secret/);
  });
  await fc.assert(property, { seed: 13, numRuns: Number(process.env.SECRET_RUNS ?? 3) });
});
