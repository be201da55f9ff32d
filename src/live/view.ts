import type { Block } from "../report/blocks.ts";
import { mainOf, type View, viewOf } from "../report/html.ts";
import { blocksOf } from "../report/result-blocks.ts";
import { timeline } from "../report/time-charts.ts";
import type { Result } from "../result/result.ts";
import type { RunResult } from "../result/schema.ts";

/** A job as it stands. */
export interface Glimpse {
  /** What it would give if it were stopped now. */
  result: Result;
  /** The run that a search is making. */
  step?: { title: string; run: RunResult } | undefined;
}

export type Look = () => Promise<Glimpse | undefined>;

export const STARTING: View = {
  title: "RUNNING: mcp-soak",
  main: mainOf("mcp-soak", [
    {
      kind: "verdict",
      verdict: "running",
      headline: "No call has been measured yet.",
      details: [],
    },
  ]),
};

/** The report without a verdict: it shows the trouble so far, and nothing passes before the end. */
export function runningView({ result, step }: Glimpse): View {
  if (result.kind === "run" && result.durationMs === 0) return STARTING;
  const findings = result.findings.filter(({ status }) => status === "fail" || status === "warn");
  // A verdict other than this would put "stopped before its end" in the headline.
  const verdict = result.verdict === "fail" ? "fail" : "pass";
  const blocks = blocksOf({ ...result, verdict, findings, notes: [] }).flatMap((block): Block[] => {
    if (block.kind === "verdict")
      return [{ ...block, verdict: "running", headline: `So far: ${block.headline}` }];
    // A page has one clock, which belongs to the step that is being taken.
    if (block.kind === "timeline" && step) return [];
    return block.kind === "tiles" && step ? [block, timeline(step.run, step.title)] : [block];
  });
  return viewOf(result, blocks);
}
