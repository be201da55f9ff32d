import { readFileSync, writeFileSync } from "node:fs";
import { vi } from "vitest";
import { freePort, onTestFinished, scratch, supportFile } from "./context.js";
import { startProgram } from "./programs.js";

const MAIN = supportFile(
  "../../node_modules/@modelcontextprotocol/server-everything/dist/index.js",
);

export async function startEverything(mode) {
  const log = scratch()("calls");
  writeFileSync(log, "");
  vi.stubEnv("CALL_LOG", log);
  onTestFinished(() => vi.unstubAllEnvs());
  const command = [process.execPath, "-r", supportFile("everything-preload.cjs"), MAIN, mode];
  const seen = () => ({ calls: readFileSync(log).length });
  if (mode === "stdio") return { target: { command, env: { CALL_LOG: log } }, seen };
  const port = await freePort();
  await startProgram(command, port, { PORT: port });
  return { target: { url: `http://127.0.0.1:${port}/${mode === "sse" ? "sse" : "mcp"}` }, seen };
}
