import type { Finding } from "../core/finding.ts";
import { formatMs } from "../core/units.ts";
import type { CheckResult } from "../result/schema.ts";
import type { Block } from "./blocks.ts";
import { describeTarget } from "./run-blocks.ts";

const ORDER: [Finding["status"], string][] = [
  ["fail", "failed"],
  ["warn", "warned"],
  ["pass", "passed"],
  ["not-tested", "not tested"],
];

export function checkBlocks({
  verdict,
  findings,
  target,
  durationMs,
  notes,
}: CheckResult): Block[] {
  const groups = ORDER.map(([status, word]) => ({
    word,
    findings: findings.filter((one) => one.status === status),
  }));
  const counts = groups
    .filter((group) => group.findings.length > 0)
    .map((group) => `${group.findings.length} ${group.word}`);
  return [
    {
      kind: "verdict",
      verdict,
      headline: `${counts.join(", ")}, in ${formatMs(durationMs)}`,
      details: [target.address, describeTarget(target)],
    },
    ...groups.map(({ findings }): Block => ({ kind: "findings", findings: folded(findings) })),
    { kind: "notes", notes },
  ];
}

/** Checks that one cause kept from running say so once. */
function folded(findings: Finding[]): Finding[] {
  const byCause = new Map<unknown, Finding>();
  for (const one of findings) {
    const cause = one.status === "not-tested" ? `${one.summary}\n${one.fix}` : one;
    const first = byCause.get(cause);
    byCause.set(cause, first ? { ...first, id: `${first.id}, ${one.id}` } : one);
  }
  return [...byCause.values()];
}
