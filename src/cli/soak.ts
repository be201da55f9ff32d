import type { Command } from "commander";
import { formatMs, formatShare } from "../core/units.ts";
import type { Load } from "../scenario/plan.ts";
import { type Flags, withExample, withMeanings } from "./flags.ts";
import { runAction, withRunFlags } from "./run.ts";
import type { Terminal } from "./terminal.ts";

const MEANINGS = {
  "--rate": "calls (a scenario's flows) started per second (default: 50)",
  "--duration": "how long to measure (default: 1h)",
  "--gauge": "another of their metrics, which must not grow; repeatable",
};

export function addSoak(
  program: Command,
  terminal: Terminal,
  stdioCommand: string[] | undefined,
): void {
  const command = program
    .command("soak")
    .description("run for hours, and judge leaks, drift and dropped clients")
    .optionsGroup("Soaking (by default: -R 50 -d 1h --session-flows 5 --abandon 50%):")
    .option("--streams <n>", "also hold this many quiet clients with their stream open")
    .option(
      "--cool-down <duration>",
      "go on reading after the load (default: a tenth of it, up to 1m)",
    )
    .option("--prometheus <[host:]port>", "serve live metrics, on loopback unless a host is given");
  withExample(
    command,
    `mcp-soak soak https://mcp.example.com/mcp --tool search --args '{"q":"x"}' \\`,
    "  -d 8h --server-metrics https://mcp.example.com/metrics -o soak.json",
  );
  withMeanings(withRunFlags(command), MEANINGS);
  command.action((target: string | undefined, flags: Flags) => {
    // Hours of work must survive a closed terminal, so a soak always has a file.
    const output = (flags.output as string[] | undefined) ?? [
      `mcp-soak-${new Date().toISOString().replace(/:|\.\d+/g, "")}.json`,
    ];
    return runAction(
      terminal,
      target,
      stdioCommand,
      { ...flags, output },
      (load) => `${describeSoak(load)}\nSaving to ${output.join(", ")} every few seconds.`,
    );
  });
}

function describeSoak({ durationMs, sessionFlows, abandonShare = 0 }: Load): string {
  const length = durationMs === undefined ? "Soaking." : `Soaking for ${formatMs(durationMs)}.`;
  if (sessionFlows === undefined) return `${length} Clients stay for the whole run.`;
  const left =
    abandonShare > 0
      ? `, and ${formatShare(abandonShare)} leave their session\nbehind, as TypeScript SDK clients do. --abandon 0% ends every one`
      : "";
  return `${length} Clients leave after ${sessionFlows} flows${left}.`;
}
