// Which instances came and went, by the names that --instance-header gave.
import { sum } from "../core/numbers.ts";
import { countCalls, type Snapshot } from "../metrics/snapshot.ts";
import { callsIn } from "../metrics/timeline.ts";

/** An instance that missed its turn this many times was not there: luck does that once in a million. */
const MISSED_CALLS = 14;

export interface Change {
  name: string;
  atMs: number;
}

/** The instances that stopped answering for good, and those that were not there at first, in order. */
export function turnover({ instances, timeline }: Snapshot): { left: Change[]; came: Change[] } {
  const callsBetween = (fromMs: number, toMs: number) =>
    sum(
      timeline.windows.map((window, index) => {
        const [startMs, endMs] = [index * timeline.widthMs, (index + 1) * timeline.widthMs];
        const overlapMs = Math.max(0, Math.min(toMs, endMs) - Math.max(fromMs, startMs));
        return (callsIn(window) * overlapMs) / timeline.widthMs;
      }),
    );
  const left: Change[] = [];
  const came: Change[] = [];
  for (const instance of instances) {
    const { name, answered } = instance;
    const calls = countCalls(instance);
    // A header with a new value each time names no instance.
    if (answered === undefined || calls < MISSED_CALLS) continue;
    const { firstMs, lastMs } = answered;
    const share = Math.min(1, calls / callsBetween(firstMs, lastMs));
    // Windows do not say when in them a call ended, so the one with the first or last answer is left out.
    const edgeMs = (round: (windows: number) => number, ms: number) =>
      round(ms / timeline.widthMs) * timeline.widthMs;
    if (share * callsBetween(0, edgeMs(Math.floor, firstMs)) >= MISSED_CALLS)
      came.push({ name, atMs: firstMs });
    if (share * callsBetween(edgeMs(Math.ceil, lastMs), Infinity) >= MISSED_CALLS)
      left.push({ name, atMs: lastMs });
  }
  const inOrder = (changes: Change[]) => changes.sort((a, b) => a.atMs - b.atMs);
  return { left: inOrder(left), came: inOrder(came) };
}
