import type { Command } from "commander";
import { StartError } from "../core/start-error.ts";
import { printable } from "../core/text.ts";
import type { RunResult } from "../result/schema.ts";
import type { Load, Plan } from "../scenario/plan.ts";
import { EXIT } from "./exit.ts";
import {
  type Flags,
  withExample,
  withLiveFlag,
  withLoadFlags,
  withOutputFlags,
  withTargetFlags,
  withWatchFlags,
} from "./flags.ts";
import type { Terminal } from "./terminal.ts";

export function addRun(
  program: Command,
  terminal: Terminal,
  stdioCommand: string[] | undefined,
): void {
  const command = program
    .command("run")
    .description("measure how fast and how correct a server is under load");
  withExample(
    command,
    `mcp-soak run https://mcp.example.com/mcp --tool search --args '{"q":"x"}' \\`,
    '  -c 50 -R 200 -d 1m --assert "p99 < 500ms"',
    `mcp-soak run --tool echo --args '{"message":"hi"}' -- node server.js`,
    "mcp-soak run scenario.yaml -o report.html",
  );
  withRunFlags(command).action((target: string | undefined, flags: Flags) =>
    runAction(terminal, target, stdioCommand, flags),
  );
}

/** For the commands that make one whole run. */
export function withRunFlags(command: Command): Command {
  command
    .usage("[options] <url | scenario | -- command args...>")
    .argument("[target]", "the server's URL, or a scenario file");
  withLoadFlags(command)
    .option("--stop-early", "end the run when a window misses a threshold")
    .option("--baseline <file>", "a saved run of the same plan, to judge this one against")
    .option("--max-regression <percent>", "how much worse than the baseline passes (default: 10%)")
    .optionsGroup("Scale:")
    .option("--shard <i/n>", "run one part of the plan, counted from 1")
    .option("--start-at <time>", "begin the load then, such as 2030-01-31T12:00:00Z");
  return withLiveFlag(withOutputFlags(withTargetFlags(withWatchFlags(command))))
    .option("--trace <file>", "log the first exchanges and the failing ones")
    .option("--dry-run", "check the input and print the first requests; send nothing");
}

/** `describeSoak` makes it a soak, and says at the start what that will do. */
export async function runAction(
  terminal: Terminal,
  target: string | undefined,
  stdioCommand: string[] | undefined,
  flags: Flags,
  describeSoak?: (load: Load) => string,
) {
  const { planFrom } = await import("./plan.ts");
  const inJob = /^job(\/.*)$/.exec(String(flags.shard))?.[1];
  const shard = inJob ? `${Number(process.env.JOB_COMPLETION_INDEX) + 1}${inJob}` : flags.shard;
  const plan = await planFrom(
    target,
    stdioCommand,
    { ...flags, shard },
    describeSoak !== undefined,
  );
  if (flags.dryRun) return printFirstRequests(terminal, plan);
  if (plan.load.shard && flags.baseline)
    throw new StartError(
      "One shard cannot be judged against --baseline. Merge the parts, then use compare.",
    );

  const { runPlan } = await import("../commands/run.ts");
  const { present } = await import("./present.ts");
  const gate = await baselineFrom(flags);
  const { trace, prometheus } = flags as Record<string, string | undefined>;
  const result = await present(terminal, flags, async (controls, onCheckpoint) => {
    if (describeSoak) terminal.tell(describeSoak(plan.load));
    return gate(await runPlan(plan, { ...controls, onCheckpoint, trace, prometheus }));
  });
  // A part has no verdict of its own, and Kubernetes would call any other code a failed pod.
  if (inJob && result.complete && terminal.exitCode === EXIT.inconclusive)
    terminal.exitCode = EXIT.pass;
}

async function printFirstRequests(terminal: Terminal, plan: Plan): Promise<void> {
  const { dryRun } = await import("../commands/dry-run.ts");
  const lines = dryRun(plan).flatMap(({ flow, requests }, index) => [
    `# flow ${index + 1}: ${flow}`,
    ...requests,
  ]);
  await terminal.print(`${lines.map(printable).join("\n")}\n`);
  terminal.tell("No mistakes were found, and nothing was sent.");
}

/** Read before the run, which may be about to replace the same file. */
async function baselineFrom(flags: Flags): Promise<(run: RunResult) => RunResult> {
  if (flags.baseline === undefined) {
    if (flags.maxRegression !== undefined)
      throw new StartError("--max-regression needs --baseline");
    return (run) => run;
  }
  const { readRun } = await import("../result/reading.ts");
  const { againstBaseline } = await import("../compare/baseline.ts");
  const { allowance } = await import("../compare/gate.ts");
  const { check } = await import("../scenario/problems.ts");
  const allowed = check(allowance.optional(), flags.maxRegression, () => "--max-regression");
  const baseline = await readRun(flags.baseline as string);
  return (run) => againstBaseline(run, baseline, allowed);
}
