import { formatMs } from "../core/units.ts";
import type { CheckResult } from "../result/schema.ts";
import type { Block } from "./blocks.ts";
import { opening, tally } from "./opening.ts";
import { describeTarget } from "./run-blocks.ts";

export function checkBlocks(result: CheckResult): Block[] {
  const { findings, target, durationMs, notes } = result;
  return [
    ...opening(result, {
      facts: `${tally(findings)}, in ${formatMs(durationMs)}`,
      details: [target.address, describeTarget(target)],
    }),
    { kind: "notes", notes },
  ];
}
