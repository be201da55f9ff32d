import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { capacity } from "../../src/commands/capacity.ts";
import { compare } from "../../src/commands/compare.ts";
import { run } from "../../src/commands/run.ts";
import { againstBaseline } from "../../src/compare/baseline.ts";
import { sampleOf } from "../../src/compare/figures.ts";
import { planGaps } from "../../src/compare/plan-gaps.ts";
import { compareResult } from "../../src/compare/result.ts";
import { range } from "../../src/core/numbers.ts";
import { startServerProcess } from "../../src/demo/process.ts";
import { resultSchema } from "../../src/result/result.ts";
import { withSoakFindings } from "../../src/soak/findings.ts";
import { findingOf, scratch } from "../support/context.js";
import { cli } from "../support/programs.js";
import { fixtureFile, resultOf, runOf, snapshotOf } from "../support/results.js";
import { startSdk } from "../support/sdk.js";
import { startWorkers } from "../support/workers.js";

const latencies = (count, scale = 1) => range(count).map((n) => scale * (10 + (n % 100) / 100));
const p50Of = ({ differences }) => differences.find(({ metric }) => metric === "latencyMs.p50");

test("live sides take turns at the first side's workload, and a slower one is named", async () => {
  const seen = [];
  const side = (name, serviceMs) =>
    startWorkers(50, serviceMs, ({ params }, { headers }) =>
      seen.push({ name, q: params.arguments.q, key: headers["x-key"] }),
    );
  const [a, b] = [await side("A", 40), await side("B", 120)];
  const result = await compare(
    [
      { target: a.target, tool: "work", args: { q: 1 }, load: { clients: 3, count: 3 } },
      { target: { ...b.target, headers: { "x-key": "b-secret-value" } } },
    ],
    { rounds: 8 },
  );
  expect(seen.flatMap(({ name }, index) => (index % 3 ? [] : name)).join("")).toBe(
    "ABBA".repeat(4),
  );
  expect(new Set(seen.map(({ name, q, key }) => `${name} ${q} ${key}`))).toEqual(
    new Set(["A 1 undefined", "B 1 b-secret-value"]),
  );
  expect(result.sides.map(({ calls }) => calls.total)).toEqual([24, 24]);
  expect(result.sides[1].durationMs).toBeGreaterThan(8 * 5);
  expect(p50Of(result).low).toBeGreaterThan(1.5);
  expect(result.summary).toMatch(
    /^B is slower than A: B's p50 is \d\.\d\dx A's \(95% interval \d\.\d\d to \d\.\d\d\)\./,
  );
  expect(resultSchema.parse(result).verdict).toBe("pass");
  expect(JSON.stringify(result)).not.toContain("b-secret-value");
});

test("a flow with a target of its own goes where each side says, and windows are judged", async () => {
  const seen = [];
  const server = async (name) =>
    (await startWorkers(5, 1, ({ params }) => seen.push(`${name} ${params.arguments.q}`))).target;
  const side = async (name) => ({
    target: await server(`${name} main`),
    load: { clients: 1, count: 12, seed: 1 },
    assert: ["errors{window:1s} < 1"],
    flows: [
      { name: "near", steps: [{ tool: "work", args: { q: "near" } }] },
      {
        name: "far",
        target: await server(`${name} own`),
        steps: [{ tool: "work", args: { q: "far" } }],
      },
    ],
  });
  const [a, b] = [await side("A"), await side("B")];
  const result = await compare([a, b], { rounds: 2 });
  expect(new Set(seen)).toEqual(new Set(["A main near", "A own far", "B main near", "B own far"]));
  expect(findingOf(result, "plans")).toBeUndefined();
  expect(findingOf(result, "B: errors{window:1s} < 1").status).toBe("pass");
  await expect(compare([a, { target: b.target }])).rejects.toThrow(
    /"far" has a target of its own, and B/,
  );
  await expect(compare([{ ...a, load: { shard: "1/2" } }, b])).rejects.toThrow(/no shard/);
});

