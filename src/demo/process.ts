import { fork } from "node:child_process";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { StartError } from "../core/start-error.ts";

const LAUNCHER = new URL("../../bin/mcp-soak.js", import.meta.url);

/** The built-in server in a process of its own, so that it shares no event loop with the generator. */
export async function startServerProcess(): Promise<{ origin: string; stop(): void }> {
  // Detached, so that Ctrl-C reaches us first. It ends by itself when our channel to it closes.
  const child = fork(LAUNCHER, ["serve", "--port", "0"], {
    detached: true,
    execArgv: [],
    stdio: ["ignore", "pipe", "inherit", "ipc"],
  });
  for await (const line of createInterface(child.stdout as Readable)) {
    const url = /http:\S+/.exec(line)?.[0];
    if (url !== undefined) return { origin: new URL(url).origin, stop: () => child.kill() };
  }
  throw new StartError("The built-in server did not start.");
}
