import { range } from "../core/numbers.ts";

/** Who goes when. Each round starts one side later, so no side always follows the same one. */
export const turnsOf = <Side>(sides: Side[], rounds: number) =>
  range(rounds).flatMap((round) => {
    const first = round % sides.length;
    return [...sides.slice(first), ...sides.slice(0, first)].map((side) => ({ round, side }));
  });
