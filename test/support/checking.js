import { expect } from "vitest";
import { check } from "../../src/index.ts";
import { findingOf } from "./context.js";
import { STYLES } from "./fixture.js";
import { installed } from "./installed.js";
import { execute } from "./programs.js";
import { linesUnder } from "./proxies.js";

/** Runs one check on anything with a `url`. */
export async function finding(id, { url }, { target, ...options } = {}) {
  const result = await check({ target: { url, ...target }, only: [id], ...options });
  const found = findingOf(result, id);
  // Where there was no contact, the reason is in a finding that was not asked for.
  if (found.status === "not-tested") expect(result.findings).toEqual([found]);
  return found;
}

/** The findings of `idle-stream` and `long-call`, which share one hold. */
export async function bothHolds({ url }, style, holdMs) {
  const only = ["idle-stream", "long-call"];
  return (await check({ target: { url, ...pinned(style) }, only, ...holding(holdMs) })).findings;
}

/** The ids of the findings that raise an alarm, each with its status. */
export const alarmsIn = ({ findings }) =>
  findings
    .filter(({ status }) => /fail|warn/.test(status))
    .map(({ id, status }) => `${status} ${id}`);

/** `status` may list alternatives, as in `pass|warn`. A miss shows the finding's own words. */
export function expectFinding(found, status, evidence = {}, summary = /./) {
  expect(`${found.status}: ${found.summary}`).toMatch(new RegExp(`^(${status}): `));
  expect(found.evidence, found.summary).toMatchObject(evidence);
  expect(found.summary).toMatch(summary);
}

/** The servers share a thread with the other tests, whose start can hold them up this long. */
const SLACK_MS = 750;

export function expectCutNear({ evidence, summary }, limitMs) {
  expect(Math.abs(evidence.cutAfterMs - limitMs), summary).toBeLessThan(SLACK_MS);
}

/** Runs the lines that a fix gives to reproduce its fault. */
export function reproduce(context, { fix }, env) {
  installed("curl", context);
  const script = linesUnder("To see it", fix).join("\n");
  return execute(["sh", "-c", script], { env: { no_proxy: "*", ...env } });
}

/** The 2026-07-28 fixture also serves the older era, which would double the work. */
export const pinned = (style) => (style === "modern" ? { protocol: "2026-07-28" } : {});

/** CI tries each set-up on every style. Elsewhere the rows of a table take the styles in turn. */
const stylesFor = (row, styles = STYLES) =>
  process.env.CI || process.env.CHECK_REPEATS ? styles : [styles[row % styles.length]];

/** Each row of a table with its styles, as `[style, ...row]`. */
export const inStyles = (rows, styles) =>
  rows.flatMap((row, index) => stylesFor(index, styles).map((style) => [style, ...row]));

export const SLOW = { slowTool: "slow" };

/** Options for `idle-stream` and `long-call`, with a call that lasts as long as the hold. */
export const holding = (holdMs) => ({
  hold: `${holdMs}ms`,
  ...SLOW,
  longArgs: { steps: holdMs / 100, gapMs: 100 },
  notifyTool: "notify",
});

/** CI takes every row of a costly table, and `npm test` elsewhere every `nth`. */
export const sampled = (rows, nth) =>
  rows.filter((_, at) => process.env.CI || process.env.CHECK_REPEATS || at % nth === 0);
