import type { Finding, FixPart, Verdict } from "../core/finding.ts";
import { type Arrivals, arrivalsSchema } from "../result/schema.ts";
import type { Chart, Clock } from "./chart.ts";

/**
 * What a report says, apart from how any format shows it. All text is plain. A format leaves out
 * the kinds that do not suit it, so whatever only tiles, charts or bars show is a second view.
 */
export type Block =
  | { kind: "verdict"; verdict: Verdict | "running"; headline: string; details: string[] }
  | { kind: "findings"; findings: Finding[] }
  /** Findings that passed, which get one line between them. */
  | { kind: "passes"; findings: Finding[]; where: string }
  /** How many findings ended each way, for the foot of a report that has scrolled. */
  | { kind: "tally"; verdict: Verdict; text: string }
  | Table
  | { kind: "tiles"; tiles: { label: string; text: string }[] }
  | { kind: "charts"; charts: Chart[] }
  | { kind: "timeline"; title: string; clock: Clock; charts: Chart[]; steps: Chart[] }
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

/** A fix as words and lines to copy. */
export const partsOfFix = ({ fix, fixParts }: Finding): FixPart[] => fixParts ?? partsOfText(fix);

/** Version 0.1.0 saved only the text, in which lines to copy are indented. */
const partsOfText = (fix = ""): FixPart[] =>
  (fix.match(/^.+(\n .*)*/gm) ?? []).map((part) => {
    const [text = "", ...code] = part.split("\n").map((line) => line.trim());
    return code.length > 0 ? { text, code } : { text };
  });

/** Puts together the findings of one threshold, where it ended alike for at least `least` steps. */
export function bySteps(findings: Finding[], least = 2): { name: string; alike: Finding[] }[] {
  const groups = new Map<string, Finding[]>();
  for (const one of findings) {
    const rule = `${one.status} ${one.id.replace(STEP, "{step}")}`;
    groups.set(rule, [...(groups.get(rule) ?? []), one]);
  }
  return [...groups.values()].flatMap((alike) =>
    alike.length >= least && STEP.test(alike[0]?.id ?? "")
      ? { name: `${alike[0]?.id.replace(STEP, "")} in ${alike.length} steps`, alike }
      : alike.map((one) => ({ name: one.id, alike: [one] })),
  );
}

const STEP = /\{step:.*\}/;

export const namesOf = (findings: Finding[]): string =>
  bySteps(findings)
    .map(({ name }) => name)
    .join(", ");

export const passesLine = ({ findings, where }: Block & { kind: "passes" }): string =>
  `${where && `${where}: `}${namesOf(findings)}`;
