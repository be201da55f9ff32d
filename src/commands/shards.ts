import { isDeepStrictEqual } from "node:util";
import { type Finding, verdictOf } from "../core/finding.ts";
import { range } from "../core/numbers.ts";
import { StartError } from "../core/start-error.ts";
import { counted, formatMs } from "../core/units.ts";
import { mergeSnapshots } from "../metrics/merge.ts";
import { parseThresholds } from "../metrics/threshold.ts";
import { runResult } from "../result/run-result.ts";
import type { RunResult, SavedPlan } from "../result/schema.ts";
import { upgraded, upgradedPlan } from "../result/upgrade.ts";
import type { Plan } from "../scenario/plan.ts";
import { withSoakFindings } from "../soak/findings.ts";

/** A part that began later than this, or than a hundredth of the run, did not load the target with the others. */
const LATE_MS = 1000;

/** What all parts of one run have in common. Each machine may use its own number of threads. */
const wholePlan = ({ load: { shard, workers: _, ...load }, ...plan }: SavedPlan) => ({
  ...plan,
  load,
});

/** A study sets its own clock, and a part of it would be judged by no threshold. */
export function requireWhole({ load }: Plan, command: string): void {
  if (load.shard || load.startAt)
    throw new StartError(`${command} runs whole and at once, so it takes no shard and no startAt.`);
}

/** Joins the parts of one run, and judges the whole. */
export function mergeShards(parts: RunResult[]): RunResult {
  const [first] = parts;
  const count = first?.plan.load.shard?.count ?? 0;
  const numbers = parts.map(({ plan }) => (plan.load.shard?.index ?? -1) + 1);
  if (first === undefined || numbers.includes(0))
    throw new StartError(
      "Only the parts of a run made with --shard can be merged. `mcp-soak compare` sets whole runs side by side.",
    );
  for (const [at, { plan }] of parts.entries()) {
    if (
      plan.load.shard?.count !== count ||
      !isDeepStrictEqual(wholePlan(plan), wholePlan(first.plan))
    ) {
      throw new StartError(
        `Parts ${numbers[0]} and ${numbers[at]} are of different plans: their flags, scenario, seed or start time differ.`,
      );
    }
    if (numbers.indexOf(numbers[at] ?? 0) < at)
      throw new StartError(`Part ${numbers[at]} of ${count} is given twice.`);
  }

  const coverage = coverageOf(parts, numbers, count);
  const snapshot = mergeSnapshots(parts.map((part) => upgraded(part.snapshot)));
  const isWhole = snapshot.complete && parts.length === count;
  const warnings = first.findings.filter(({ id }) => id === "arguments" || id === "credentials");
  const merged = withSoakFindings(
    runResult(
      { ...snapshot, complete: isWhole },
      upgradedPlan(wholePlan(first.plan)),
      first.target,
      [coverage, ...warnings],
    ),
  );
  if (coverage.status === "pass") return merged;

  // Less load than was planned cannot show that the target falls short of a rate.
  const floors = parseThresholds(first.plan.thresholds).filter(
    ({ metric }) => metric.kind === "throughput",
  );
  const findings = merged.findings.map(
    (one): Finding =>
      one.status === "fail" && floors.some(({ id }) => id === one.id)
        ? { ...one, status: "not-tested" }
        : one,
  );
  return { ...merged, findings, verdict: verdictOf(findings, false) };
}

function coverageOf(parts: RunResult[], numbers: number[], count: number): Finding {
  const missing = range(count)
    .map((index) => index + 1)
    .filter((number) => !numbers.includes(number));
  const beganMs = parts.map(({ startedAt, plan }) => Date.parse(startedAt) - plan.load.warmupMs);
  const dueMs = Date.parse(parts[0]?.plan.load.startAt ?? "") || Math.min(...beganMs);
  const toleranceMs = Math.max(LATE_MS, (parts[0]?.durationMs ?? 0) / 100);
  const late = numbers.filter((_, at) => (beganMs[at] ?? 0) - dueMs > toleranceMs);
  const evidence = { count, missing, late };
  const list = (some: number[]) =>
    `${some.slice(0, 20).join(", ")}${some.length > 20 ? " and more" : ""}`;
  const faults = [
    missing.length > 0 && `Of ${counted(count, "part")}, these are missing: ${list(missing)}.`,
    late.length > 0 &&
      `These parts began up to ${formatMs(Math.max(...beganMs) - dueMs)} late: ${list(late)}.`,
  ].filter(Boolean);
  if (faults.length === 0)
    return {
      id: "shards",
      status: "pass",
      summary:
        count === 1
          ? "The only part ran."
          : `${count === 2 ? "Both" : `All ${count}`} parts ran together.`,
      evidence,
    };
  const fix =
    "The target did not get the planned load. See those parts' logs, or give --start-at more time.";
  return { id: "shards", status: "not-tested", summary: faults.join(" "), evidence, fix };
}
