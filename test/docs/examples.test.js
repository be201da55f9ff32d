// Runs every example in the manual and in --help. Each URL is first pointed at a local server.
import { execFile } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { parse, stringify } from "yaml";
import { inProcess } from "../support/in-process.js";
import { briefly } from "./briefly.js";
import { startExampleServer } from "./example-server.js";
import { HELP } from "./help.js";
import { blocksOf, PAGES, ROOT } from "./pages.js";
import { shellWith } from "./shell.js";

vi.setConfig({ maxConcurrency: 30, testTimeout: 120_000 });
const { scripts } = JSON.parse(readFileSync(join(ROOT, "package.json")));
const SCENARIO = { target: "https://mcp.example.com/mcp", tool: "search", load: { clients: 8 } };
let local;
let readShell;
let folder;
let count = 0;

/** What to do with a command, by its program. Any other program fails the test. */
const PROGRAMS = {
  "mcp-soak": runCommand,
  npx: ([program, ...words]) => PROGRAMS[program](words),
  npm([verb, script, , suite]) {
    // `.ci/run` and `.ci/install-elsewhere` do these for real.
    if (["ci", "install", "pack"].includes(verb)) return;
    expect(Object.keys(scripts)).toContain(verb === "run" ? script : verb);
    if (script === "bench" && suite)
      expect(existsSync(join(ROOT, "bench/suites", `${suite}.js`)), suite).toBe(true);
  },
  cat: ([file]) => expect(existsSync(file), file).toBe(true),
  // The reader's own script, and programs that need a registry or a cluster. test/cli/k8s.test.js has one.
  "./start-server.sh": () => {},
  docker: () => {},
  kubectl: () => {},
};

/** What to do with a block, by its language. One with none is output. */
const LANGUAGES = {
  "": () => {},
  sh: runShell,
  yaml(code, page) {
    const document = parse(code);
    if ("jobs" in document) return runWorkflow(document);
    if ("scrape_configs" in document) {
      const [address] = document.scrape_configs[0].static_configs[0].targets;
      return expect(page).toContain(`--prometheus ${address.split(":")[1]}`);
    }
    return runScenario(code);
  },
  async js(code) {
    const file = `example-${count++}.mjs`;
    writeFileSync(file, local(code));
    await promisify(execFile)(process.execPath, [file], { timeout: 30_000 });
  },
};

async function runShell(script) {
  for (const [program, ...words] of await readShell(local(script)))
    await (PROGRAMS[program] ?? PROGRAMS[`./${program}`])(words);
}

async function runWorkflow({ jobs }) {
  for (const { run } of Object.values(jobs).flatMap(({ steps }) => steps))
    if (run) await runShell(run.replace(/\$\{\{.*?\}\}/g, "value"));
}

/** A block may be a part of a scenario, such as its `data` alone. */
async function runScenario(code) {
  for (const [, name] of code.matchAll(/\$\{env\.(\w+)/g)) vi.stubEnv(name, "some-value");
  const file = `example-${count++}.yaml`;
  const target = "target" in parse(code) ? "" : `target: ${SCENARIO.target}\n`;
  writeFileSync(file, local(target + code));
  await runCommand(["watch" in parse(code) ? "soak" : "run", file, "-n", "5"]);
}

async function runCommand(typed) {
  const [name] = typed;
  // test/cli/built-in-server.test.js runs the two that take a process, and test/auth the one that takes a browser.
  if (["demo", "serve", "login"].includes(name)) {
    const flags = typed.filter((word) => word.startsWith("-"));
    return expect(flags.filter((flag) => !HELP[name].includes(`${flag} `))).toEqual([]);
  }
  const isMeasured =
    !["init", "k8s", "logout", "clients"].includes(name) && !typed.includes("--dry-run");
  const file = `result-${count++}.json`;
  const [, ...words] = briefly(typed).map((word) => (word === "-" ? "before.json" : word));
  if (name === "init" && !words.includes("-o")) words.unshift("-o", `${file}.yaml`);
  const { code, stdout, stderr } = await inProcess(
    name,
    ...(isMeasured ? ["-o", file] : []),
    ...words,
  );
  const shown = `mcp-soak ${typed.join(" ")}\n${stdout}${stderr}`;
  if (!isMeasured) return expect(code, shown).toBe(0);

  // A verdict on speed would depend on the machine, so only what happened is judged.
  expect(existsSync(file), shown).toBe(true);
  const result = JSON.parse(readFileSync(file));
  if (result.kind === "check") return expect(result.verdict, shown).not.toBe("fail");
  const runs = result.sides ?? result.capacity?.steps.map(({ run }) => run) ?? [result];
  for (const { calls } of runs) expect([calls.ok > 0, calls.failed], shown).toEqual([true, 0]);
}

describe.skipIf(process.platform === "win32")("the examples run", () => {
  beforeAll(async () => {
    local = await startExampleServer();
    folder = mkdtempSync(join(tmpdir(), "mcp-soak-test-"));
    process.chdir(folder);
    readShell = shellWith(Object.keys(PROGRAMS), folder);
    mkdirSync("node_modules");
    symlinkSync(ROOT, "node_modules/mcp-soak");
    symlinkSync(join(ROOT, "examples/websocket-transport.js"), "websocket-transport.js");
    writeFileSync(
      "server.js",
      `import("${join(ROOT, "dist/demo/server.js")}").then((it) => it.serveStdio());`,
    );
    writeFileSync("users.csv", "city\nLisbon\n");
    writeFileSync("queries.jsonl", '{"q":"x"}\n');
    for (const name of ["scenario", "load", "staging", "production"])
      writeFileSync(`${name}.yaml`, local(stringify(SCENARIO)));
    const saved = ["before", "after", "result"].flatMap((name) => ["-o", `${name}.json`]);
    await runCommand(["run", "load.yaml", ...saved]);
  });
  afterAll(() => {
    process.chdir(ROOT);
    rmSync(folder, { recursive: true });
  });

  const withExamples = Object.entries(PAGES).filter(([, page]) =>
    blocksOf(page).some(({ language }) => language),
  );
  test.concurrent.each(withExamples)("in %s", async (_name, page) => {
    for (const { language, code } of blocksOf(page)) {
      expect(Object.keys(LANGUAGES)).toContain(language);
      await LANGUAGES[language](code, page);
    }
  });

  test.concurrent.each(Object.keys(HELP))("in the help of %s", (name) =>
    runShell(/^Example:\n(.+?)\n\n/s.exec(HELP[name])[1]),
  );

  test.each([
    ["an unknown program", "some-program | mcp-soak report -", /not found/],
    ["an unknown flag", "mcp-soak run load.yaml --nothing", /unknown option/],
    ["a duration with no unit", "mcp-soak run load.yaml -d 30", /has no unit/],
    ["calls that fail", "mcp-soak run load.yaml --tool fail", /tool-error/],
  ])("but not one with %s", (_name, script, message) =>
    expect(runShell(script)).rejects.toThrow(message),
  );
});
