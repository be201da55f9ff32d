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
  job: (controls: Controls, save: (partial: Result) => Promise<void>) => Promise<Result>,
): Promise<Result> {
  const files = (flags.output ?? []) as string[];
  const outputs = await Promise.all(files.map(openOutput));
  const signal = interruption();
  const live = new Live();
  const invocation = flags.invocation as Invocation | undefined;
  const withCommand = (result: Result): Result =>
    invocation
      ? { ...result, command: commandLine(invocation, runsOf(result)[0]?.run.plan.load.seed) }
      : result;
  /** Returns what went wrong. */
  const save = async (result: Result): Promise<string[]> => {
    const written = await Promise.allSettled(outputs.map((write) => write(result)));
    return written.flatMap((outcome, index) =>
      outcome.status === "rejected"
        ? `Cannot write ${files[index]}: ${outcome.reason.message}`
        : [],
    );
  };
  let wasSaved = true;
  const onCheckpoint = async (partial: Result) => {
    const [problem] = await save(withCommand(partial));
    if (problem && wasSaved) live.show({ kind: "done", text: problem });
    wasSaved = problem === undefined;
  };

  const result = withCommand(
    await job({ signal, onProgress: live.show }, onCheckpoint).finally(() => live.clear()),
  );
  process.exitCode = signal.aborted && !result.complete ? EXIT.interrupted : EXIT[result.verdict];
  const problems = await save(result);
  process.stdout.write(flags.json ? renderJson(result) : summaryOf(result));
  if (problems.length > 0) {
    console.error(problems.join("\n"));
    process.exitCode ||= EXIT.inconclusive;
  }
  return result;
}
