import type { Result } from "../result/result.ts";
import type { Block } from "./blocks.ts";
import { checkBlocks } from "./check-blocks.ts";
import { runBlocks } from "./run-blocks.ts";

export function blocksOf(result: Result): Block[] {
  switch (result.kind) {
    case "run":
      return runBlocks(result);
    case "check":
      return checkBlocks(result);
  }
}
