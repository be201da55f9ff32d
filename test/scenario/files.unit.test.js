import { writeFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { planFrom } from "../../src/cli/plan.ts";
import { scratch } from "../support/context.js";

function planOfText(text, flags = {}, name = "s.yaml") {
  const file = scratch()(name);
  writeFileSync(file, text);
  return planFrom(file, undefined, { progress: true, ...flags });
}

const refusalOf = (...args) =>
  planOfText(...args).then(expect.unreachable, ({ message }) =>
    message.replace(/^.*s\.yaml:/gm, ""),
  );

test("all mistakes come together, each with its line, its value and a way out", async () => {
  const text = `target:
  url: http://127.0.0.1/mcp
  headers:
    X-Key: \${env.NOT_SET_ANYWHERE}
load:
  cleints: 5
  duration: 30
flows:
  - steps:
      - tool: search
        args:
          id: \${id}
      - think: 1s..5ms
      - tool: read
        expect: { contians: x }
assert:
  - p99{step:serch} < 1s
`;
  expect((await refusalOf(text)).split("\n")).toEqual([
    "4: target.headers.X-Key: the environment variable NOT_SET_ANYWHERE is not set",
    '6: load.cleints: unknown key "cleints". Did you mean "clients"?',
    '7: load.duration: "30" has no unit; write "30s" or "30m"',
    expect.stringMatching(/^12: flows\[0\].steps\[0\].args.id: "id" is not set\./),
    '13: flows[0].steps[1].think: "1s..5ms" must go from less to more, as in 200ms..1s',
    '15: flows[0].steps[2].expect.contians: unknown key "contians". Did you mean "contains"?',
    '17: assert[0]: "p99{step:serch} < 1s": there is no step "serch". Did you mean "search"?',
  ]);
});

const TARGET = "target: http://127.0.0.1/mcp\n";
test.each([
  ["tabs", `${TARGET}load:\n\tclients: 1\n`, /^3: YAML is indented with spaces/],
  [
    "a bare placeholder in braces",
    `${TARGET}tool: a\nargs: { q: \${uuid} }\n`,
    /^3: .*put quotes around a placeholder/,
  ],
  ["a key twice", `${TARGET}${TARGET}`, /^2: Map keys must be unique/],
  [
    "a tool named by a placeholder",
    `${TARGET}flows:\n- steps:\n  - tool: \${choice(a, b)}\n`,
    /^4: .*cannot hold a placeholder/,
  ],
  [
    "a capture used in parallel with it",
    `${TARGET}flows:\n- steps:\n  - parallel:\n    - { tool: a, capture: { x: id } }\n    - { tool: b, args: { x: "\${x}" } }\n`,
    /^6: .*"x" is not set/,
  ],
  [
    "an unknown function",
    `${TARGET}tool: a\nargs:\n  q: \${randon(1, 2)}\n`,
    /Did you mean "random"/,
  ],
  ["a flow of pauses", `${TARGET}flows:\n- steps:\n  - think: 1s\n`, /needs at least one call/],
  ["a Markdown fence", `\`\`\`yaml\n${TARGET}\`\`\`\n`, /Remove the ``` lines/],
  ["an empty file", "", /is not a scenario/],
  ["deep nesting", `a: ${"[".repeat(500_000)}`, /nests deeper than 64/],
  ["a cycle", `${TARGET}tool: a\nargs: &x\n  y: *x\n`, /nests deeper than 64/],
  ["a huge file", `# ${"x".repeat(2 ** 20)}`, /larger than the limit of 1 MB/],
  [
    "an alias bomb",
    [..."abcdefghi"]
      .map((name, at, all) => `${name}: &${name} [${Array(9).fill(at ? `*${all[at - 1]}` : 1)}]`)
      .join("\n"),
    /alias/i,
  ],
])("%s is refused", async (_name, text, message) => {
  expect(await refusalOf(text)).toMatch(message);
});

test("a syntax error does not quote the line, which may hold a secret", async () => {
  expect(
    await refusalOf("target:\n  headers:\n    Authorization: Bearer: private-value\n"),
  ).not.toContain("private");
});

test("JSON, a BOM and CRLF give the same plan, and leading zeros are kept", async () => {
  const clean = await planOfText(`${TARGET}load:\n  seed: 1\ntool: a\nargs:\n  zip: 00123\n`);
  const json = JSON.stringify(
    { target: "http://127.0.0.1/mcp", load: { seed: 1 }, tool: "a", args: { zip: "00123" } },
    null,
    "\t",
  );
  expect(await planOfText(`\ufeff${json.replaceAll("\n", "\r\n")}`, {}, "s.json")).toEqual(clean);
});

test("flags override the file, and a mistake in a flag is put down to the flag", async () => {
  const text =
    "target:\n  url: http://127.0.0.1/a\n  headers: { X-A: file, X-B: file }\nload: { clients: 3, stages: [5s:9] }\nassert: [p99 < 1s, p50 < 1s]\n";
  const plan = await planOfText(text, {
    url: "http://127.0.0.1/b",
    header: ["x-a: ${flag}"],
    duration: "2s",
    assert: ["p99 < 3s"],
  });
  expect(plan.target).toMatchObject({
    url: "http://127.0.0.1/b",
    headers: { "x-a": "${flag}", "X-B": "file" },
  });
  expect(plan.load).toMatchObject({ clients: 3, durationMs: 2000, stages: [] });
  expect(plan.thresholds).toEqual(["p50 < 1s", "p99 < 3s", "errors < 1%"]);
  expect(await refusalOf(text, { duration: "2" })).toMatch(/^--duration: "2" has no unit/);
});

test("a variable cannot add a header, a query parameter or an argument", async () => {
  vi.stubEnv("VALUE", "a&b=c d");
  expect((await planOfText("target: http://127.0.0.1/?key=${env.VALUE}")).target.url).toBe(
    "http://127.0.0.1/?key=a%26b%3Dc%20d",
  );
  expect((await planOfText('target:\n  command: [node, "${env.VALUE}"]')).target.command).toEqual([
    "node",
    "a&b=c d",
  ]);
  vi.stubEnv("VALUE", "a\r\nX-Admin: yes");
  expect(
    await refusalOf("target:\n  url: http://127.0.0.1/\n  headers:\n    X-Key: ${env.VALUE}"),
  ).toMatch(/^3: .*line break[^:]*$/);
});

test("where text is wanted, a number keeps the digits that were typed", async () => {
  const { target } = await planOfText(
    "target:\n  command: [uvx, --python, 3.10, s]\n  env: { ID: 12345678901234567891, CODE: 1e3 }\n",
  );
  expect([target.command[2], target.env]).toEqual([
    "3.10",
    { ID: "12345678901234567891", CODE: "1e3" },
  ]);
});

test("a switch may be yes or no, or come from a variable", async () => {
  vi.stubEnv("VALUE", "false");
  const { target, load } = await planOfText(
    "target:\n  url: http://127.0.0.1/\n  cookies: yes\nload:\n  stopEarly: ${env.VALUE}\n",
  );
  expect([target.cookies, load.stopEarly]).toEqual([true, false]);
});
