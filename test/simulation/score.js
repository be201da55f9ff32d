import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const OUTCOMES = fileURLToPath(new URL("outcomes.js", import.meta.url));
const OWN_STALL = "our own stall";

/** Runs these worlds in two processes, whose clocks are their own, and sorts out the wrong verdicts. `"users"` makes them all searches by users. */
export async function score(firstSeed, count, ...kind) {
  const halves = [firstSeed, firstSeed + count / 2].map((from) =>
    promisify(execFile)(process.execPath, [OUTCOMES, from, count / 2, ...kind], {
      maxBuffer: 2 ** 28,
    }),
  );
  const outcomes = (await Promise.all(halves))
    .flatMap(({ stdout }) => stdout.trim().split("\n"))
    .map((line) => JSON.parse(line));
  const searches = outcomes.filter(({ command }) => command === "capacity");
  const loads = outcomes.filter(({ command }) => command !== "capacity");
  const healthy = loads.filter(({ fault }) => fault === undefined);
  const stalled = loads.filter(({ fault }) => fault === OWN_STALL);
  const faulty = loads.filter(({ fault }) => fault !== undefined && fault !== OWN_STALL);
  const given = (some, verdict) => some.filter((one) => one.verdict === verdict);
  return {
    ...{ healthy, faulty, stalled, searches },
    falsePasses: given(faulty, "pass"),
    falseFails: given(healthy, "fail"),
    inconclusive: given(healthy, "inconclusive"),
    blamedForOurStall: given(stalled, "fail"),
    searchesOff: searches.filter(({ ratio }) => Math.abs(ratio - 1) > 0.1),
    searchesOverAndSure: searches.filter(({ ratio, isUnsure }) => ratio > 1.1 && !isUnsure),
  };
}
