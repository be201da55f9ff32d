import type { Command } from "commander";
import { EXIT, interruption } from "./exit.ts";
import { withExample } from "./flags.ts";

export function addDemo(program: Command): void {
  withExample(program.command("demo"), "mcp-soak demo")
    .description("take a short tour on the built-in server")
    .action(async () => {
      const { demo } = await import("../commands/demo.ts");
      const { Live } = await import("./live.ts");
      const { paint, summaryOf } = await import("./present.ts");
      const signal = interruption();
      const live = new Live();
      for await (const { title, command, perform } of demo({ signal, onProgress: live.show })) {
        console.log(`${paint(["bold", "underline"], title)}\n${paint("dim", `$ ${command}`)}\n`);
        const result = await perform().finally(() => live.clear());
        console.log(summaryOf(result));
        process.exitCode ||= EXIT[result.verdict];
        if (signal.aborted) throw signal.reason;
      }
    });
}
