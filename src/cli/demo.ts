import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import type { Result } from "../result/result.ts";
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
        if (result.kind === "compare")
          console.log(`Report: ${await saveHtml({ ...result, command })}`);
      }
    });
}

async function saveHtml(result: Result): Promise<string> {
  const { openOutput } = await import("../report/formats.ts");
  const file = join(await mkdtemp(join(tmpdir(), "mcp-soak-")), "compare.html");
  await (await openOutput(file))(result);
  return file;
}
