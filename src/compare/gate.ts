import { z } from "zod";
import type { Finding } from "../core/finding.ts";
import { formatShare } from "../core/units.ts";
import { Mistake, parsed } from "../scenario/values.ts";
import { estimatesOf, type Pairing } from "./differences.ts";
import { FIGURES, figureName, formatRatio, sideName } from "./figures.ts";
import { holm } from "./statistics.ts";

/** However little is allowed, rounds that pin a median within this much have shown enough. */
const LEAST_MARGIN = 0.1;

/** How much worse passes, as a share. */
export const allowance = parsed(z.union([z.number().min(0), z.string()]), (given) => {
  if (typeof given === "number") return given;
  return /^\d+(\.\d+)?%$/.test(given)
    ? Number.parseFloat(given) / 100
    : new Mistake(`"${given}" must be a percentage, such as 10%`);
});

/**
 * For each later side, whether it is worse than the first by more than is allowed. It fails where
 * the rounds show that of any figure. It passes if they rule out twice as much for every median,
 * and no other figure is both over the allowance and plainly worse.
 */
export function regressionFindings(pairings: Pairing[], allowed: number, wasPaced: boolean) {
  const figures = estimatesOf(pairings)
    .filter(({ metric }) => !FIGURES[metric].isCost)
    .map((one) => {
      const { metric, ratio, spread } = one;
      const isFloor = FIGURES[metric].isHigherBetter;
      const excess = (value: number) => (isFloor ? 1 - value : value - 1);
      const bounds = [spread?.low ?? 0, spread?.high ?? Infinity].map(excess);
      const isOver = excess(ratio) > allowed;
      // Only one side of the test counts.
      const chance =
        isOver && spread ? spread.chanceIf(isFloor ? 1 - allowed : 1 + allowed) / 2 : 1;
      const isOpen =
        (isOver && Math.min(...bounds) > 0) ||
        (metric === "latencyMs.p50" &&
          (isOver || Math.max(...bounds) > allowed + Math.max(allowed, LEAST_MARGIN)));
      return { ...one, chance, isOpen };
    });
  const shown = holm(figures.map(({ chance }) => chance));

  return pairings.map((_, index): Finding => {
    const side = index + 1;
    const [name, limit] = [sideName(side), formatShare(allowed)];
    const own = figures.filter((one) => one.side === side);
    const proven = own.find((one) => shown[figures.indexOf(one)]);
    const worst = proven ?? own.find(({ isOpen }) => isOpen);
    const finding = (status: Finding["status"], summary: string, fix?: string): Finding => ({
      ...{ id: `${name}: max-regression`, status, summary, ...(fix && { fix }) },
      evidence: { side, allowed, metric: worst?.metric, step: worst?.step, ratio: worst?.ratio },
    });
    if (wasPaced || own.length === 0)
      return finding("not-tested", `These rounds cannot show whether ${name} is worse than A.`);
    if (worst === undefined)
      return finding("pass", `${name} was not found to be over ${limit} worse than A.`);
    const figure = `${figureName(worst)} is ${formatRatio(worst.ratio)}x A's`;
    return proven
      ? finding("fail", `${name} is over ${limit} worse than A: its ${figure}.`)
      : finding(
          "not-tested",
          `${name} may be over ${limit} worse than A: its ${figure}, and the rounds differ too much to tell.`,
          "Give more --rounds, or longer ones.",
        );
  });
}
