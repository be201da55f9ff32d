import { bottleneckOfRun } from "../causes/bottleneck.ts";
import { failurePatterns, patternFinding } from "../causes/failure-pattern.ts";
import { interference } from "../causes/interference.ts";
import type { Finding } from "../core/finding.ts";
import { counted, formatCount } from "../core/units.ts";
import { countFailures } from "../metrics/failures.ts";
import { judgeThreshold } from "../metrics/judge-threshold.ts";
import type { Measured } from "../metrics/observation.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import { parseThresholds } from "../metrics/threshold.ts";
import { judgeWindows } from "../metrics/window-watch.ts";
import { availability, lostSessions } from "./availability.ts";
import { clientLimits } from "./compatibility.ts";
import { noticeFindings } from "./notices.ts";
import { knownRestarts, restartFindings } from "./restart-findings.ts";
import type { SavedPlan, TargetInfo } from "./schema.ts";

/** The verdict's grounds: thresholds, availability, our own limits, and warnings. */
export function runFindings(plan: SavedPlan, overall: Measured, target: TargetInfo): Finding[] {
  const { snapshot, generator } = overall;
  const { shard } = plan.load;
  const thresholds = parseThresholds(plan.thresholds);
  const judged = thresholds.map((threshold) => {
    const { id, scope } = threshold;
    if (scope?.kind === "window") return judgeWindows(threshold, snapshot.windowTallies ?? []);
    // A plan of one call keeps no figures by flow, since they would be that call's.
    const named =
      scope &&
      (scope.kind === "flow" ? snapshot.flows : snapshot.steps).find(
        ({ name }) => name === scope.name,
      );
    const calls = named ?? overall.calls;
    return judgeThreshold(threshold, { ...overall, calls }, plan.defaults?.includes(id));
  });
  const grounds = shard
    ? [partFinding(shard)]
    : [
        ...judged,
        availability(overall, plan.load, thresholds),
        lostSessions(overall, thresholds, plan.load),
        clientLimits(overall, plan.load),
      ];
  return [
    ...grounds.flatMap((one) => (one && !snapshot.complete ? unproven(one) : (one ?? []))),
    ...(shard ? [] : explanations(snapshot)),
    ...[generator.finding(), failedHandshakes(snapshot)].filter((one) => one !== undefined),
    ...(shard ? [] : interference(snapshot)),
    ...(shard
      ? []
      : bottleneckOfRun(
          snapshot,
          grounds.some((one) => one?.status === "fail"),
        )),
    ...noticeFindings(overall, target),
  ];
}

/** Sessions that were lost for a reason of their own were lost in no restart. */
function explanations(snapshot: Snapshot): Finding[] {
  const patterns = failurePatterns(snapshot, knownRestarts(snapshot));
  const areLossesExplained = patterns.some(
    ({ kind, cause }) => kind === "session-lost" && cause !== "moment",
  );
  return [patternFinding(patterns) ?? [], restartFindings(snapshot, areLossesExplained)].flat();
}

export const unproven = (finding: Finding): Finding =>
  finding.status === "pass"
    ? { ...finding, status: "not-tested", summary: `${finding.summary} The run did not finish.` }
    : finding;

const partFinding = ({ index, count }: NonNullable<SavedPlan["load"]["shard"]>): Finding => ({
  id: "shards",
  status: "not-tested",
  summary: `This is part ${index + 1} of ${count}. Thresholds are judged on the whole run.`,
  evidence: { part: index + 1, count },
  fix: "Merge the parts with `mcp-soak report`.",
});

function failedHandshakes({ handshakes }: Snapshot): Finding | undefined {
  const failed = countFailures(handshakes.failures);
  if (failed === 0) return undefined;
  const [commonest] = Object.values(handshakes.failures).sort((a, b) => b.count - a.count);
  const example = commonest?.examples[0]?.message;
  return {
    id: "handshakes",
    status: "warn",
    summary: `${formatCount(failed)} of ${counted(failed + handshakes.ok, "handshake")} failed. Most often: ${example}`,
    evidence: { failed },
  };
}
