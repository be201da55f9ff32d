import { Command, CommanderError } from "commander";
import { StartError } from "../core/start-error.ts";
import { printable } from "../core/text.ts";
import { VERSION } from "../core/version.ts";
import type { Invocation } from "../result/command-line.ts";
import { addCapacity } from "./capacity.ts";
import { addCheck } from "./check.ts";
import { addCompare } from "./compare.ts";
import { addDemo } from "./demo.ts";
import { EXIT } from "./exit.ts";
import { addInit } from "./init.ts";
import { addK8s } from "./k8s.ts";
import { addReport } from "./report.ts";
import { addRun } from "./run.ts";
import { addServe } from "./serve.ts";
import { addSoak } from "./soak.ts";

export async function main(argv: string[]): Promise<void> {
  // A reader that goes away, such as `head`, must not end the load or lose the files.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

  // What follows `--` is a stdio server's command line, which is none of commander's business.
  const cut = argv.includes("--") ? argv.indexOf("--") : argv.length;
  const stdioCommand = cut < argv.length ? argv.slice(cut + 1) : undefined;

  const program = new Command("mcp-soak")
    .description("Load and soak tester for MCP servers")
    .version(VERSION)
    .addHelpText("before", "Example:\n  mcp-soak demo\n")
    .configureOutput({
      outputError: (text, write) =>
        write(withoutValues(text) + (text.includes("too many arguments") ? QUOTING_HINT : "")),
    })
    .hook("preAction", (_program, command) => {
      command.setOptionValue("invocation", invocationOf(command, stdioCommand));
    })
    .exitOverride();
  for (const add of [
    addRun,
    addCheck,
    addCompare,
    addCapacity,
    addSoak,
    addInit,
    addReport,
    addK8s,
    addDemo,
    addServe,
  ])
    add(program, stdioCommand);

  try {
    await program.parseAsync(argv.slice(0, cut), { from: "user" });
  } catch (error) {
    process.exitCode = exitCodeOf(error);
  }
}

function invocationOf(command: Command, stdioCommand: string[] | undefined): Invocation {
  const options = command.options.flatMap((option) => {
    const key = option.attributeName();
    if (command.getOptionValueSource(key) !== "cli") return [];
    const flag = option.long ?? option.flags;
    const values: unknown[] = [command.getOptionValue(key)].flat();
    return values.map((value) =>
      typeof value === "boolean" ? { flag } : { flag, value: String(value) },
    );
  });
  return { name: command.name(), operands: command.args, options, stdioCommand };
}

const QUOTING_HINT =
  "Put -- before a stdio server's command, and quotes around a header, JSON or a threshold.\n";

/** A mistyped `--heder=secret` is quoted back by name only. */
const withoutValues = (text: string): string =>
  text.replace(/(unknown option '(?:--[^=']+|-.)).*'/s, "$1'");

function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.pass : EXIT.notStarted;
  if (error instanceof Error && error.name === "AbortError") return EXIT.interrupted;
  if (error instanceof StartError)
    console.error(error.message.split("\n").map(printable).join("\n"));
  else console.error("mcp-soak hit a fault of its own. Please report it.\n", error);
  return EXIT.notStarted;
}
