// Each of these runs one generator in a closed loop, and returns its calls per CPU-second.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { generate, MEASURED_S, mcpSoak, script, WARMUP_S } from "./harness.js";
import { body, HEADERS } from "./peers/request.js";

export const CLIENTS = 64;
export const ECHO = ["--tool", "echo", "--args", '{"message":"hello"}'];

export const scratch = mkdtempSync(join(tmpdir(), "mcp-soak-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

function perCpuSecond({ calls, failed, cpuMs }) {
  if (failed > 0 || calls === 0) throw new Error(`${calls} calls succeeded and ${failed} failed`);
  return (calls * 1000) / cpuMs;
}

export const rateOf = ({ calls, generator }) =>
  perCpuSecond({ calls: calls.ok, failed: calls.failed, cpuMs: generator.cpuMs });

export const LOAD = ["-c", `${CLIENTS}`, "--warmup", `${WARMUP_S}s`, "-d", `${MEASURED_S}s`];

export const ours = async (...args) => rateOf(await mcpSoak("run", ...LOAD, ...args));

export async function autocannon(url) {
  const options = { url, clients: CLIENTS, warmupS: WARMUP_S, measuredS: MEASURED_S };
  return perCpuSecond(await script("peers/autocannon.js", options));
}

/** wrk sends one fixed request and reads no reply, so it shows what the machine allows. */
export async function wrk(url) {
  const lua = join(scratch, "post.lua");
  writeFileSync(lua, `wrk.method = "POST"\nwrk.body = [[${body(1)}]]\n`);
  const headers = Object.entries(HEADERS).flatMap((pair) => ["-H", pair.join(": ")]);
  const command = ["wrk", "-t1", `-c${CLIENTS}`, `-d${MEASURED_S}s`, "-s", lua, ...headers, url];
  const { stdout, stderr } = await generate(
    "bash",
    "-c",
    'TIMEFORMAT="%U %S"; time "$@"',
    "-",
    ...command,
  );
  const [userS, systemS] = stderr.trim().split(" ").map(Number);
  const calls = Number(/(\d+) requests in/.exec(stdout)[1]);
  return perCpuSecond({ calls, failed: 0, cpuMs: (userS + systemS) * 1000 });
}
