// What was blamed in these worlds. As a program, it prints that for `FINDING FIRST_SEED COUNT`.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const SELF = fileURLToPath(import.meta.url);

/** The worlds run in a process whose clock is its own. `planted` is by cause. */
export async function scoreBlame(id, firstSeed, count) {
  const { stdout } = await promisify(execFile)(process.execPath, [SELF, id, firstSeed, count], {
    maxBuffer: 2 ** 28,
  });
  const worlds = JSON.parse(stdout);
  const causes = [...new Set(worlds.flatMap(({ cause }) => cause ?? []))].sort();
  return {
    wrong: worlds.filter(({ named, right }) => named.some((one) => !right.includes(one))),
    planted: causes.map((cause) => {
      const all = worlds.filter((one) => one.cause === cause);
      return { cause, all, missed: all.filter(({ named }) => named.length === 0) };
    }),
  };
}

if (process.argv[1] === SELF) {
  const [id, firstSeed, count] = process.argv.slice(2);
  const { worldOf, namedIn } = await import(`./${id}-worlds.js`);
  const { simulate } = await import("./simulate.js");
  const worlds = [];
  for (let seed = Number(firstSeed); worlds.length < count; seed++) {
    const { cause, right, detail, ...world } = worldOf(seed);
    const { findings } = (await simulate(world)).result;
    const { evidence = {}, summary } = findings.find((finding) => finding.id === id) ?? {};
    worlds.push({ seed, cause, right, detail, named: namedIn(evidence), summary });
  }
  console.log(JSON.stringify(worlds));
}
