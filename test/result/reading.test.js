import { mkdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { deflateSync, inflateSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { compare, readResult, report, StartError } from "../../src/index.ts";
import { FORMATS } from "../../src/report/formats.ts";
import { blocksOf } from "../../src/report/result-blocks.ts";
import { renderTerminal } from "../../src/report/terminal.ts";
import { findingOf, scratch } from "../support/context.js";
import { cli } from "../support/programs.js";
import { fixture, fixtureFile, runOf } from "../support/results.js";

const TEXT = readFileSync(fixtureFile("run"), "utf8");

function saved(content) {
  const file = scratch()("result.json");
  writeFileSync(file, content);
  return file;
}

function changed(change) {
  const result = fixture("run");
  change(result);
  return JSON.stringify(result);
}

/** The result with its latencies unpacked, changed and packed again. */
const withHistogram = (change) =>
  changed(({ snapshot }) => {
    const { latencyMs } = snapshot.steps[0].figures;
    const packed = Buffer.from(latencyMs.hdrUs, "base64");
    const body = deflateSync(change(inflateSync(packed.subarray(8))));
    packed.writeUInt32BE(body.length, 4);
    latencyMs.hdrUs = Buffer.concat([packed.subarray(0, 8), body]).toString("base64");
  });

const withNumberAt = (offset, number) => (bytes) => bytes.writeUInt32BE(number, offset) && bytes;
const withCounts = (counts) => (bytes) =>
  withNumberAt(4, counts.length)(Buffer.concat([bytes.subarray(0, 40), Buffer.from(counts)]));
const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
const sorted = (_key, value) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value;

test.each([
  ["a byte order mark", `\ufeff${TEXT}`],
  ["PowerShell's UTF-16", utf16(TEXT.replace("\n", "\r\n"))],
  ["big-endian UTF-16", utf16(TEXT).swap16()],
  ["indented and sorted keys", JSON.stringify(JSON.parse(TEXT), sorted, 2)],
  ["progress around it", Buffer.from(`Opening \xff\r\n${JSON.stringify("x")}\n${TEXT}`, "latin1")],
  ["a histogram packed anew", withHistogram((bytes) => bytes)],
])("a result with %s reads the same", async (name, content) => {
  const [result, clean] = [await readResult(saved(content)), await readResult(fixtureFile("run"))];
  expect(await report(result, "csv")).toBe(await report(clean, "csv"));
  if (!name.includes("histogram")) expect(result).toEqual(clean);
});

const DAMAGED_HISTOGRAM = /one of its histograms is damaged/;
test.each([
  ["nothing", "", /it is empty/],
  ["half a result", TEXT.slice(0, 9000), /cut short/],
  ["bytes", deflateSync(TEXT), /not an mcp-soak result/],
  ["a page", "<!doctype html><title>mcp-soak</title>", /not an mcp-soak result/],
  ["another tool's JSON", '{"schemaVersion":1,"layers":[]}', /not an mcp-soak result/],
  ["a list of results", `[${TEXT}]`, /not an mcp-soak result/],
  ["a newer version", changed((run) => (run.schemaVersion = 2)), /needs a newer mcp-soak/],
  ["a wrong type", changed((run) => (run.calls.ok = "5")), /calls.ok is missing or wrong/],
  ["counts that disagree", changed((run) => run.calls.total++), /: calls /],
  ["a lost step", changed((run) => run.snapshot.steps.pop()), /: calls.ok/],
  ["percentiles out of order", changed((run) => (run.latencyMs.p99 = 0)), /: latencyMs /],
  [
    "a false verdict",
    changed((run) => Object.assign(run, { verdict: "pass", complete: false })),
    /verdict/,
  ],
  ["windows of no width", changed((run) => (run.snapshot.timeline.widthMs = 0)), /widthMs/],
  ["an endless run", changed((run) => (run.durationMs = 1e12)), /durationMs/],
  ["a time that is none", changed((run) => (run.snapshot.startedAt = "soon")), /startedAt/],
  ["endless parts", changed((run) => (run.plan.load.shard = { index: 0, count: 1e9 })), /shard/],
  [
    "deep nesting",
    TEXT.replace('"evidence":{', `"evidence":{"a":${"[".repeat(1e5)}${"]".repeat(1e5)},`),
    /nests deeper than/,
  ],
  ["a cut histogram", withHistogram((bytes) => bytes.subarray(0, 50)), DAMAGED_HISTOGRAM],
  ["a histogram bomb", withHistogram(withCounts(Buffer.alloc(2 ** 23))), DAMAGED_HISTOGRAM],
  ["a histogram of 2 GB", withHistogram(withNumberAt(4, 2 ** 31 - 1)), DAMAGED_HISTOGRAM],
  ["a histogram of five digits", withHistogram(withNumberAt(12, 5)), DAMAGED_HISTOGRAM],
  [
    "endless empty buckets",
    withHistogram(withCounts([0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f, 2])),
    DAMAGED_HISTOGRAM,
  ],
  ["another histogram", withHistogram(withCounts([2])), /latencyMs.count/],
])("%s is refused", async (_name, content, message) => {
  const file = saved(content);
  await expect(readResult(file)).rejects.toThrow(message);
  // A file that says nothing of being a result may be meant as a scenario.
  const isResult = /schemaVersion|^$/.test(content);
  await expect(compare([fixtureFile("run"), file])).rejects.toThrow(
    isResult ? message : StartError,
  );
});

test("a folder, a missing file and a huge one are refused", async () => {
  const file = scratch();
  mkdirSync(file("folder.json"));
  writeFileSync(file("huge.json"), "");
  truncateSync(file("huge.json"), 2 ** 32);
  for (const [name, message] of [
    ["folder.json", /it is a folder/],
    ["missing.json", /no such file/],
    ["huge.json", /larger than the limit of 256 MB/],
  ]) {
    await expect(readResult(file(name))).rejects.toThrow(message);
    await expect(compare([fixtureFile("run"), file(name)])).rejects.toThrow(message);
  }
});

test("UTF-16 on stdin is read too", async () => {
  const reporting = cli("report", "-", "--json");
  reporting.child.stdin.end(utf16(TEXT));
  expect(JSON.parse((await reporting).stdout).calls).toEqual(fixture("run").calls);
});

const partOf = (index, count) => runOf([1, 2, 3], { load: { shard: { index, count } } });

test("any log gives the parts whose lines are whole, and names the others as missing", async () => {
  const parts = [0, 1, 2].map((index) =>
    JSON.stringify({ ...partOf(index, 3), notes: ["\u2028"] }),
  );
  const pod = fc.record({
    before: fc.array(fc.string({ unit: "binary" })),
    prefix: fc.constantFrom("", "[pod/a-0/mcp-soak] ", "2030-01-31T12:00:00.000000000Z "),
    cut: fc.option(fc.integer({ min: 20, max: 2000 }), { freq: 2, nil: undefined }),
    end: fc.constantFrom("\n", "\r\n"),
  });
  const file = saved("");
  await fc.assert(
    fc.asyncProperty(fc.tuple(pod, pod, pod), async (pods) => {
      const missing = pods.flatMap(({ cut }, index) => (cut ? index + 1 : []));
      fc.pre(missing.length < 3);
      const lines = pods.map(({ before, prefix, cut, end }, index) =>
        [...before, prefix + parts[index].slice(0, cut), ""].join(end),
      );
      writeFileSync(file, lines.join(""));
      const merged = await readResult(file);
      expect(findingOf(merged, "shards").evidence.missing).toEqual(missing);
      expect(merged.calls.ok).toBe(3 * (3 - missing.length));
      expect(merged.verdict).toBe(missing.length > 0 ? "inconclusive" : "pass");
    }),
    { seed: 1, numRuns: 30 },
  );
});

/** One path for each kind of place, so that long lists do not crowd out the rest. */
function placesIn(value, path = [], places = new Map()) {
  places.set(path.join().replace(/,\d+/g, ""), path);
  if (typeof value === "object" && value !== null)
    for (const [key, inner] of Object.entries(value)) placesIn(inner, [...path, key], places);
  return [...places.values()].slice(1);
}

const ODD = [undefined, null, true, "", "x", -1, 0, 0.5, 1e9, 1e308, -1e308, [], {}, [null]];

test.each([
  ["run", fixture("run")],
  ["part", { ...fixture("run"), plan: partOf(0, 1).plan }],
  ["check", fixture("check")],
  ["compare", fixture("compare")],
  ["capacity", fixture("capacity")],
])("a %s with any one value changed is refused, or shown in every format", async (_, original) => {
  const file = saved("");
  const outcomes = new Set();
  const change = async (path, value) => {
    const mutant = structuredClone(original);
    path.slice(0, -1).reduce((inner, key) => inner[key], mutant)[path.at(-1)] = value;
    writeFileSync(file, JSON.stringify(mutant));
    const result = await readResult(file).catch((error) => error);
    outcomes.add(result instanceof StartError);
    if (result instanceof StartError) return;
    if (result instanceof Error) throw result;
    const shown = [result];
    if (result.kind === "run") shown.push(await compare([result, fixture("run")]));
    for (const one of shown) {
      expect(renderTerminal(blocksOf(one), (_style, text) => text)).not.toMatch(/NaN|undefined/);
      for (const format of Object.keys(FORMATS)) await report(one, format);
    }
  };
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...placesIn(original)), fc.constantFrom(...ODD), change),
    { seed: 1, numRuns: 40, endOnFailure: true },
  );
  expect(outcomes.size).toBe(2);
});
