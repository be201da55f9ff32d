import type { Finding, Verdict } from "../core/finding.ts";
import { type Arrivals, arrivalsSchema } from "../result/schema.ts";

/** What a report says, apart from how any format shows it. All text is plain. */
export type Block =
  | { kind: "verdict"; verdict: Verdict; headline: string; details: string[] }
  | { kind: "findings"; findings: Finding[] }
  | Table
  | { kind: "bars"; title: string; bars: { label: string; value: number; text: string }[] }
  | { kind: "list"; title: string; items: { label: string; lines: string[] }[] }
  | { kind: "notes"; notes: string[] };

/** The first column names the row; the others hold figures. */
export interface Table {
  kind: "table";
  header: string[];
  rows: string[][];
}

export const arrivalsOf = ({ evidence }: Finding): Arrivals[] =>
  arrivalsSchema.array().safeParse(evidence.arrivals).data ?? [];
