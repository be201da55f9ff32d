// Which causes were named in these worlds. As a program, it prints that for `FIRST_SEED COUNT`.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const SELF = fileURLToPath(import.meta.url);
/** A cause that failed fewer requests than this hardly happened, and need not be named. */
const LEAST_TOUCHED = 10;

/** The worlds run in a process whose clock is its own. */
export async function scoreCauses(firstSeed, count) {
  const { stdout } = await promisify(execFile)(process.execPath, [SELF, firstSeed, count], {
    maxBuffer: 2 ** 28,
  });
  const worlds = JSON.parse(stdout);
  const planted = worlds.filter(({ isPlanted, touched }) => isPlanted && touched >= LEAST_TOUCHED);
  return {
    ...{ worlds, planted },
    missed: planted.filter(({ name, named }) => !named.includes(name)),
    wrong: worlds.filter(({ named, right }) => named.some((cause) => cause !== right)),
  };
}

if (process.argv[1] === SELF) {
  const { causeWorldOf } = await import("./cause-worlds.js");
  const { simulate } = await import("./simulate.js");
  const [firstSeed, count] = process.argv.slice(2).map(Number);
  const worlds = [];
  for (let seed = firstSeed; seed < firstSeed + count; seed++) {
    const world = causeWorldOf(seed);
    const { result, touched } = await simulate(world);
    const { name, isPlanted, cause } = world;
    const { evidence, summary } = result.findings.find(({ id }) => id === "failure-pattern") ?? {};
    const named = evidence?.patterns.map((one) => one.cause) ?? [];
    const right = isPlanted ? name : cause?.mayName;
    // No world has a restart, though one outage of lost sessions looks just like it.
    const hasRestart = result.findings.some(({ id }) => id.startsWith("restart-"));
    worlds.push({ hasRestart, seed, name, isPlanted, touched, named, right, summary });
  }
  console.log(JSON.stringify(worlds));
}
