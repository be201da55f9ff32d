import { inspect } from "node:util";
import { CommanderError } from "commander";
import { StartError } from "../core/start-error.ts";
import { printable } from "../core/text.ts";
import { EXIT } from "./exit.ts";
import { perform } from "./program.ts";
import { type Outputs, Terminal } from "./terminal.ts";

/** Carries out one command line, and returns its exit code. */
export async function main(argv: string[], streams: Outputs): Promise<number> {
  const terminal = new Terminal(streams);
  try {
    await perform(argv, terminal);
    return terminal.exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.pass : EXIT.notStarted;
    if (error instanceof Error && error.name === "AbortError") return EXIT.interrupted;
    terminal.tell(
      error instanceof StartError
        ? error.message.split("\n").map(printable).join("\n")
        : `mcp-soak hit a fault of its own. Please report it.\n${inspect(error)}`,
    );
    return EXIT.notStarted;
  }
}
