import { randomInt } from "node:crypto";
import { scoreBlame } from "../../test/simulation/blame-score.js";
import { score } from "../../test/simulation/score.js";
import { show } from "../harness.js";

export const title = "Verdicts in simulated worlds, where the truth is known";

const WORLDS = Number(process.env.BENCH_WORLDS ?? 2000);
const USERS_WORLDS = 2 * Math.ceil(WORLDS / 20);

export async function measure() {
  const firstSeed = Number(process.env.BENCH_SEED ?? randomInt(2 ** 30));
  console.log(`  ${WORLDS} worlds, from BENCH_SEED=${firstSeed}`);
  showAll(await score(firstSeed, WORLDS), [
    ["faulty, and passed", "falsePasses", "faulty", 0],
    ["healthy, and failed", "falseFails", "healthy", 1],
    ["healthy, and inconclusive", "inconclusive", "healthy", 5],
    ["stalled by us, and failed", "blamedForOurStall", "stalled", 5],
    ...searchRows("by rate"),
  ]);
  showAll(await score(firstSeed, USERS_WORLDS, "users"), searchRows("by users", 3));
  await Promise.all(["interference", "bottleneck"].map((id) => showBlame(id, firstSeed)));
}

async function showBlame(id, firstSeed) {
  const count = Math.ceil(WORLDS / 2);
  const { planted, wrong } = await scoreBlame(id, firstSeed, count);
  for (const { cause, all, missed } of planted)
    showAll({ all, missed }, [[`worlds of "${cause}", not named`, "missed", "all", 10]]);
  showAll({ all: Array(count), wrong }, [[`worlds with the wrong ${id}`, "wrong", "all", 1]]);
}

/** The truth by users is itself a simulation, which moves by up to 5% with its seed, so that row has some room. */
const searchRows = (by, mostOverPercent = 0) => [
  [`searches ${by}, off by over 10%`, "searchesOff", "searches", 5],
  [`searches ${by}, over by 10% and sure`, "searchesOverAndSure", "searches", mostOverPercent],
];

function showAll(found, rows) {
  for (const [label, wrong, among, atMost] of rows) {
    const percent = (100 * found[wrong].length) / found[among].length;
    show(`${found[among].length} ${label}`, percent, { atMost, unit: "%" });
    if (percent > atMost)
      console.log(`    seeds: ${found[wrong].map(({ seed }) => seed).join(" ")}`);
  }
}
