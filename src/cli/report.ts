import type { Command } from "commander";
import { type Flags, withExample, withOutputFlags } from "./flags.ts";
import type { Terminal } from "./terminal.ts";

export function addReport(program: Command, terminal: Terminal): void {
  const command = program
    .command("report")
    .description("show a saved result again or in another format, merging the parts of a split run")
    .argument("<results...>", ".json files that -o wrote, or - for stdin, which may be pod logs");
  withExample(command, "mcp-soak report result.json -o report.html -o junit.xml");
  withOutputFlags(command).action(async (files: string[], flags: Flags) => {
    const { readResult } = await import("../commands/report.ts");
    const { present } = await import("./present.ts");
    const result = await readResult(...files);
    // The result keeps the command that measured it.
    await present(terminal, { ...flags, invocation: undefined }, async () => result);
  });
}
