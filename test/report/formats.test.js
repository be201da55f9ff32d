import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { PassThrough } from "node:stream";
import { parse as parseCsv } from "csv-parse/sync";
import fc from "fast-check";
import hdr from "hdr-histogram-js";
import { expect, test, vi } from "vitest";
import { readResult, report } from "../../src/commands/report.ts";
import { sum } from "../../src/core/numbers.ts";
import { FORMATS } from "../../src/report/formats.ts";
import { openOutput } from "../../src/report/output-file.ts";
import { blocksOf } from "../../src/report/result-blocks.ts";
import { renderTerminal } from "../../src/report/terminal.ts";
import { commandLine } from "../../src/result/command-line.ts";
import { scratch } from "../support/context.js";
import { HOSTILE, hostile } from "../support/hostile.js";
import { main } from "../support/in-process.js";
import { cli } from "../support/programs.js";
import { fixture, fixtureFile, runOf } from "../support/results.js";
import { sendJson, startScripted } from "../support/scripted.js";

const KINDS = ["run", "check", "compare", "capacity"];

test("the CSV's windows add up to each side's calls", async () => {
  const result = fixture("compare");
  const rows = parseCsv(await report(result, "csv"), { columns: true, cast: true });
  const okOf = (name) => sum(rows.filter(({ series }) => series === name).map(({ ok }) => ok));
  expect(["A", "B"].map(okOf)).toEqual(result.sides.map(({ calls }) => calls.ok));
});

test("the library's reader gets the run's latency back from the log", async () => {
  const result = fixture("run");
  const reader = new hdr.HistogramLogReader(await report(result, "hlog"));
  const latency = reader.nextIntervalHistogram();
  expect(latency.totalCount).toBe(result.latencyMs.count);
  expect(latency.getValueAtPercentile(99) / 1000).toBeCloseTo(result.latencyMs.p99, 2);
  expect(latency.startTimeStampMsec).toBeCloseTo(Date.parse(result.startedAt), 0);
  expect(reader.nextIntervalHistogram().tag).toBe("service");
});

test("JUnit fails what failed, and does not show an unfinished or inconclusive job as green", async () => {
  const xml = await report({ ...fixture("run"), complete: false }, "xml");
  expect(xml).toMatch(/name="errors &lt; 1%">\s*<failure/);
  expect(xml).toMatch(/failures="1" errors="1"/);
  const open = await report({ ...fixture("run"), findings: [], verdict: "inconclusive" }, "xml");
  expect(open).toMatch(/failures="0" errors="1"/);
});

