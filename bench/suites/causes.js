import { randomInt } from "node:crypto";
import { scoreCauses } from "../../test/simulation/cause-score.js";
import { show } from "../harness.js";

export const title = "Causes of failures in simulated worlds, where the truth is known";

const WORLDS = Number(process.env.BENCH_WORLDS ?? 1000);

export async function measure() {
  const firstSeed = Number(process.env.BENCH_SEED ?? randomInt(2 ** 30));
  console.log(`  ${WORLDS} worlds, from BENCH_SEED=${firstSeed}`);
  const { planted, missed, wrong } = await scoreCauses(firstSeed, WORLDS);
  const row = (label, found, among, atMost) => {
    const percent = (100 * found.length) / among;
    show(`${among} ${label}`, percent, { atMost, unit: "%" });
    if (percent > atMost) console.log(`    seeds: ${found.map(({ seed }) => seed).join(" ")}`);
  };
  for (const cause of new Set(planted.map(({ name }) => name).sort())) {
    const isIt = ({ name }) => name === cause;
    row(`with ${cause}, and not named`, missed.filter(isIt), planted.filter(isIt).length, 10);
  }
  row("of any kind, and a wrong cause named", wrong, WORLDS, 1);
}
