import { range, sum } from "../core/numbers.ts";
import { mergeSnapshots } from "../metrics/merge.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import { addWindow, newTimeline } from "../metrics/timeline.ts";

/** Who goes when. Each round starts one side later, so no side always follows the same one. */
export const turnsOf = <Side>(sides: Side[], rounds: number): { round: number; side: Side }[] =>
  range(rounds).flatMap((round) => {
    const first = round % sides.length;
    return [...sides.slice(first), ...sides.slice(0, first)].map((side) => ({ round, side }));
  });

/** Joins parts that ran one after another. Each begins a new time window. */
export function joinRounds(rounds: Snapshot[]): Snapshot {
  const merged = mergeSnapshots(rounds);
  const most = (pick: (round: Snapshot) => number) => Math.max(...rounds.map(pick));
  const timeline = newTimeline();
  timeline.widthMs = merged.timeline.widthMs;
  const outages: Snapshot["outages"] = [];
  let offsetMs = 0;
  for (const round of rounds) {
    const { widthMs, windows } = round.timeline;
    for (const [index, window] of windows.entries())
      addWindow(timeline, offsetMs + index * widthMs, window);
    for (const { startMs, endMs } of round.outages)
      outages.push({ startMs: offsetMs + startMs, endMs: offsetMs + endMs });
    offsetMs += Math.max(windows.length, Math.ceil(round.durationMs / widthMs)) * widthMs;
  }
  return {
    ...merged,
    durationMs: sum(rounds.map((round) => round.durationMs)),
    clients: most((round) => round.clients),
    traffic: { ...merged.traffic, peakConnections: most((round) => round.traffic.peakConnections) },
    generator: { ...merged.generator, peakInFlight: most((round) => round.generator.peakInFlight) },
    timeline,
    outages,
  };
}
