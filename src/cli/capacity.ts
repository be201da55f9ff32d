import type { Command } from "commander";
import type { CapacityOptions } from "../commands/capacity.ts";
import { StartError } from "../core/start-error.ts";
import {
  type Flags,
  withExample,
  withLiveFlag,
  withLoadFlags,
  withMeanings,
  withOutputFlags,
  withTargetFlags,
  withWatchFlags,
} from "./flags.ts";
import { flagAt } from "./from-flags.ts";
import type { Terminal } from "./terminal.ts";

const MEANINGS = {
  "--stage": null,
  "--count": null,
  "--rate": "the rate of the first step (default: 10)",
  "--clients": "sessions that share the rate, or the first step's users (default: 10)",
  "--duration": "the length of one step (default: 10s)",
  "--assert":
    'what must hold; repeatable (default: "errors < 1%", and "p99 < 1s" if none limits latency)',
};

export function addCapacity(
  program: Command,
  terminal: Terminal,
  stdioCommand: string[] | undefined,
): void {
  const command = program
    .command("capacity")
    .description("find the highest rate, or the most users, that it holds")
    .usage("[options] <url | scenario | -- command args...>")
    .argument("[target]", "the server's URL, or a scenario file")
    .optionsGroup("The search:")
    .option("--by <what>", "rate, or users who run the flows with their pauses (default: rate)")
    .option("--max-rate <n>", "never offer a higher rate (default: 10000)")
    .option("--max-users <n>", "never bring more users (default: 10000)");
  withExample(
    command,
    `mcp-soak capacity https://mcp.example.com/mcp \\`,
    `  --tool search --args '{"q":"x"}' \\`,
    '  --assert "p99 < 500ms" --max-rate 2000 -o capacity.html',
  );
  withMeanings(
    withLiveFlag(withOutputFlags(withTargetFlags(withWatchFlags(withLoadFlags(command))))),
    MEANINGS,
  );
  command.action(async (target: string | undefined, flags: Flags) => {
    const { planFrom } = await import("./plan.ts");
    const { by, maxRate, maxUsers } = flags as CapacityOptions;
    if (by === "users" && flags.rate !== undefined)
      throw new StartError(
        "Users set their own pace, so --by users takes no --rate. It starts from --clients.",
      );
    // A search by rate is an open loop, so flags that need a rate must not be refused for the lack of one.
    const needsRate = by !== "users" && (flags.arrivals ?? flags.maxInFlight) !== undefined;
    const planFor = (clients?: number) =>
      planFrom(target, stdioCommand, {
        ...(needsRate && { rate: "10" }),
        ...flags,
        ...(clients && { clients: String(clients) }),
      });
    const { capacityPlan } = await import("../commands/capacity.ts");
    const { present } = await import("./present.ts");
    await present(terminal, flags, (controls) =>
      capacityPlan(planFor, { ...controls, by, maxRate, maxUsers }, flagAt),
    );
  });
}
