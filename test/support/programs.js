import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished, supportFile } from "./context.js";

export const LAUNCHER = supportFile("../../bin/mcp-soak.js");

/** Runs a program to its end. The promise also carries the child, for signals. */
export function execute([file, ...args], options = {}) {
  const child = spawn(file, args, { ...options, env: { ...process.env, ...options.env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  const ended = Promise.all([once(child, "close"), text(child.stdout), text(child.stderr)]);
  return Object.assign(
    ended.then(([[code], stdout, stderr]) => ({ code, stdout, stderr })),
    { child },
  );
}

export const cli = (...args) => execute([process.execPath, LAUNCHER, ...args]);

const accepts = (port) =>
  new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1", () => resolve(socket.destroy())).on("error", () =>
      resolve(false),
    );
  });

/** Starts a server for the length of the test, and waits until its port is open. */
export async function startProgram([file, ...args], port, env = {}) {
  const child = spawn(file, args, {
    env: { ...process.env, ...env },
    stdio: ["ignore", "ignore", "pipe"],
  });
  let complaints = "";
  child.stderr.on("data", (chunk) => {
    complaints = (complaints + chunk).slice(-2000);
  });
  onTestFinished(() => void child.kill());
  while (!(await accepts(port))) {
    if (child.exitCode !== null) throw new Error(`${file} exited: ${complaints}`);
    await sleep(25);
  }
  return child;
}

/** A zombie that nobody has reaped yet is not running. */
export function isRunning(pid) {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
