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
      for await (const { title, command, expected, perform } of demo({
        signal,
        onProgress: live.show,
      })) {
        console.log(`${paint(["bold", "underline"], title)}\n${paint("dim", `$ ${command}`)}\n`);
        const result = await perform().finally(() => live.clear());
        console.log(summaryOf(result));
        // A busy machine can leave a benchmark inconclusive, which is no fault of the tour.
        if ((result.verdict === "fail") !== (expected === "fail")) process.exitCode = EXIT.fail;
        if (signal.aborted) throw signal.reason;
      }
    });
}
