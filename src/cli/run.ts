import type { Command } from "commander";
import {
  type Flags,
  flagAt,
  scenarioFrom,
  withExample,
  withLoadFlags,
  withOutputFlags,
  withTargetFlags,
} from "./flags.ts";

export function addRun(program: Command, stdioCommand: string[] | undefined): void {
  const command = program
    .command("run")
    .description("measure how fast and how correct a server is under load")
    .usage("[options] <url | -- command args...>")
    .argument("[url]", "the server's MCP endpoint");
  withExample(
    command,
    `mcp-soak run https://mcp.example.com/mcp --tool search --args '{"q":"x"}' \\`,
    '  -c 50 -R 200 -d 1m --assert "p99 < 500ms"',
    "mcp-soak run --tool echo -- node server.js",
  );
  withOutputFlags(withTargetFlags(withLoadFlags(command)))
    .option("--trace <file>", "log the first exchanges and the failing ones")
    .action(async (url: string | undefined, flags: Flags) => {
      const { toPlan } = await import("../scenario/scenario.ts");
      const plan = toPlan(scenarioFrom(url, stdioCommand, flags), flagAt);
      const { runPlan } = await import("../commands/run.ts");
      const { present } = await import("./present.ts");
      await present(flags, (controls) =>
        runPlan(plan, { ...controls, trace: flags.trace as string | undefined }),
      );
    });
}
