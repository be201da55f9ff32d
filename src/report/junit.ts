import { createRequire } from "node:module";
import type { Builder } from "junit-report-builder";
import { printable } from "../core/text.ts";
import type { Result } from "../result/result.ts";

// Its types describe a default export that differs between its two builds; this one is certain.
const junit: Builder = createRequire(import.meta.url)("junit-report-builder");

/** XML cannot hold these characters even as references, and the library defuses only the first `]]>`. */
const legal = (text: string): string =>
  printable(text)
    .replace(/[\p{Cs}\ufffe\uffff]/gu, "\ufffd")
    .replaceAll("]]>", "]] >");

/** One case for each finding. A warning passes, and what was not tested is skipped. */
export function renderJunit({ kind, verdict, complete, findings, ...result }: Result): string {
  const builder = junit.newBuilder();
  const suite = builder
    .testSuite()
    .name(`mcp-soak ${kind}`)
    .time(result.durationMs / 1000)
    .property("verdict", verdict);
  const testCase = (name: string) =>
    suite.testCase().className(`mcp-soak.${kind}`).name(legal(name));
  for (const { id, status, summary, fix } of findings) {
    const text = [`${status}: ${summary}`, ...(fix?.split("\n") ?? [])].map(legal).join("\n");
    const one = testCase(id);
    if (status === "fail") one.failure(legal(summary)).stacktrace(text);
    else one.standardOutput(text);
    if (status === "not-tested") one.skipped();
  }
  // Skipped cases alone would show green.
  if (!complete) testCase("complete").error(`The ${kind} did not finish.`);
  else if (verdict === "inconclusive")
    testCase("conclusive").error("Something that was asked for could not be tested.");
  return `${builder.build()}\n`;
}
