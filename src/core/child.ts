import type { ChildProcess } from "node:child_process";
import spawn from "cross-spawn";
import { within } from "./waiting.ts";

const GRACE_MS = 1000;
/** Windows has no process groups, so there only the child itself can be ended. */
const HAS_GROUPS = process.platform !== "win32";

const running = new Set<Child>();
process.on("exit", () => {
  for (const child of running) child.signal("SIGKILL");
});

/** A process in a group of its own, so that it and whatever it starts end together. */
export class Child {
  readonly process: ChildProcess;
  readonly #ended: Promise<true>;

  constructor([file = "", ...args]: readonly string[], env?: NodeJS.ProcessEnv) {
    this.process = spawn(file, args, { detached: HAS_GROUPS, windowsHide: true, env });
    // A write to a process that has gone is reported by its exit.
    this.process.stdin?.on("error", () => {});
    running.add(this);
    this.#ended = new Promise((resolve) => {
      const end = () => {
        this.signal("SIGKILL");
        running.delete(this);
        resolve(true);
      };
      this.process.once("exit", end).on("error", end);
    });
  }

  signal(name: NodeJS.Signals): void {
    const { pid } = this.process;
    if (pid === undefined || !running.has(this)) return;
    try {
      process.kill(HAS_GROUPS ? -pid : pid, name);
    } catch {
      // Nothing is left in the group.
    }
  }

  /** Closes its input, then asks, then insists, as the specification says. */
  async stop(): Promise<void> {
    this.process.stdin?.end();
    if (!(await within(GRACE_MS, this.#ended))) this.signal("SIGTERM");
    if (!(await within(GRACE_MS, this.#ended))) this.signal("SIGKILL");
    await this.#ended;
    for (const stream of this.process.stdio ?? []) stream?.destroy();
  }
}
