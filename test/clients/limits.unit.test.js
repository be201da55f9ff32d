import { expect, test } from "vitest";
import { findingOf } from "../../src/checks/harness/judgement.ts";
import { judgeSessions } from "../../src/checks/judges/idle.ts";
import { judgeStart } from "../../src/checks/judges/start.ts";
import { KNOWN_PROFILES } from "../../src/clients/known.ts";
import { CallLimits, textCharsOf } from "../../src/clients/limits.ts";
import { describeFates, fatesAfter } from "../../src/clients/recovery.ts";
import { parseThreshold } from "../../src/metrics/threshold.ts";
import { toPlan } from "../../src/scenario/scenario.ts";

const claudeCode = KNOWN_PROFILES.find(({ name }) => name === "claude-code");
const passed = (profile, call, endS, isHttp = true) => {
  const timer = new CallLimits(profile, isHttp).timerAt({ releasedMs: 0, ...call }, endS * 1000);
  return timer.excess >= 0 ? timer.limit : undefined;
};

test("each timer looks at its own span", () => {
  expect(passed(claudeCode, { headersMs: 61e3, firstEventMs: 61e3 }, 61)).toBe("firstByteMs");
  expect(passed(claudeCode, { firstEventMs: 61e3 }, 61, false)).toBeUndefined();
  expect(passed(claudeCode, { heldMs: 2000, headersMs: 61e3 }, 61)).toBeUndefined();
  const lively = { headersMs: 1, firstEventMs: 1, lastEventMs: 900e3, longestGapMs: 299e3 };
  expect(passed(claudeCode, lively, 900)).toBeUndefined();
  expect(passed(claudeCode, { ...lively, longestGapMs: 301e3 }, 900)).toBe("silenceMs");
  expect(passed({ totalMs: 300e3 }, lively, 900)).toBe("totalMs");
  expect(passed({ totalMs: 300e3, progressExtends: true }, lively, 900)).toBeUndefined();
});

test("only a tool's text is cut, and a tool may set its own limit", () => {
  const cut = (tool, chars) => new CallLimits(claudeCode, true, tool).cutOf(chars)?.value;
  expect([cut({}, 100_000), cut({}, 100_001), cut(undefined, 1e6)]).toEqual([
    undefined,
    25_000,
    undefined,
  ]);
  const tool = { _meta: { "anthropic/maxResultSizeChars": 1e9 } };
  expect([cut(tool, 400_000), cut(tool, 600_000)]).toEqual([undefined, 500_000]);
  const content = [{ text: "abc" }, { data: "image" }, { resource: { text: "de" } }];
  expect(textCharsOf({ content, structuredContent: { a: 1 } })).toBe(5);
  expect(textCharsOf({ content: [], structuredContent: { a: 1 } })).toBe(7);
});

test("a client whose fate no source states is unknown", () => {
  expect(describeFates(fatesAfter({ isSessionLost: true }))).toBe(
    "Would stay broken: typescript-sdk, python-sdk, openai-agents, langchain-js. Would recover: langchain, n8n, vscode. Unknown: claude-code, claude-ai, codex, gemini-cli.",
  );
  expect(fatesAfter({ downMs: 30_000 }).recover).toContain("claude-code");
  expect(fatesAfter({ downMs: 32_000 }).broken).toContain("claude-code");
});

const planOf = (more) => toPlan({ target: "http://127.0.0.1:1/mcp", ...more });

test("a scenario adjusts a client, or defines its own", () => {
  const profiles = {
    codex: { timeout: "2m" },
    ours: { like: "vscode", start: "none", resultChars: 9 },
  };
  const { load } = planOf({ profiles, load: { as: "codex" } });
  expect(load.profiles).toMatchObject([
    { name: "codex", startMs: 30_000, totalMs: 120_000 },
    { name: "ours", startMs: null, resultChars: 9, renewsSession: true },
  ]);
  expect(load.timeoutMs).toBe(121_000);
  expect(planOf({ load: { as: "codex", timeout: "5s" } }).load.timeoutMs).toBe(5000);
});

test.each([
  [
    { load: { as: "claude_code" } },
    /no client "claude_code".*"claude-code".*There are: typescript-sdk/,
  ],
  [{ load: { as: ["n8n", "codex"], clients: 1 } }, /fewer clients than names/],
  [{ profiles: { ours: { timeout: 5 } } }, /has no unit/],
  [{ profiles: { ours: { timout: "5s" } } }, /"timeout"/],
  [{ profiles: { "a\u001b[b": {} } }, /must be a short name/],
  [{ assert: ["size.p99 < 100"] }, /needs a unit, as in 900B/],
  [
    { assert: ["bytes < 1KB"] },
    /no metric "bytes".*There are: p99, .*size\.p99, errors, throughput, outage/,
  ],
])("%j is refused", (scenario, words) => expect(() => planOf(scenario)).toThrow(words));

test("a size is in powers of 1024", () =>
  expect(parseThreshold("size.p(99) < 100 KB")).toMatchObject({
    id: "size.p99 < 100KB",
    value: 102_400,
  }));

test("check names who is left broken by a lost session or a cut, and who misses a slow start", () => {
  const expired = findingOf("idle-session", judgeSessions([{ idleMs: 9000, isAlive: false }]));
  expect(expired.summary).toMatch(
    /within 9 s\. Would stay broken: typescript-sdk.* Would recover: langchain,/,
  );
  expect(expired.evidence.fates.unknown).toContain("claude-code");
  expect(fatesAfter({ cut: "reply" }).broken).toEqual(["python-sdk", "langchain"]);
  expect(fatesAfter({ cut: "request" }).broken).toEqual(["python-sdk", "openai-agents"]);
  expect(judgeStart(4900)).toBeUndefined();
  expect(judgeStart(31_000).evidence.clients).toEqual(["openai-agents", "claude-code", "codex"]);
});
