import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import { EXIT, interruption } from "./exit.ts";
import { withExample } from "./flags.ts";
import type { Terminal } from "./terminal.ts";

/** Each stop is a command line, so what the tour shows is what a user would get. */
export function addDemo(
  program: Command,
  terminal: Terminal,
  perform: (argv: string[]) => Promise<void>,
): void {
  withExample(program.command("demo"), "mcp-soak demo")
    .description("take a short tour on the built-in server")
    .action(async () => {
      const { tour } = await import("../demo/tour.ts");
      const { paint } = terminal;
      const report = join(await mkdtemp(join(tmpdir(), "mcp-soak-")), "compare.html");
      const signal = interruption();
      let wentAsPlanned = true;
      for await (const { title, argv, hasFault } of tour(report)) {
        const line = argv.map((word) => (word.startsWith("{") ? `'${word}'` : word)).join(" ");
        await terminal.print(
          `${paint(["bold", "underline"], title)}\n${paint("dim", `$ mcp-soak ${line}`)}\n\n`,
        );
        await perform(argv);
        signal.throwIfAborted();
        await terminal.print("\n");
        // A busy machine can leave a benchmark inconclusive, which is no fault of the tour.
        wentAsPlanned &&= (terminal.exitCode === EXIT.fail) === hasFault;
      }
      await terminal.print(
        `Report: ${report}\nTo start on a server of your own: mcp-soak init URL\n`,
      );
      terminal.exitCode = wentAsPlanned ? EXIT.pass : EXIT.fail;
    });
}
