import type { Command } from "commander";
import { StartError } from "../core/start-error.ts";
import type { RunResult } from "../result/schema.ts";
import type { Plan } from "../scenario/plan.ts";
import {
  type Flags,
  repeated,
  withExample,
  withLoadFlags,
  withMeanings,
  withOutputFlags,
  withTargetFlags,
} from "./flags.ts";
import { flagAt, given, jsonFrom } from "./from-flags.ts";
import type { Terminal } from "./terminal.ts";

export function addCompare(
  program: Command,
  terminal: Terminal,
  stdioCommand: string[] | undefined,
): void {
  const command = program
    .command("compare")
    .description("find out which is better, and whether the difference is real")
    .usage("[options] <a> <b> [c...] [-- command args...]")
    .argument("[sides...]", "URLs, scenario files or saved runs; each is compared with the first")
    .optionsGroup("Comparing:")
    .option("--rounds <n>", "turns for each live side, each as long as -d (default: 6)")
    .option(
      "--max-regression <percent>",
      "fail a side that is shown to be worse than the first by more",
    )
    .option("--check", "also run `check` on each live side")
    .option("--only <ids>", "with --check: which checks")
    .option("--hold <duration>", "with --check: how long the idle checks wait (default: 70s)")
    .option("--slow-tool <name>", "with --check: reports progress for a few seconds")
    .option("--slow-args <json>", "its arguments")
    .option("--long-args <json>", "arguments that make it run about as long as --hold")
    .option("--echo-tool <name>", "with --check: returns its string argument");
  withExample(
    command,
    "mcp-soak compare https://mcp.example.com/mcp https://mcp.example.com/sse \\",
    `  --tool search --args '{"q":"x"}' -R 100 -d 5s --warmup 1s -o compare.html`,
    "mcp-soak compare https://mcp.example.com/mcp \\",
    "  --protocol 2025-11-25 --protocol 2026-07-28",
    "mcp-soak compare before.json after.json",
  );
  withMeanings(withOutputFlags(withTargetFlags(withLoadFlags(command))), {
    "--duration": "the length of one side's turn (default: 10s)",
    "--server": "the entry of a client's config; repeat it to compare entries of one file",
    "--protocol": "the MCP revision; repeat it to compare revisions on one target",
  });
  for (const flag of ["--protocol", "--server"])
    command.options.find(({ long }) => long === flag)?.argParser(repeated);
  command.action(async (targets: string[], flags: Flags) => {
    const options = {
      ...(given(flags, ["rounds", "maxRegression"]) as Record<string, string>),
      check: checkFrom(flags),
    };
    const sides = await sidesFrom(targets, stdioCommand, flags);
    const { comparePlans } = await import("../commands/compare.ts");
    const { present } = await import("./present.ts");
    await present(terminal, flags, (controls) =>
      comparePlans(sides, { ...controls, ...options }, flagAt),
    );
  });
}

function checkFrom(flags: Flags): Flags | undefined {
  const options = given(
    {
      ...flags,
      only: (flags.only as string | undefined)?.split(/[\s,]+/).filter(Boolean),
      slowArgs: jsonFrom("--slow-args", flags.slowArgs),
      longArgs: jsonFrom("--long-args", flags.longArgs),
    },
    ["only", "hold", "slowTool", "slowArgs", "longArgs", "echoTool"],
  );
  if (flags.check) return options;
  const [stray] = Object.keys(options);
  if (stray !== undefined) throw new StartError(`${flagAt([stray])} needs --check`);
  return undefined;
}

async function sidesFrom(targets: string[], stdioCommand: string[] | undefined, flags: Flags) {
  const { planFrom } = await import("./plan.ts");
  const { isSavedResult, readRun } = await import("../result/reading.ts");
  const places = await withServers(stdioCommand ? [...targets, undefined] : targets, flags);
  const protocols = (flags.protocol ?? [undefined]) as (string | undefined)[];
  if (protocols.length > 1 && places.length > 1)
    throw new StartError("Give --protocol several times with one target, or once with several.");

  const sides: (Plan | RunResult)[] = [];
  let workload = flags;
  for (const { target, server } of places) {
    if (target !== undefined && (await isSavedResult(target))) sides.push(await readRun(target));
    else {
      const command = target === undefined ? stdioCommand : undefined;
      for (const protocol of protocols)
        sides.push(await planFrom(target, command, { ...workload, protocol, server }));
      // Later sides give only a target for each client, and may lack the steps that flags name.
      const clients = String((sides.at(-1) as Plan).load.clients);
      workload = { ...flags, clients, tool: undefined, args: undefined, assert: undefined };
    }
  }
  return sides;
}

/** Each name applies to every config among the targets, or one to each where they are as many. */
async function withServers(targets: (string | undefined)[], flags: Flags) {
  const { isClientConfig, SERVER_NEEDS_CONFIG } = await import("./plan.ts");
  const names = (flags.server ?? []) as string[];
  const areConfigs = await Promise.all(
    targets.map((one) => names.length > 0 && isClientConfig(one)),
  );
  const configs = areConfigs.filter(Boolean).length;
  if (names.length > 0 && configs === 0) throw new StartError(SERVER_NEEDS_CONFIG);
  const left = [...names];
  return targets.flatMap((target, at) => {
    const own = !areConfigs[at] ? [undefined] : configs === names.length ? [left.shift()] : names;
    return own.map((server) => ({ target, server }));
  });
}
