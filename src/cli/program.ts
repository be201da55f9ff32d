import { Command } from "commander";
import { VERSION } from "../core/version.ts";
import type { Invocation } from "../result/command-line.ts";
import { addCapacity } from "./capacity.ts";
import { addCheck } from "./check.ts";
import { addClients } from "./clients.ts";
import { addCompare } from "./compare.ts";
import { addDemo } from "./demo.ts";
import { withBareValue, withExample } from "./flags.ts";
import { addInit } from "./init.ts";
import { addK8s } from "./k8s.ts";
import { addLogin } from "./login.ts";
import {
  explainUsage,
  refuseLateFlags,
  refuseNoTarget,
  refuseOAuthWithoutScenario,
  watchRepeats,
  withLocalScheme,
} from "./mistakes.ts";
import { addReport } from "./report.ts";
import { addRun } from "./run.ts";
import { addServe } from "./serve.ts";
import { addSoak } from "./soak.ts";
import type { Terminal } from "./terminal.ts";

const EPILOGUE = `
\`mcp-soak COMMAND --help\` has its flags. The exit code is 0 for a pass, 1 for a
fail, 2 if it could not start, and 3 if the result proves neither.`;

/** Carries out one command line. A result sets the exit code; a mistake is thrown. */
export async function perform(argv: string[], terminal: Terminal): Promise<void> {
  // What follows `--` is a stdio server's command line, which is none of commander's business.
  const cut = argv.includes("--") ? argv.indexOf("--") : argv.length;
  const own = argv.slice(0, cut).map(withBareValue).map(withLocalScheme);
  const stdioCommand = cut < argv.length ? argv.slice(cut + 1) : undefined;

  const program = new Command("mcp-soak")
    .description("Load and soak tester for MCP servers")
    .version(VERSION)
    .addHelpText("after", EPILOGUE)
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .configureOutput({
      writeOut: (text) => terminal.stdout.write(text),
      writeErr: (text) => terminal.stderr.write(text),
      outputError: (text, write) => write(explainUsage(text)),
    })
    .hook("preAction", (_program, command) => {
      const invocation = invocationOf(command, stdioCommand);
      refuseLateFlags(invocation);
      refuseNoTarget(command, invocation);
      refuseOAuthWithoutScenario(invocation);
      command.setOptionValue("invocation", invocation);
    })
    .exitOverride();
  withExample(
    program,
    `mcp-soak run https://mcp.example.com/mcp --tool search --args '{"q":"x"}'`,
    "mcp-soak check https://mcp.example.com/mcp --slow-tool build_report",
    "mcp-soak demo",
  );
  for (const add of [
    addRun,
    addCheck,
    addCompare,
    addCapacity,
    addSoak,
    addInit,
    addClients,
    addLogin,
    addReport,
    addK8s,
  ])
    add(program, terminal, stdioCommand);
  addDemo(program, terminal, perform);
  addServe(program, terminal);
  for (const command of program.commands) watchRepeats(command, terminal);
  await program.parseAsync(own, { from: "user" });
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
