import { z } from "zod";

export const findingSchema = z.object({
  id: z.string(),
  status: z.enum(["pass", "warn", "fail", "not-tested"]),
  summary: z.string(),
  evidence: z.record(z.string(), z.unknown()),
  fix: z.string().optional(),
});

/** One thing that was looked for, and what was seen. What was not shown is never a `pass`. */
export type Finding = z.infer<typeof findingSchema>;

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
