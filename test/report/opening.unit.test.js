import { expect, test } from "vitest";
import { renderJunit } from "../../src/report/junit.ts";
import { renderMarkdown } from "../../src/report/markdown.ts";
import { blocksOf, headlineOf } from "../../src/report/result-blocks.ts";
import { longCommands, renderTerminal } from "../../src/report/terminal.ts";
import { fixture } from "../support/results.js";

const finding = (status, id, summary, evidence = {}) => ({ id, status, summary, evidence });
const withFindings = (kind, verdict, ...findings) => ({ ...fixture(kind), verdict, findings });
/** On one line, so that wrapping does not matter. */
const summaryOf = (result) => renderTerminal(blocksOf(result)).replace(/\s+/g, " ");
const times = (text, part) => text.split(part).length - 1;

const LEAK = finding("fail", "memory-growth", "The heap doubled. That is 1 MB a call.");
const SLOW = finding("fail", "p99 < 200ms", "Measured 350 ms.");
const BLOCKER = finding("warn", "interference", "Others wait while export runs. It blocks.");
const PATTERN = finding("warn", "failure-pattern", "No reply over 1 MB arrived.");
const NOT_ASKED = finding("not-tested", "restarts", "Not read.", { wasAskedFor: false });

// biome-ignore format: a table
test.each([
  ["a leak before its symptom", "run", "fail", [SLOW, LEAK, PATTERN], "memory-growth: The heap doubled."],
  ["a threshold as missed", "run", "fail", [SLOW, PATTERN], "Missed p99 < 200ms: Measured 350 ms."],
  ["the cause of slowness", "run", "fail", [SLOW, BLOCKER], /350 ms\. Others wait while export runs\.$/],
  ["the cause of failures", "run", "fail", [finding("fail", "errors < 1%", "9 failed."), BLOCKER, PATTERN], /9 failed\. Every failure was .* No reply over 1 MB arrived\.$/],
  ["what was saturated", "run", "fail", [SLOW, finding("warn", "bottleneck", "CPU was full.", { saturated: [{}] })], /350 ms\. CPU was full\.$/],
  ["no cause where nothing was", "run", "fail", [SLOW, finding("warn", "bottleneck", "Nothing was full.", { saturated: [] })], /350 ms\.$/],
  ["a cause that broke no threshold", "run", "pass", [BLOCKER], /^1,200 calls.* Others wait while export runs\.$/],
  ["the doubt that was asked about", "run", "inconclusive", [NOT_ASKED, { ...SLOW, status: "not-tested" }], /^Could not show p99 < 200ms/],
  ["the check that failed", "check", "fail", [finding("pass", "connect", "Fine."), finding("fail", "cors", "It refuses.")], "cors: It refuses."],
  ["the side that failed", "compare", "fail", [{ ...SLOW, id: "B: p99 < 200ms" }], /^B missed p99 < 200ms: Measured 350 ms\. B \(legacy/],
])("the headline gives %s", (_name, kind, verdict, findings, headline) => {
  const said = headlineOf(withFindings(kind, verdict, ...findings));
  if (typeof headline === "string") expect(said).toBe(headline);
  else expect(said).toMatch(headline);
});

test("every format opens with the reason, says it once, and has the passes last on one line", () => {
  const passes = ["a", "max{step:x} < 1s", "max{step:y} < 1s"].map((id) =>
    finding("pass", id, "All is well."),
  );
  const result = withFindings("run", "fail", ...passes, BLOCKER, SLOW, LEAK);
  const text = summaryOf(result);
  expect(text).toMatch(
    /^FAIL memory-growth: The heap doubled\. .* fail memory-growth: That is 1 MB a call\. fail p99 < 200ms: .* warn interference: .* pass a, max < 1s in 2 steps /,
  );
  const markdown = renderMarkdown(result);
  expect(markdown).toMatch(/^## ❌ FAIL: memory-growth: The heap doubled\.\n/);
  for (const one of [text, markdown])
    expect([times(one, "heap doubled"), times(one, "All is well")]).toEqual([1, 0]);
  expect(/<testcase.*?message="(.*?)"/s.exec(renderJunit(result))[1]).toBe(headlineOf(result));
});

test("a comparison of three says each conclusion once", () => {
  const conclusions = ["B is slower than A.", "C is faster than A."];
  const findings = conclusions.map((one) =>
    finding("warn", `${one[0]} against A`, `${one} ${one[0]}'s p99 differs too.`),
  );
  const text = summaryOf({
    ...withFindings("compare", "pass", ...findings),
    summary: conclusions.join(" "),
  });
  expect([...conclusions, "C's p99 differs"].map((one) => times(text, one))).toEqual([1, 1, 1]);
});

test("a threshold that broke a search's step never reads as if it had held", () => {
  const result = fixture("capacity");
  for (const step of result.capacity.steps) if (!step.held) step.broke = [SLOW];
  const text = summaryOf(result);
  expect(text).toMatch(/^PASS It holds 202\/s.* At 211\/s: Missed p99 < 200ms: Measured 350 ms\./);
  expect(times(text, "p99 < 200ms")).toBe(times(text.toLowerCase(), "missed p99 < 200ms"));
});

test("long commands follow every fix, or are left to a file", () => {
  const blocks = blocksOf(fixture("check"));
  const [name, command] = longCommands(blocks);
  expect([name, command.length > 500]).toEqual(["# buffering", true]);
  const text = renderTerminal(blocks);
  expect(text.indexOf(command)).toBeGreaterThan(text.indexOf("\npass "));
  const onScreen = renderTerminal(blocks, undefined, "/x.sh");
  expect(onScreen).toContain("the commands are in /x.sh");
  expect(onScreen).not.toMatch(/.{81}/);
});

test("many steps that miss one threshold get one line, which names the worst", () => {
  const steps = [2, 5, 3, 4].map((observed) =>
    finding("fail", `max{step:s${observed}} < 1s`, `Measured ${observed} s.`, {
      observed,
      limit: 1,
    }),
  );
  const text = summaryOf(withFindings("run", "fail", LEAK, ...steps));
  expect(text).toContain("fail max < 1s in 4 steps: The worst is max{step:s5} < 1s: Measured 5 s.");
  expect(times(text, "Measured")).toBe(1);
});

test("what a restart's finding says is not said again by the sessions that it lost", () => {
  const fates = "Stay broken: python-sdk.";
  const lost = finding("fail", "lost-sessions", `9 were lost. We opened new ones. ${fates}`);
  const restart = finding("warn", "restart-1", `A restart at 5 s. 4 calls cut. ${fates}`);
  const text = summaryOf(withFindings("run", "fail", lost, restart));
  expect(text).toMatch(/^FAIL lost-sessions: 9 were lost\. .*\. A restart at 5 s\. /);
  expect([times(text, fates), times(text, "A restart at")]).toEqual([1, 1]);
});

test("with no pattern, the headline quotes the commonest failure, and not the first", () => {
  const result = fixture("run");
  result.failures["tool-error"].causes = [{ message: "pool exhausted", count: 23 }];
  expect(headlineOf(result)).toMatch(/The commonest failure, 23 of 26, was "pool exhausted"\.$/);
});
