export { check } from "./commands/check.ts";
export type { Controls, Progress, Tick } from "./commands/progress.ts";
export { type RunControls, run } from "./commands/run.ts";
export type { FailureKind } from "./core/failure.ts";
export type { Finding, Verdict } from "./core/finding.ts";
export { StartError } from "./core/start-error.ts";
export type { CheckResult, Result, RunResult } from "./result/schema.ts";
export type { CheckOptions } from "./scenario/check-plan.ts";
export type { Scenario } from "./scenario/scenario.ts";