test("an interrupted comparison keeps what it has, and does not pass", async () => {
  const stop = new AbortController();
  const { target } = await startWorkers(5, 5, () => stop.abort());
  const side = { target, tool: "work" };
  const result = await compare([side, side], { signal: stop.signal });
  expect(resultSchema.parse(result)).toMatchObject({ verdict: "inconclusive", complete: false });
  expect(result.differences.filter(({ significant }) => significant !== null)).toEqual([]);
});

test("one URL is compared in two revisions, with each side's checks", async () => {
  const { url } = await startSdk("v1 sessions");
  const flags = "--protocol 2025-11-25 --protocol 2025-06-18 -n 5 -c 1 --rounds 2 --json";
  const { stdout } = await cli("compare", url, ...flags.split(" "), "--check", "--only", "connect");
  const result = JSON.parse(stdout);
  expect(result.sides.map(({ target }) => target.protocolVersion)).toEqual([
    "2025-11-25",
    "2025-06-18",
  ]);
  expect(result.summary).toMatch(/^B \(2025-06-18\) .* A \(2025-11-25\)/);
  expect(findingOf(result, "B: connect").status).toBe("pass");
});

test("two saved runs give ratios, no claim, and a warning where their plans differ", async () => {
  const result = await compare([
    runOf(latencies(500)),
    runOf(latencies(500, 2), { load: { clients: 3 } }),
  ]);
  expect(p50Of(result)).toMatchObject({ low: null, high: null, significant: null });
  expect(p50Of(result).ratio).toBeCloseTo(2, 2);
  expect(findingOf(result, "plans").summary).toMatch(/clients \(10 and 3\)/);
});

function roundsOf(base, other, maxRegression) {
  const runs = [base, other].map((make) => range(6).map(make));
  return compareResult(
    {
      sides: runs.map(([first]) => first),
      rounds: runs.map((side) => side.map(sampleOf)),
      ...{ checks: [], complete: true, startedAt: "", durationMs: 0 },
    },
    maxRegression,
  );
}

test("a side that is quick because it fails is not called faster first", () => {
  const result = roundsOf(
    () => runOf(latencies(200)),
    (round) => runOf(latencies(200, 0.5), { failed: 50 + round }),
  );
  expect(result.summary).toMatch(
    /^B fails more often than A: B's failure rate is 26\.\d%, and A's 0%/,
  );
  expect(result.verdict).toBe("fail");
});

/** Two steps, whose latencies are given the call's number. Rounds differ by a few percent. */
const twoSteps =
  (msOf, quickMsOf = () => 2) =>
  (round) =>
    resultOf(
      snapshotOf(
        range(330).map((nth) => {
          const ms =
            (nth % 11 ? msOf : quickMsOf)(nth, round) *
            (1 + 0.02 * Math.sin(round * msOf(1, round)));
          return [30 * nth, 30 * nth + ms, undefined, nth % 11 ? "work" : "quick"];
        }),
      ),
    );
const usual = twoSteps(() => 100);

