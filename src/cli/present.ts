import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Controls, Watched } from "../commands/progress.ts";
import type { Look } from "../live/view.ts";
import { renderJson } from "../report/formats.ts";
import { openOutput } from "../report/output-file.ts";
import { blocksOf } from "../report/result-blocks.ts";
import { runsOf } from "../report/runs.ts";
import { longCommands, renderTerminal } from "../report/terminal.ts";
import { commandLine, type Invocation } from "../result/command-line.ts";
import type { Result } from "../result/result.ts";
import { EXIT, interruption } from "./exit.ts";
import type { Flags } from "./flags.ts";
import { ProgressLine } from "./progress-line.ts";
import type { Terminal } from "./terminal.ts";

/** Runs a job with live progress, then saves and prints its result and sets the exit code. */
export async function present(
  terminal: Terminal,
  flags: Flags,
  job: (controls: Controls & Watched, save: (partial: Result) => Promise<void>) => Promise<Result>,
): Promise<Result> {
  const files = (flags.output ?? []) as string[];
  const outputs = await Promise.all(
    files.map(async (file) => ({ file, write: await openOutput(file) })),
  );
  const signal = interruption();
  const progress = new ProgressLine(terminal.stderr);
  const invocation = flags.invocation as Invocation | undefined;
  const withCommand = (result: Result): Result =>
    invocation
      ? { ...result, command: commandLine(invocation, runsOf(result)[0]?.run.plan.load.seed) }
      : result;
  /** Returns the files that could not be written. */
  const save = async (result: Result) => {
    const failures: { file: string; error: Error }[] = [];
    for (const { file, write } of outputs)
      await write(result).catch((error: Error) => failures.push({ file, error }));
    return failures;
  };
  let wasSaved = true;
  const onCheckpoint = async (partial: Result) => {
    const [failure] = await save(withCommand(partial));
    if (failure && wasSaved)
      progress.show({
        kind: "done",
        text: `Cannot write ${failure.file}: ${failure.error.message}`,
      });
    wasSaved = failure === undefined;
  };

  const live =
    flags.live === undefined ? undefined : new (await import("../live/server.ts")).LiveServer();
  if (live) terminal.tell(`Live report: ${await live.open(String(flags.live))}`);
  const watched = live && { onLook: (look: Look) => Object.assign(live, { look }) };
  let result: Result | undefined;
  try {
    result = withCommand(
      await job({ signal, onProgress: progress.show, ...watched }, onCheckpoint),
    );
  } finally {
    progress.clear();
    // The result is saved whatever becomes of the page.
    await live?.close(result).catch(() => {});
  }
  terminal.exitCode = signal.aborted && !result.complete ? EXIT.interrupted : EXIT[result.verdict];
  const failures = await save(result);
  const wasPrinted = await terminal.print(
    flags.json ? renderJson(result) : await summaryOf(terminal, result),
  );
  for (const { file, error } of failures) terminal.reportUnwritten(file, error);
  if (failures.length > 0 || !wasPrinted) await rescue(terminal, renderJson(result));
  return result;
}

/** A log can be scrolled and keeps no files. On a screen, long commands would push the fixes off it. */
async function summaryOf({ stdout, paint }: Terminal, result: Result): Promise<string> {
  const blocks = blocksOf(result);
  const commands = stdout.isTTY ? longCommands(blocks) : [];
  const file =
    commands.length > 0
      ? await keep("commands.sh", `${commands.join("\n")}\n`).catch(() => undefined)
      : undefined;
  return renderTerminal(blocks, paint, file);
}

/** Writes a temporary file that outlives us, and returns its path. */
async function keep(name: string, text: string): Promise<string> {
  const file = join(await mkdtemp(join(tmpdir(), "mcp-soak-")), name);
  await writeFile(file, text);
  return file;
}

/** A measurement may have taken hours, so one that missed an output is kept wherever it can be. */
async function rescue(terminal: Terminal, json: string): Promise<void> {
  try {
    const file = await keep("result.json", json);
    terminal.tell(`The result is kept. To get any format of it: mcp-soak report ${file}`);
  } catch {
    terminal.tell(`The result follows, for \`mcp-soak report -\` to read:\n${json}`);
  }
}
