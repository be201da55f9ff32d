import type { Finding } from "../core/finding.ts";
import { parseThreshold, type Threshold } from "../metrics/threshold.ts";

/** The threshold that a finding judges, if it does. A comparison puts the side before an id. */
export function thresholdOf({ id }: Finding): Threshold | undefined {
  const parsed = parseThreshold(id.replace(/^[A-Z]: /, ""));
  return typeof parsed === "string" ? undefined : parsed;
}

/** A threshold's id says what should be, so by itself it would read as if it had held. */
export function nameOfTrouble(finding: Finding): string {
  if (thresholdOf(finding) === undefined) return finding.id;
  const verb = finding.status === "not-tested" ? "could not show" : "missed";
  return finding.id.replace(/^([A-Z]: )?/, (side) => `${side.replace(":", "")}${verb} `);
}

/** What went wrong, in words that stand alone. */
export function reasonOf(finding: Finding, words = finding.summary): string {
  const name = nameOfTrouble(finding);
  if (words.includes(` ${name} `)) return words;
  return `${name.replace(/^(missed|could) /, (verb) => verb.charAt(0).toUpperCase() + verb.slice(1))}: ${words}`;
}
