import { styleText } from "node:util";
import type { Controls } from "../commands/progress.ts";
import { openOutput, renderJson } from "../report/formats.ts";
import { blocksOf } from "../report/result-blocks.ts";
import { runsOf } from "../report/runs.ts";
import { type Paint, renderTerminal } from "../report/terminal.ts";
import { commandLine, type Invocation } from "../result/command-line.ts";
import type { Result } from "../result/result.ts";
import { EXIT, interruption } from "./exit.ts";
import type { Flags } from "./flags.ts";
import { Live } from "./live.ts";

// One style at a time: given a list, Node 20 colours a pipe too.
export const paint: Paint = (styles, text) =>
  [styles]
    .flat()
    .reduce((painted, style) => styleText(style, painted, { stream: process.stdout }), text);

export const summaryOf = (result: Result): string => renderTerminal(blocksOf(result), paint);

/** Runs a job with live progress, then prints and saves its result and sets the exit code. */
export async function present(
  flags: Flags,
  job: (controls: Controls) => Promise<Result>,
): Promise<void> {
  const files = (flags.output ?? []) as string[];
  const outputs = await Promise.all(files.map(openOutput));
  const signal = interruption();
  const live = new Live();
  const measured = await job({ signal, onProgress: live.show }).finally(() => live.clear());
  const invocation = flags.invocation as Invocation | undefined;
  const seed = runsOf(measured)[0]?.run.plan.load.seed;
  const result = invocation ? { ...measured, command: commandLine(invocation, seed) } : measured;

  process.exitCode = signal.aborted && !result.complete ? EXIT.interrupted : EXIT[result.verdict];
  const written = await Promise.allSettled(outputs.map((write) => write(result)));
  process.stdout.write(flags.json ? renderJson(result) : summaryOf(result));
  for (const [index, outcome] of written.entries()) {
    if (outcome.status === "fulfilled") continue;
    console.error(`Cannot write ${files[index]}: ${outcome.reason.message}`);
    process.exitCode ||= EXIT.inconclusive;
  }
}
