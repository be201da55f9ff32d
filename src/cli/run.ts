import type { Command } from "commander";
import { StartError } from "../core/start-error.ts";
import type { RunResult } from "../result/schema.ts";
import {
  type Flags,
  withExample,
  withLoadFlags,
  withOutputFlags,
  withTargetFlags,
} from "./flags.ts";

export function addRun(program: Command, stdioCommand: string[] | undefined): void {
  const command = program
    .command("run")
    .description("measure how fast and how correct a server is under load")
    .usage("[options] <url | scenario | -- command args...>")
    .argument("[target]", "the server's URL, or a scenario file");
  withExample(
    command,
    `mcp-soak run https://mcp.example.com/mcp --tool search --args '{"q":"x"}' \\`,
    '  -c 50 -R 200 -d 1m --assert "p99 < 500ms"',
    "mcp-soak run --tool echo -- node server.js",
  );
  withLoadFlags(command)
    .option("--baseline <file>", "a saved run of the same plan, to judge this one against")
    .option("--max-regression <percent>", "how much worse than the baseline passes (default: 10%)");
  withOutputFlags(withTargetFlags(command))
    .option("--trace <file>", "log the first exchanges and the failing ones")
    .action(async (target: string | undefined, flags: Flags) => {
      const { planFrom } = await import("./plan.ts");
      const plan = await planFrom(target, stdioCommand, flags);
      const { runPlan } = await import("../commands/run.ts");
      const { present } = await import("./present.ts");
      const gate = await baselineFrom(flags);
      await present(flags, async (controls) =>
        gate(await runPlan(plan, { ...controls, trace: flags.trace as string | undefined })),
      );
    });
}

/** Read before the run, which may be about to replace the same file. */
async function baselineFrom(flags: Flags): Promise<(run: RunResult) => RunResult> {
  if (flags.baseline === undefined) {
    if (flags.maxRegression !== undefined)
      throw new StartError("--max-regression needs --baseline");
    return (run) => run;
  }
  const { readRun } = await import("../result/reading.ts");
  const { againstBaseline } = await import("../studies/baseline.ts");
  const percent = flags.maxRegression as string | undefined;
  if (percent !== undefined && !/^\d+(\.\d+)?%$/.test(percent))
    throw new StartError(`--max-regression: "${percent}" must be a percentage, such as 10%`);
  const allowed = percent === undefined ? undefined : Number.parseFloat(percent) / 100;
  const baseline = await readRun(flags.baseline as string);
  return (run) => againstBaseline(run, baseline, allowed);
}
