import { z } from "zod";

const fixPartSchema = z.object({ text: z.string(), code: z.array(z.string()).optional() });

/** Words, and the lines to copy that they introduce. */
export type FixPart = z.infer<typeof fixPartSchema>;

export const findingSchema = z.object({
  id: z.string(),
  status: z.enum(["pass", "warn", "fail", "not-tested"]),
  summary: z.string(),
  evidence: z.record(z.string(), z.unknown()),
  fix: z.string().optional(),
  /** The same fix in its parts, where it has lines to copy. */
  fixParts: z.array(fixPartSchema).optional(),
});

/** One thing that was looked for, and what was seen. What was not shown is never a `pass`. */
export type Finding = z.infer<typeof findingSchema>;

/** A finding's fields for a fix. In the text, lines to copy are indented. */
export function fixFields(parts: FixPart[]): Pick<Finding, "fix" | "fixParts"> {
  const lines = parts.flatMap(({ text, code = [] }) => [text, ...code.map((one) => `    ${one}`)]);
  return {
    ...(parts.length > 0 && { fix: lines.join("\n") }),
    ...(parts.some(({ code }) => code) && { fixParts: parts }),
  };
}

export const verdictSchema = z.enum(["pass", "fail", "inconclusive"]);
export type Verdict = z.infer<typeof verdictSchema>;

/** `wasAskedFor` says which findings leave the verdict open when they are not tested. */
export function verdictOf(
  findings: Finding[],
  complete: boolean,
  wasAskedFor: (finding: Finding) => boolean = () => true,
): Verdict {
  if (findings.some(({ status }) => status === "fail")) return "fail";
  const isOpen = findings.some(
    (finding) => finding.status === "not-tested" && wasAskedFor(finding),
  );
  return complete && !isOpen ? "pass" : "inconclusive";
}
