import { type ChildProcess, spawnSync } from "node:child_process";
import { BroadcastChannel, isMainThread, receiveMessageOnPort } from "node:worker_threads";
import spawn from "cross-spawn";
import { onExit } from "signal-exit";
import { within } from "../core/waiting.ts";

/** How long a process has to end after each way of telling it to. */
const GRACE_MS = 1000;
/** Windows has no process groups and no signals, so there a tree of processes is simply ended. */
const HAS_GROUPS = process.platform !== "win32";

/** A process in a group of its own, so that it and whatever it starts end together. */
export class Child {
  readonly process: ChildProcess;
  readonly #ended: Promise<true>;

  constructor([file = "", ...args]: readonly string[], env?: NodeJS.ProcessEnv, cwd?: string) {
    this.process = spawn(file, args, { detached: HAS_GROUPS, windowsHide: true, env, cwd });
    // A write to a process that has gone is reported by its exit.
    this.process.stdin?.on("error", () => {});
    const { pid } = this.process;
    if (pid !== undefined) report({ pid, isRunning: true });
    this.#ended = new Promise((resolve) => {
      this.process.on("error", () => resolve(true));
      this.process.once("exit", () => resolve(true));
    });
    void this.#ended.then(() => {
      if (pid === undefined) return;
      // A group keeps its id while any member lives. On Windows the id may be another's by now.
      if (HAS_GROUPS) signalTree(pid, "SIGKILL");
      report({ pid, isRunning: false });
    });
  }

  /** Closes its input, then asks, then insists, as the specification says. */
  async stop(): Promise<void> {
    const { pid, stdin, stdio = [] } = this.process;
    stdin?.end();
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      if (!(await within(GRACE_MS, this.#ended)) && pid !== undefined) signalTree(pid, signal);
    }
    // We may have no right to end it, as under sudo.
    await within(GRACE_MS, this.#ended);
    for (const stream of stdio) stream?.destroy();
    this.process.unref();
  }
}

function signalTree(pid: number, signal: NodeJS.Signals): void {
  try {
    if (HAS_GROUPS) process.kill(-pid, signal);
    else spawnSync("taskkill", ["/pid", `${pid}`, "/t", "/f"], { windowsHide: true });
  } catch {
    // Nothing is left in the group.
  }
}

// Ctrl-C does not reach another group, and a thread is ended without a last word. So the main
// thread knows every thread's children, and ends those that are left when the process does.

interface Report {
  pid: number;
  isRunning: boolean;
}

const running = new Set<number>();
const reports = new BroadcastChannel("mcp-soak children").unref();
let stopWatching: (() => void) | undefined;
if (isMainThread) reports.onmessage = (event) => report((event as { data: Report }).data);

function report({ pid, isRunning }: Report): void {
  if (!isMainThread) {
    reports.postMessage({ pid, isRunning });
    return;
  }
  if (isRunning) running.add(pid);
  else running.delete(pid);
  // A program that uses the library keeps its signals to itself while it has no child of ours.
  if (running.size > 0) stopWatching ??= onExit(endAll);
  else {
    stopWatching?.();
    stopWatching = undefined;
  }
}

function endAll(): void {
  // Node's types omit that this reads a channel too.
  const unread = () => receiveMessageOnPort(reports as never)?.message as Report | undefined;
  for (let next = unread(); next !== undefined; next = unread()) report(next);
  for (const pid of running) signalTree(pid, "SIGKILL");
}
