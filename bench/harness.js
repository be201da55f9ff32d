// Starts generators on one core and targets on another, and reports figures against their floors.
import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

/** An odd number, so that the median is one of them. */
export const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 7);
/** For suites with many cases or slow contenders. */
export const FEW_ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);
/** Long enough for the compiler to settle, and short enough that the machine drifts little in a round. */
export const WARMUP_S = 1;
export const MEASURED_S = 2;

export const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url));
export const isInstalled = (program) => spawnSync(program, ["--version"]).error === undefined;
export const canPin = isInstalled("taskset") && availableParallelism() > 1;

const pinned = (core, command) => (canPin ? ["taskset", "-c", String(core), ...command] : command);
export const onTargetCore = (...command) => pinned(1, command);

/** Runs a generator to its end, and returns what it printed. */
export async function generate(...command) {
  const [file, ...args] = pinned(0, command);
  return promisify(execFile)(file, args, { maxBuffer: 2 ** 28 });
}

export async function script(file, options) {
  const { stdout } = await generate(process.execPath, pathOf(file), JSON.stringify(options));
  return JSON.parse(stdout);
}

/** The result of the real command line, whatever its verdict. */
export async function mcpSoak(command, ...args) {
  const { stdout } = await generate(
    process.execPath,
    pathOf("../bin/mcp-soak.js"),
    command,
    "--json",
    ...args,
  ).catch((error) => (error.stdout ? error : Promise.reject(error)));
  return JSON.parse(stdout);
}

export async function startTarget(file, ...words) {
  const [program, ...args] = onTargetCore(process.execPath, pathOf(file), ...words);
  const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
  const [line] = await once(child.stdout, "data");
  return { origin: String(line).trim(), stop: () => child.kill() };
}

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Takes turns between the contenders, so that drift in the machine favours none. */
export async function interleave(contenders, rounds = ROUNDS) {
  const samples = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, measure] of Object.entries(contenders)) samples[name].push(await measure());
  }
  return samples;
}

/** The median of each round's ratio. */
export const ratio = (these, those) => median(these.map((value, round) => value / those[round]));

export function show(label, value, { atLeast = -Infinity, atMost = Infinity, unit = "" } = {}) {
  const isMet = value >= atLeast && value <= atMost;
  const bound =
    atLeast > -Infinity ? `at least ${atLeast}` : atMost < Infinity && `at most ${atMost}`;
  const figure = value >= 1000 ? Math.round(value).toLocaleString("en") : value.toPrecision(3);
  const verdict = bound ? `  ${isMet ? "ok" : "MISSED"}: ${bound}${unit}` : "";
  console.log(`  ${label.padEnd(46)}${(figure + unit).padStart(10)}${verdict}`);
  if (!isMet) process.exitCode = 1;
}
