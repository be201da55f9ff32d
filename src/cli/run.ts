import type { Command } from "commander";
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
  withOutputFlags(withTargetFlags(withLoadFlags(command)))
    .option("--trace <file>", "log the first exchanges and the failing ones")
    .action(async (target: string | undefined, flags: Flags) => {
      const { planFrom } = await import("./plan.ts");
      const plan = await planFrom(target, stdioCommand, flags);
      const { runPlan } = await import("../commands/run.ts");
      const { present } = await import("./present.ts");
      await present(flags, (controls) =>
        runPlan(plan, { ...controls, trace: flags.trace as string | undefined }),
      );
    });
}
