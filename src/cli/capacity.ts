import type { Command } from "commander";
import {
  type Flags,
  withExample,
  withLoadFlags,
  withMeanings,
  withOutputFlags,
  withTargetFlags,
} from "./flags.ts";
import { flagAt } from "./from-flags.ts";
import type { Terminal } from "./terminal.ts";

const MEANINGS = {
  "--stage": null,
  "--count": null,
  "--rate": "the rate of the first step (default: 10)",
  "--duration": "the length of one step (default: 10s)",
  "--assert": 'what must hold; repeatable (default: "errors < 1%" and "p99 < 1s")',
};

export function addCapacity(
  program: Command,
  terminal: Terminal,
  stdioCommand: string[] | undefined,
): void {
  const command = program
    .command("capacity")
    .description("find the highest rate that meets the thresholds")
    .usage("[options] <url | scenario | -- command args...>")
    .argument("[target]", "the server's URL, or a scenario file")
    .optionsGroup("The search:")
    .option("--max-rate <n>", "never offer a higher rate (default: 10000)");
  withExample(
    command,
    `mcp-soak capacity https://mcp.example.com/mcp \\`,
    `  --tool search --args '{"q":"x"}' \\`,
    '  --assert "p99 < 500ms" --max-rate 2000 -o capacity.html',
  );
  withMeanings(withOutputFlags(withTargetFlags(withLoadFlags(command))), MEANINGS);
  command.action(async (target: string | undefined, flags: Flags) => {
    const { planFrom } = await import("./plan.ts");
    // A search is an open loop, so flags that need a rate must not be refused for the lack of one.
    const needsRate = flags.arrivals !== undefined || flags.maxInFlight !== undefined;
    const plan = await planFrom(target, stdioCommand, {
      ...(needsRate && { rate: "10" }),
      ...flags,
    });
    const { capacityPlan } = await import("../commands/capacity.ts");
    const { present } = await import("./present.ts");
    const maxRate = flags.maxRate as string | undefined;
    await present(terminal, flags, (controls) =>
      capacityPlan(plan, { ...controls, maxRate }, flagAt),
    );
  });
}
