// Each of these runs one generator in a closed loop, and returns its calls per CPU-second.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { generate, MEASURED_S, mcpSoak, pathOf, script, WARMUP_S } from "./harness.js";
import { body, HEADERS } from "./peers/request.js";

/** Enough to keep the generator busy while replies are on their way. */
export const CLIENTS = 64;
export const ECHO = ["--tool", "echo", "--args", '{"message":"hello"}'];

export const scratch = mkdtempSync(join(tmpdir(), "mcp-soak-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

function perCpuSecond({ calls, failed, cpuMs }) {
  if (failed > 0 || calls === 0) throw new Error(`${calls} calls succeeded and ${failed} failed`);
  return (calls * 1000) / cpuMs;
}

/** Either every call succeeded or, where the target is meant to fail, none did. */
export function rateOf({ calls: { ok, failed }, generator: { cpuMs }, target }) {
  const allFail = target?.address.endsWith("/failing");
  return perCpuSecond({ calls: allFail ? failed : ok, failed: allFail ? ok : failed, cpuMs });
}

export const LOAD = ["-c", `${CLIENTS}`, "--warmup", `${WARMUP_S}s`, "-d", `${MEASURED_S}s`];

export const ours = async (...args) => rateOf(await mcpSoak("run", ...LOAD, ...args));

export async function library(target, clients = CLIENTS) {
  const load = { clients, warmup: `${WARMUP_S}s`, duration: `${MEASURED_S}s` };
  return rateOf(
    await script("peers/library.js", { target, tool: "echo", args: { message: "hello" }, load }),
  );
}

const peer = (file) => async (url, more) => {
  const options = { url, clients: CLIENTS, warmupS: WARMUP_S, measuredS: MEASURED_S, ...more };
  return perCpuSecond(await script(file, options));
};

export const autocannon = peer("peers/autocannon.js");
export const unchecked = peer("peers/unchecked.js");

/** Runs a program that cannot report its own CPU time. */
async function withCpuTime(...command) {
  const { stdout, stderr } = await generate(
    "bash",
    "-c",
    'TIMEFORMAT="%U %S"; time "$@"',
    "-",
    ...command,
  );
  const [userS, systemS] = stderr.trim().split("\n").at(-1).split(" ").map(Number);
  return { stdout, cpuMs: (userS + systemS) * 1000 };
}

/** A short run is subtracted from a longer one, so that starting k6 is not charged to its calls. */
export async function k6(url, rate) {
  const lasting = (durationS) => {
    const settings = `SETTINGS=${JSON.stringify({ url, clients: CLIENTS, durationS, rate })}`;
    return withCpuTime(
      "k6",
      "run",
      "--quiet",
      "--no-usage-report",
      "--address",
      "",
      "-e",
      settings,
      pathOf("peers/k6.js"),
    );
  };
  const [short, long] = [await lasting(WARMUP_S), await lasting(WARMUP_S + MEASURED_S)];
  return perCpuSecond({
    calls: long.stdout - short.stdout,
    failed: 0,
    cpuMs: long.cpuMs - short.cpuMs,
  });
}

/** wrk sends one fixed request and reads no reply, so it shows what the machine allows. */
export async function wrk(url) {
  const lua = join(scratch, "post.lua");
  writeFileSync(lua, `wrk.method = "POST"\nwrk.body = [[${body(1)}]]\n`);
  const headers = Object.entries(HEADERS).flatMap((pair) => ["-H", pair.join(": ")]);
  const { stdout, cpuMs } = await withCpuTime(
    "wrk",
    "-t1",
    `-c${CLIENTS}`,
    `-d${MEASURED_S}s`,
    "-s",
    lua,
    ...headers,
    url,
  );
  return perCpuSecond({ calls: Number(/(\d+) requests in/.exec(stdout)[1]), failed: 0, cpuMs });
}
