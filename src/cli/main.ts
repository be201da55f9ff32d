import { CommanderError } from "commander";
import { StartError } from "../core/start-error.ts";
import { printable } from "../core/text.ts";
import { EXIT } from "./exit.ts";
import { perform } from "./program.ts";

export async function main(argv: string[]): Promise<void> {
  // Neither a reader that goes away nor a full disk may end the load. `print` reports the latter.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  try {
    await perform(argv);
  } catch (error) {
    process.exitCode = exitCodeOf(error);
  }
}

function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.pass : EXIT.notStarted;
  if (error instanceof Error && error.name === "AbortError") return EXIT.interrupted;
  if (error instanceof StartError)
    console.error(error.message.split("\n").map(printable).join("\n"));
  else console.error("mcp-soak hit a fault of its own. Please report it.\n", error);
  return EXIT.notStarted;
}
