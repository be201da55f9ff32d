import { z } from "zod";
import { amount, count, offsetMs } from "../core/saved.ts";

/** Of a step's calls that begin this close together, the first stands for all. */
const SLOT_MS = 20;
/** At least half a minute of ten busy steps, in about 300 KB. */
const MAX_MARKS = 16_384;

const markSchema = z
  .tuple([offsetMs, count, amount.nullable()])
  .describe(
    "When a call began, how many began with it, and its latency: null if it has none, or it may be mostly ours",
  );
export type RecentCall = z.infer<typeof markSchema>;

export const recentCallsSchema = z
  .object({
    fromMs: offsetMs.describe("No call that began since then is missing"),
    steps: z.array(z.object({ name: z.string(), marks: z.array(markSchema).max(MAX_MARKS) })),
  })
  .describe("When the last calls of each step ran. Only where a plan has several steps");
export type RecentCalls = z.infer<typeof recentCallsSchema>;

const tenths = (ms: number) => Math.round(10 * ms) / 10;

/** Keeps when calls began and how long they took, for as far back as a fixed number of marks reach. */
export class RecentCallsRecorder<Step> {
  readonly #steps = new Map<Step, RecentCall[]>();
  #marks = 0;
  #fromMs = 0;

  /** Returns a mark if this call is to give it its latency. */
  began(step: Step, atMs: number): RecentCall | undefined {
    const marks = this.#steps.get(step);
    const last = marks?.[marks.length - 1];
    if (last !== undefined && atMs - last[0] < SLOT_MS) {
      last[1]++;
      return undefined;
    }
    const mark: RecentCall = [tenths(atMs), 1, null];
    if (marks === undefined) this.#steps.set(step, [mark]);
    else marks.push(mark);
    if (++this.#marks > MAX_MARKS) this.#forget(atMs);
    return mark;
  }

  /** `ownMs` is the most that our own process may have added. */
  ended(mark: RecentCall, latencyMs: number, ownMs: number): void {
    if (2 * ownMs <= latencyMs) mark[2] = tenths(latencyMs);
  }

  snapshot(named: Map<string, Step>): RecentCalls {
    const steps = [...named].map(([name, step]) => ({
      name,
      marks: (this.#steps.get(step) ?? []).map((mark): RecentCall => [...mark]),
    }));
    return { fromMs: this.#fromMs, steps };
  }

  /** An eighth of the time goes at once, so that this is rare. */
  #forget(nowMs: number): void {
    this.#fromMs += (nowMs - this.#fromMs) / 8;
    for (const marks of this.#steps.values()) {
      const kept = marks.findIndex(([atMs]) => atMs >= this.#fromMs);
      this.#marks -= marks.splice(0, kept < 0 ? marks.length : kept).length;
    }
  }
}

/** The stretch that all parts still hold, since one step's calls delay those of any part. */
export function mergeRecentCalls(
  given: [RecentCalls | undefined, offsetMs: number][],
): RecentCalls | undefined {
  const parts = given.flatMap(([part, byMs]) => (part ? [[part, byMs] as const] : []));
  if (parts.length < given.length) return undefined;
  const byStep = new Map<string, RecentCall[]>();
  for (const [{ steps }, byMs] of parts) {
    for (const { name, marks } of steps) {
      const moved = marks.map(([atMs, ...rest]): RecentCall => [tenths(atMs + byMs), ...rest]);
      byStep.set(name, (byStep.get(name) ?? []).concat(moved));
    }
  }
  const steps = [...byStep].map(([name, marks]) => ({ name, marks: inSlots(marks) }));
  const startsMs = Float64Array.from(steps.flatMap(({ marks }) => marks.map(([atMs]) => atMs)));
  const fromMs = Math.max(
    ...parts.map(([part, byMs]) => part.fromMs + byMs),
    (startsMs.sort().at(-MAX_MARKS - 1) ?? -Infinity) + SLOT_MS,
  );
  return {
    fromMs,
    steps: steps.map(({ name, marks }) => ({ name, marks: marks.filter(([at]) => at >= fromMs) })),
  };
}

function inSlots(marks: RecentCall[]): RecentCall[] {
  const slots: RecentCall[] = [];
  for (const mark of marks.sort((a, b) => a[0] - b[0])) {
    const last = slots.at(-1);
    if (last !== undefined && mark[0] - last[0] < SLOT_MS) last[1] += mark[1];
    else slots.push(mark);
  }
  return slots;
}
