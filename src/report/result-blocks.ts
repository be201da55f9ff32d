import type { Result } from "../result/result.ts";
import type { Block } from "./blocks.ts";
import { capacityBlocks } from "./capacity-blocks.ts";
import { checkBlocks } from "./check-blocks.ts";
import { compareBlocks } from "./compare-blocks.ts";
import { runBlocks } from "./run-blocks.ts";

export function blocksOf(result: Result): Block[] {
  const { command } = result;
  if (command === undefined) return ownBlocks(result);
  const title = `To repeat it${command.includes("***") ? ", fill in each ***" : ""}`;
  return [...ownBlocks(result), { kind: "command", title, command }];
}

function ownBlocks(result: Result): Block[] {
  switch (result.kind) {
    case "run":
      return runBlocks(result);
    case "check":
      return checkBlocks(result);
    case "compare":
      return compareBlocks(result);
    case "capacity":
      return capacityBlocks(result);
  }
}

export const bylineOf = ({ kind, toolVersion, startedAt }: Result): string =>
  `mcp-soak ${toolVersion} ${kind}, ${startedAt.slice(0, 19).replace("T", " ")} UTC`;
