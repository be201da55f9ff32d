// Servers on the official Python SDK, with the tools `echo {message}`, `slow {steps, gapMs}`, which
// is async and reports progress, and `blocking {ms}`.
//
// `.ci/run` installs the SDK in .tools. To use another copy, add the folder that holds its `mcp`
// and `python` programs to PATH: `PATH="$PATH:ENVIRONMENT/bin" npm test`.
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { freePort, scratch, supportFile } from "./context.js";
import { installed } from "./installed.js";
import { startProgram } from "./programs.js";

/** Streamable HTTP with and without sessions, legacy SSE, and stdio. */
export const PYTHON_KINDS = ["stateful", "stateless", "sse", "stdio"];

/** The interpreter that has the SDK. Without one the test is skipped or, in CI, fails. */
export const python = (context) => join(dirname(installed("mcp", context)), "python");

export async function startPython(kind, context) {
  const command = [python(context), supportFile("python-server.py"), kind];
  const env = { CALL_LOG: scratch()("calls") };
  writeFileSync(env.CALL_LOG, "");
  const seen = () => ({ calls: readFileSync(env.CALL_LOG).length });
  if (kind === "stdio") return { target: { command, env }, seen };
  const port = await freePort();
  const child = await startProgram([...command, String(port)], port, env);
  const url = `http://127.0.0.1:${port}/${kind === "sse" ? "sse" : "mcp"}`;
  return { url, port, child, target: { url }, seen };
}