test("a side that is quicker in the middle and slower in the tail is mixed", () => {
  const { summary } = roundsOf(
    usual,
    twoSteps((nth) => (nth % 3 ? 80 : 2000)),
  );
  expect(summary).toMatch(/^The result is mixed.*p50 is 0\.\d\dx.*But B's p99 is (19|20)/);
});

// biome-ignore format: a table
test.each([
  ["the same", twoSteps(() => 101), "pass", /not found to be over 10%/],
  ["faster", twoSteps(() => 50), "pass", /not found to be over 10%/],
  ["slower", twoSteps(() => 130), "fail", /its p50 is 1\.[23]/],
  ["slower in the tail", twoSteps((nth) => (nth % 20 ? 99 : 900)), "fail", /its p99 is/],
  ["slower in a rare, quick step", twoSteps(() => 99, () => 4), "fail", /p50 of quick/],
  ["slower after a first round in which A was cold", twoSteps((_, round) => (round ? 130 : 10)), "fail", /its p50/],
  ["erratic", twoSteps((_, round) => [60, 190, 70, 170, 90, 150][round]), "not-tested", /may be over/],
])("--max-regression 10%% on a side that is %s", (_name, other, status, words) => {
  const result = roundsOf(usual, other, 0.1);
  expect(findingOf(result, "B: max-regression")).toMatchObject({ status, summary: expect.stringMatching(words) });
  expect(result.verdict).toBe(status === "not-tested" ? "inconclusive" : status);
});

test("sides that differ in transport speak one revision, unless the user has fixed another", async () => {
  const { origin, stop } = await startServerProcess();
  const versions = async (protocol) => {
    const sides = [{ url: `${origin}/mcp`, protocol }, `${origin}/sse`];
    const result = await compare(
      sides.map((target) => ({ target, load: { count: 1, clients: 1 } })),
      { rounds: 1 },
    );
    return [
      ...result.sides.map(({ target }) => target.protocolVersion),
      findingOf(result, "revisions")?.status,
    ];
  };
  const found = await Promise.all([versions(), versions("2026-07-28")]).finally(stop);
  expect(found).toEqual([
    ["2025-11-25", "2025-11-25", undefined],
    ["2026-07-28", "2025-11-25", "warn"],
  ]);
});

// biome-ignore format: a table
test.each([
  ["two in five calls", 10, (nth) => nth % 5 < 2, "fail"],
  ["one in fifty, fewer than the cold start has", 300, (nth) => nth % 50 === 0, "fail"],
  ["one in two hundred, throughout", 10, (nth) => nth % 200 === 0, "fail"],
  ["one hiccup", 10, (nth) => nth > 3000 && nth < 3020, "pass"],
  ["none", 300, () => false, "pass"],
])("a baseline with a cold start, against a run that is slow in %s", (_name, cold, isSlow, status) => {
  const runWith = (isSlow) => runOf(range(5000).map((nth) => (nth < cold ? 1500 : isSlow(nth) ? 1000 : 50 + (nth % 7))));
  const result = againstBaseline(runWith(isSlow), runWith(() => false));
  expect(findingOf(result, "baseline.distribution").status).toBe(status);
});

test("it says when the generator set the pace", () => {
  const busy = () => runOf(latencies(200), { busyShare: 0.99 });
  expect(roundsOf(busy, busy).summary).toBe(
    "B and A show no clear difference. The generator set the pace.",
  );
});

const tail = (count, slow) => latencies(count).map((ms, n) => (n < slow ? 50 : ms));
test.each([
  ["the same figures", runOf(latencies(2000, 1.05)), "pass", "baseline.p50", "pass"],
  ["a slower median", runOf(latencies(2000, 1.2)), "fail", "baseline.p50", "fail"],
  ["a slower tail", runOf(tail(2000, 60)), "fail", "baseline.p99", "fail"],
  ["a tail within chance", runOf(tail(2000, 22)), "pass", "baseline.p99", "warn"],
  ["less throughput", runOf(latencies(1500)), "fail", "baseline.throughput", "fail"],
  ["new failures", runOf(latencies(2000), { failed: 15 }), "fail", "baseline.errors", "fail"],
  [
    "another plan",
    runOf(latencies(2000), { load: { rate: 7 } }),
    "inconclusive",
    "baseline",
    "not-tested",
  ],
])("against a baseline: %s", (_name, run, verdict, id, status) => {
  const result = againstBaseline(run, runOf(latencies(2000)), 0.1);
  expect([result.verdict, findingOf(result, id).status]).toEqual([verdict, status]);
});

test.each([
  [1, "inconclusive"],
  [2, "fail"],
])(
  "against a baseline that the generator held back, %s times its latency is %s",
  (scale, verdict) => {
    const result = againstBaseline(
      runOf(latencies(2000, scale)),
      runOf(latencies(2000), { busyShare: 0.99 }),
    );
    expect([result.verdict, findingOf(result, "baseline.generator").status]).toEqual([
      verdict,
      "not-tested",
    ]);
  },
);

test("a baseline leaves a soak's pass alone, though some findings were not asked for", () => {
  const run = runOf(latencies(200));
  const soak = withSoakFindings({ ...run, plan: { ...run.plan, isSoak: true } });
  expect(findingOf(soak, "memory-growth").status).toBe("not-tested");
  expect(againstBaseline(soak, soak).verdict).toBe("pass");
});

test("run --baseline gates on a file, which -o may replace", async () => {
  const file = scratch()("base.json");
  const [quick, slow] = [await startWorkers(50, 10), await startWorkers(50, 300)];
  writeFileSync(
    file,
    JSON.stringify(await run({ target: quick.url, tool: "work", load: { count: 20 } })),
  );
  const flags = ["--tool", "work", "-n", "20", "-o", file, "--baseline", file];
  const { code, stdout } = await cli("run", slow.url, ...flags, "--max-regression", "25%");
  expect([code, stdout]).toEqual([1, expect.stringMatching(/fail +baseline\.p50/)]);
});

test("mistakes are refused before any load", async () => {
  const { url, server } = await startWorkers(1, 1);
  let requests = 0;
  server.on("request", () => requests++);
  const cut = scratch()("cut.json");
  writeFileSync(cut, '{"schemaVersion":1,"kind":"ru');
  const side = { target: url };
  for (const [job, message] of [
    [() => compare([side]), /2 to 8 sides/],
    [() => compare([side, cut]), /damaged/],
    [() => compare([side, fixtureFile("check")]), /result of `check`/],
    [() => capacity({ ...side, load: { count: 5 } }), /no count/],
  ])
    await expect(job()).rejects.toThrow(message);
  const mistakes = [
    [["compare", url, url, "--rounds", "0"], /--rounds: "0"/],
    [["compare", url, url, "--hold", "1s"], /--hold needs --check/],
    [["compare", url, url, "-o", "missing/a.html"], /no folder missing/],
    [["capacity", url, "--max-rate", "x"], /--max-rate: "x"/],
    [["compare", url, fixtureFile("run"), "--max-regression", "5%"], /needs live sides/],
    [["compare", url, url, "--max-regression", "5"], /percentage/],
    [["run", url, "--tool", "a", "--tool", "b"], /--tool was given twice.*write a scenario/],
    [["capacity", url, "--args", "{}", "--args", '{"q":1}'], /--args was given twice/],
    [["run", url, "--max-regression", "5%"], /needs --baseline/],
    [["run", url, "--baseline", fixtureFile("run"), "--max-regression", "5"], /percentage/],
  ];
  for (const [args, message] of mistakes)
    expect(await cli(...args)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  expect(requests).toBe(0);
});

test("a later side's clients each have their own row, in their headers and their calls", async () => {
  const folder = scratch();
  const seen = new Set();
  const side = async (name, load) => {
    const { target } = await startWorkers(50, 1, ({ params }, { headers }) =>
      seen.add(`${headers["x-key"]} ${params.arguments.q}`),
    );
    const file = folder(`${name}.csv`);
    writeFileSync(
      file,
      ["key,user", ...range(12).map((n) => `key-${name}${n},${name}${n}`)].join("\n"),
    );
    const row = (column) => `\${users.${column}}`;
    return {
      target: { ...target, headers: { "x-key": row("key") } },
      data: { users: file },
      tool: "work",
      args: { q: row("user") },
      load,
    };
  };
  await compare([await side("a", { clients: 12, rate: 200, count: 24 }), await side("b")], {
    rounds: 1,
  });
  expect(seen).toEqual(
    new Set(["a", "b"].flatMap((name) => range(12).map((n) => `key-${name}${n} ${name}${n}`))),
  );
});

test("a baseline whose data had other values is of another plan", async () => {
  const file = scratch()("rows.csv");
  const { target } = await startWorkers(50, 1);
  const runWith = (text) => {
    writeFileSync(file, text);
    return run({
      target,
      data: { rows: file },
      tool: "work",
      args: { q: `\${rows.q}` },
      load: { count: 2 },
    });
  };
  const [first, same, other] = [
    await runWith("q\na"),
    await runWith("q\r\na\r\n"),
    await runWith("q\nb"),
  ];
  expect(planGaps(first.plan, same.plan)).toEqual([]);
  expect(planGaps(first.plan, other.plan)).toEqual(["their data"]);
});
