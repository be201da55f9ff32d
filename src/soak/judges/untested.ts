import type { Finding } from "../../core/finding.ts";

/** A doubt that leaves the verdict open. */
export const untested = (id: string, summary: string, fix?: string): Finding => ({
  ...{ id, status: "not-tested", summary, evidence: {} },
  ...(fix && { fix }),
});

/** What this run was not set up to show. It leaves the verdict alone. */
export const notAskedFor = (id: string, summary: string, fix?: string): Finding => ({
  ...untested(id, summary, fix),
  evidence: { wasAskedFor: false },
});

export const wasAskedFor = ({ evidence }: Finding): boolean => evidence.wasAskedFor !== false;
