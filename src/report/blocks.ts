import type { Finding, Verdict } from "../core/finding.ts";
import { type Arrivals, arrivalsSchema } from "../result/schema.ts";
import type { Chart } from "./chart.ts";

/**
 * What a report says, apart from how any format shows it. All text is plain. A format leaves out
 * the kinds that do not suit it, so whatever only `tiles`, `charts` or `bars` show is a second view.
 */
export type Block =
  | { kind: "verdict"; verdict: Verdict; headline: string; details: string[] }
  | { kind: "findings"; findings: Finding[] }
  | Table
  | { kind: "tiles"; tiles: { label: string; text: string }[] }
  | { kind: "charts"; charts: Chart[] }
  | { kind: "bars"; title: string; bars: { label: string; value: number; text: string }[] }
  | { kind: "list"; title: string; items: { label: string; lines: string[] }[] }
  | { kind: "notes"; notes: string[] }
  | { kind: "command"; title: string; command: string };

/** The first column names the row; the others hold figures. */
export interface Table {
  kind: "table";
  header: string[];
  rows: string[][];
  /** For each row, what its cells already say in words. */
  marks?: Mark[];
}

export interface Mark {
  tone?: "good" | "bad" | undefined;
  interval?: { ratio: number; low: number; high: number } | undefined;
}

export const arrivalsOf = ({ evidence }: Finding): Arrivals[] =>
  arrivalsSchema.array().safeParse(evidence.arrivals).data ?? [];

/** A fix as runs of prose and of code, which is indented. */
export function partsOfFix(fix = ""): { isCode: boolean; lines: string[] }[] {
  const parts: ReturnType<typeof partsOfFix> = [];
  for (const line of fix.split("\n").filter((one) => one.trim() !== "")) {
    const isCode = line.startsWith(" ");
    if (parts.at(-1)?.isCode !== isCode) parts.push({ isCode, lines: [] });
    parts.at(-1)?.lines.push(line.trim());
  }
  return parts;
}

/** The findings, less any opening sentence that the headline has already said. */
export const beyond = (headline: string, findings: Finding[]): Finding[] =>
  findings.flatMap((finding) => {
    const sentences = finding.summary.split(/(?<=\.) /);
    const fresh = sentences.findIndex((sentence) => !headline.includes(sentence));
    return fresh < 0 ? [] : { ...finding, summary: sentences.slice(fresh).join(" ") };
  });
