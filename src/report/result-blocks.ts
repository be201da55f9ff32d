import type { Result } from "../result/result.ts";
import type { Block } from "./blocks.ts";
import { capacityBlocks } from "./capacity-blocks.ts";
import { checkBlocks } from "./check-blocks.ts";
import { compareBlocks } from "./compare-blocks.ts";
import { tally } from "./opening.ts";
import { runBlocks } from "./run-blocks.ts";

export function blocksOf(result: Result): Block[] {
  const { command, verdict, findings } = result;
  const blocks: Block[] = [
    ...ownBlocks(result),
    { kind: "tally", verdict, text: `Findings: ${tally(findings, true)}` },
  ];
  if (command === undefined) return blocks;
  const title = `To repeat it${command.includes("***") ? ", fill in each ***" : ""}`;
  return [...blocks, { kind: "command", title, command }];
}

export const headlineOf = (result: Result): string =>
  ownBlocks(result).find((block) => block.kind === "verdict")?.headline ?? "";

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

const commandOf = (result: Result): string =>
  result.kind === "run" && result.plan.isSoak ? "soak" : result.kind;

export const bylineOf = (result: Result): string =>
  `mcp-soak ${result.toolVersion} ${commandOf(result)}, ${result.startedAt.slice(0, 19).replace("T", " ")} UTC`;

/** What tells one browser tab from the next: the job and its target. */
export function subjectOf(result: Result): string {
  const targets = result.kind === "compare" ? result.sides : [result];
  const places = targets.map(({ target }) => target.address.replace(/^https?:\/\//, ""));
  return `${commandOf(result)} of ${[...new Set(places)].join(" and ")}`;
}
