import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Writable } from "node:stream";
import type { Command } from "commander";
import { EXIT, interruption } from "./exit.ts";
import { withExample } from "./flags.ts";
import { Terminal } from "./terminal.ts";

/** Each stop is a command line, so what the tour shows is what a user would get, down to its headline. */
export function addDemo(
  program: Command,
  terminal: Terminal,
  perform: (argv: string[], terminal: Terminal) => Promise<void>,
): void {
  withExample(program.command("demo"), "mcp-soak demo")
    .description("take a short tour on the built-in server")
    .action(async () => {
      const { tour } = await import("../demo/tour.ts");
      const { readResult } = await import("../commands/report.ts");
      const { renderBrief } = await import("../report/terminal.ts");
      const { blocksOf } = await import("../report/result-blocks.ts");
      const { paint } = terminal;
      const folder = await mkdtemp(join(tmpdir(), "mcp-soak-"));
      const unseen = new Writable({ write: (_chunk, _encoding, done) => done() });
      const offstage = new Terminal({ stdout: unseen, stderr: unseen });
      const signal = interruption();
      let wentAsPlanned = true;
      await terminal.print("A tour of five stops on a built-in server, in about 20 seconds.\n\n");
      for await (const { name, title, argv, hasFault } of tour()) {
        const line = argv.map((word) => (word.startsWith("{") ? `'${word}'` : word)).join(" ");
        await terminal.print(
          `${paint(["bold", "underline"], title)}\n${paint("dim", `$ mcp-soak ${line}`)}\n`,
        );
        const file = join(folder, name);
        await perform([...argv, "-o", `${file}.json`, "-o", `${file}.html`], offstage);
        signal.throwIfAborted();
        const result = await readResult(`${file}.json`);
        await terminal.print(
          `${renderBrief(blocksOf(result), paint)}${paint("dim", `Report: ${file}.html`)}\n\n`,
        );
        // A busy machine can leave a benchmark inconclusive, which is no fault of the tour.
        wentAsPlanned &&= (result.verdict === "fail") === hasFault;
      }
      await terminal.print(
        "The three faults were planted. To start on a server of your own:\n  mcp-soak init URL\n",
      );
      terminal.exitCode = wentAsPlanned ? EXIT.pass : EXIT.fail;
    });
}
