import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { range } from "../../dist/core/numbers.js";
import { inLanes } from "../../dist/core/waiting.js";

const OUTCOMES = fileURLToPath(new URL("outcomes.js", import.meta.url));
/** Some worlds take a hundred times as long as others, so two halves would not end together. */
const BATCH = 50;
const OWN_STALL = "our own stall";

/** Runs these worlds in two processes, whose clocks are their own, and sorts out the wrong verdicts. `"users"` makes them all searches by users. */
export async function score(firstSeed, count, ...kind) {
  const outputs = [];
  await inLanes(2, range(Math.ceil(count / BATCH)), async (nth) => {
    const words = [
      OUTCOMES,
      firstSeed + nth * BATCH,
      Math.min(BATCH, count - nth * BATCH),
      ...kind,
    ];
    outputs.push(await promisify(execFile)(process.execPath, words));
  });
  const outcomes = outputs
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
