import { sideName } from "../compare/figures.ts";
import type { Result } from "../result/result.ts";
import type { RunResult } from "../result/schema.ts";

/** The runs inside a result. A name is ours, and holds no space or comma. */
export function runsOf(result: Result): { name: string; run: RunResult }[] {
  switch (result.kind) {
    case "run":
      return [{ name: "run", run: result }];
    case "check":
      return [];
    case "compare":
      return result.sides.map((run, side) => ({ name: sideName(side), run }));
    case "capacity":
      return result.capacity.steps.map(({ users, rate, run }, index) => ({
        name: `step${index + 1}@${users ?? rate}`,
        run,
      }));
  }
}
