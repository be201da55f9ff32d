import type { Finding } from "../core/finding.ts";
import { StartError } from "../core/start-error.ts";

/**
 * A later run of a job can fail to start, as when the load has taken down the issuer of tokens.
 * That ends the job, and must not throw away what it has measured.
 */
export function obstacleFrom(error: unknown, hasMeasured: boolean): Finding {
  if (!(error instanceof StartError && hasMeasured)) throw error;
  const summary = `The next run could not start. ${error.message}`;
  return { id: "stopped", status: "not-tested", summary, evidence: {} };
}

/** For a result that is not complete, and so is no pass already. */
export const withObstacle = <Result extends { findings: Finding[] }>(
  result: Result,
  obstacle: Finding | undefined,
): Result => (obstacle ? { ...result, findings: [obstacle, ...result.findings] } : result);
