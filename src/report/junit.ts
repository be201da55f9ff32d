import { createRequire } from "node:module";
import type { Builder } from "junit-report-builder";
import type { Finding } from "../core/finding.ts";
import { printable } from "../core/text.ts";
import type { Result } from "../result/result.ts";
import { leadOf } from "./opening.ts";
import { headlineOf } from "./result-blocks.ts";

// Its types describe a default export that differs between its two builds; this one is certain.
const junit: Builder = createRequire(import.meta.url)("junit-report-builder");

/** XML cannot hold these characters even as references, and the library defuses only the first `]]>`. */
const legal = (text: string): string =>
  printable(text)
    .replace(/[\p{Cs}\ufffe\uffff]/gu, "\ufffd")
    .replaceAll("]]>", "]] >");

/** One case for each finding, the one that decided first. A warning passes, and what was not tested is skipped. */
export function renderJunit(result: Result): string {
  const { kind, verdict, complete } = result;
  const [headline, lead] = [legal(headlineOf(result)), leadOf(result)];
  const rank = (one: Finding) => (one === lead ? 0 : one.status === "fail" ? 1 : 2);
  const builder = junit.newBuilder();
  const suite = builder
    .testSuite()
    .name(`mcp-soak ${kind}`)
    .time(result.durationMs / 1000)
    .property("verdict", verdict)
    .property("headline", headline);
  const testCase = (name: string) =>
    suite.testCase().className(`mcp-soak.${kind}`).name(legal(name));
  for (const finding of result.findings.toSorted((a, b) => rank(a) - rank(b))) {
    const { id, status, summary, fix } = finding;
    const text = [`${status}: ${summary}`, ...(fix?.split("\n") ?? [])].map(legal).join("\n");
    const one = testCase(id);
    if (status === "fail")
      one.failure(finding === lead ? headline : legal(summary)).stacktrace(text);
    else one.standardOutput(text);
    if (status === "not-tested") one.skipped();
  }
  // Skipped cases alone would show green.
  if (!complete) testCase("complete").error(`The ${kind} did not finish.`);
  else if (verdict === "inconclusive") testCase("conclusive").error(headline);
  return `${builder.build()}\n`;
}