test.each(KINDS)("foreign text in a %s stays text in Markdown and the terminal", async (kind) => {
  const result = hostile(kind);
  const markdown = await report(result, "md");
  const prose = markdown.replace(/^ *(`{3,})\n.*?\n *\1$/gms, "").replace(/\\./g, "");
  expect(prose).toContain("onerror");
  expect(prose).not.toMatch(/<\w|<\/|\]\(|`|@octocat|:\/\/|^# /m);
  for (const text of [markdown, renderTerminal(blocksOf(result))])
    expect(text.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
});

test("a spreadsheet cell is never a formula", async () => {
  const findings = [HOSTILE, "+1", " -1", "@a", "a;=1"].map((id) => ({
    id,
    status: "fail",
    summary: id,
  }));
  const cells = parseCsv(await report({ ...fixture("check"), findings }, "csv")).flat();
  expect(cells).toHaveLength(18);
  expect(cells.filter((cell) => /(^|;)\s*[=+\-@]/.test(cell))).toEqual([]);
});

test.each([
  ["no such file", undefined],
  ["not an mcp-soak result", '{"name":"a package"}'],
  ["cut short", readFileSync(fixtureFile("run"), "utf8").slice(0, 500)],
  ["newer mcp-soak", '{"schemaVersion":2}'],
  ["calls is missing", JSON.stringify({ ...fixture("run"), calls: undefined })],
  ["histograms is damaged", JSON.stringify(fixture("run")).replace(/HIST.{20}/, "HIST")],
])("a bad file is refused: %s", async (message, text) => {
  const file = scratch()("result.json");
  if (text !== undefined) writeFileSync(file, text);
  await expect(readResult(file)).rejects.toThrow(message);
});

test("report reads stdin, renders what -o did, and no format holds a secret", async () => {
  const file = scratch();
  const { url } = await startScripted((_message, out, { headers }) =>
    sendJson(out, `bad key ${headers["x-key"]}`, 500),
  );
  const names = Object.keys(FORMATS).map((format) => `out.${format}`);
  const outputs = (prefix) => names.flatMap((name) => ["-o", file(prefix + name)]);
  const flags = ["--tool", "work", "-n", "3", "-H", "X-Key: hunter2-header"];
  await cli("run", `${url}?key=hunter2-query`, ...flags, ...outputs(""));
  const again = cli("report", "-", ...outputs("again-"));
  again.child.stdin.end(readFileSync(file("out.json")));
  expect((await again).code).toBe(1);

  const read = (name) => readFileSync(file(name), "utf8");
  for (const name of names) expect(read(name)).not.toContain("hunter2");
  for (const name of names.slice(1)) expect(read(`again-${name}`)).toBe(read(name));
  expect(JSON.parse(read("again-out.json"))).toEqual(JSON.parse(read("out.json")));
  expect(read("out.md")).toMatch(
    /mcp-soak run '\S+key=\*\*\*' --tool work .*'X-Key: \*\*\*' --seed \d+/,
  );
});

test("the command masks whatever may be a credential", () => {
  const options = [
    { flag: "--token-command", value: "echo hunter2" },
    { flag: "--proxy", value: "http://me:hunter2@proxy.example" },
    { flag: "--args", value: `{"q":"it's","apiKey":"hunter2"}` },
    { flag: "--server-metrics-header", value: "X-Id: hunter2" },
    { flag: "--cookies" },
  ];
  expect(
    commandLine({ name: "run", operands: [], options, stdioCommand: ["node", "hunter2"] }),
  ).toBe(
    `mcp-soak run --token-command '***' --proxy 'http://***@proxy.example/' --args '{"q":"it'\\''s","apiKey":"***"}' --server-metrics-header 'X-Id: ***' --cookies -- node '***'`,
  );
});

const summaryOf = (result) => renderTerminal(blocksOf(result));

test("a summary says what was called, and ends with its verdict if it is long", () => {
  const result = fixture("run");
  const text = summaryOf({ ...result, steps: [{ ...result.steps[0], name: "tools/list" }] });
  expect(text).toMatch(/Calling tools\/list: 10 clients.*Only tools\/list was sent/s);
  expect(text.trim().split("\n").at(-1)).toMatch(/^FAIL .*errors < 1%/);
});

test("on a screen, a finding's long commands are in the file that it names", async () => {
  vi.stubEnv("TMPDIR", scratch()());
  const screen = Object.assign(new PassThrough(), { isTTY: true });
  await main(["report", fixtureFile("check")], { stdout: screen, stderr: new PassThrough() });
  vi.unstubAllEnvs();
  const text = String(screen.read());
  expect(text).not.toContain("curl -N");
  expect(readFileSync(/\S+commands\.sh/.exec(text)[0], "utf8")).toMatch(/^# buffering\ncurl -N/);
});

test("checks that one cause kept from running say so once", () => {
  const findings = ["a", "b"].map((id) => ({
    id,
    status: "not-tested",
    summary: "No.",
    evidence: {},
  }));
  expect(summaryOf({ ...fixture("check"), findings })).toMatch(/2 not tested.*a, b: No\.\n/s);
});

test("no text makes a line that is too long, loses a word, or commands a CI runner", () => {
  const unit = fc.constantFrom(
    ..." \n\r\u001b\u0085😀",
    "\ud800",
    "x".repeat(70),
    "::error::",
    "##[group]",
    "##vso[",
  );
  fc.assert(
    fc.property(fc.string({ unit, size: "medium" }), (line) => {
      const items = [{ label: line, lines: [] }];
      const text = renderTerminal([{ kind: "list", title: "", items }]);
      expect(text).not.toMatch(/^\s*::\w|##(vso)?\[|[^\P{Cc}\n]|.{100}/mu);
      expect(text.replace(/[^x😀]/gu, "")).toBe(line.replace(/[^x😀]/gu, ""));
    }),
    { seed: 9 },
  );
});

test("a rate that is not the calls over the time is explained", () => {
  const summaryWith = (msOf) =>
    summaryOf(runOf(Array.from({ length: 100 }, (_, nth) => msOf(nth))));
  expect(summaryWith((nth) => 100 * nth)).toMatch(/, [45](\.\d+)?\/s.*took the target longer/s);
  expect(summaryWith(() => 2050)).toMatch(/, 10\/s/);
  expect(summaryWith(() => 2050)).not.toMatch(/took the target longer/);
});

test.skipIf(process.platform === "win32")(
  "a pipe is refused, and not replaced by a file",
  async () => {
    const file = scratch()("pipe.json");
    execFileSync("mkfifo", [file]);
    await expect(openOutput(file)).rejects.toThrow(/not a plain file/);
  },
);
