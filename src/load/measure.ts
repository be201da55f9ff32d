import { eitherSignal } from "../core/waiting.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import { parseThresholds, type Threshold } from "../metrics/threshold.ts";
import { WindowWatch } from "../metrics/window-watch.ts";
import { maskPlan } from "../result/masking.ts";
import { runResult } from "../result/run-result.ts";
import type { RunResult } from "../result/schema.ts";
import type { Plan } from "../scenario/plan.ts";
import { engine } from "./engine.ts";
import { shareOf, WHOLE } from "./schedule.ts";
import type { Survey } from "./survey.ts";
import type { ThreadOptions } from "./threads.ts";

export interface MeasureOptions extends ThreadOptions {
  /** Keeps the load off this thread even where it needs only one, so that work here delays no call. */
  ownThread?: boolean | undefined;
  /** More thresholds to keep count of in each window, though this run is not judged by them. */
  alsoWatched?: Threshold[];
}

/** The one way from a plan to its result, on any number of threads. */
export async function measure(plan: Plan, options: MeasureOptions): Promise<RunResult> {
  const { shard = WHOLE, workers = 1, clients, durationMs = Infinity, stopEarly } = plan.load;
  const watches = [...parseThresholds(plan.thresholds), ...(options.alsoWatched ?? [])].flatMap(
    (one) => (one.scope?.kind === "window" ? new WindowWatch(one) : []),
  );
  const withTallies = (snapshot: Snapshot): Snapshot => ({
    ...snapshot,
    windowTallies: watches.map(({ tally }) => ({ ...tally })),
  });
  const missedWindow = new AbortController();
  const watched = {
    ...options,
    signal: eitherSignal(missedWindow.signal, options.signal),
    onStart: (peek: () => Snapshot | Promise<Snapshot | undefined>) =>
      options.onStart?.(async () => {
        const snapshot = await peek();
        return snapshot && withTallies(snapshot);
      }),
    onTick(startMs, window, inFlight) {
      for (const watch of watches) watch.add(startMs, window, durationMs);
      if (stopEarly && watches.some(({ tally }) => tally.missed > 0)) missedWindow.abort();
      options.onTick?.(startMs, window, inFlight);
    },
  } satisfies ThreadOptions;

  const threads = Math.min(workers, shareOf(clients, shard));
  const snapshot = await (threads > 1 || options.ownThread
    ? (await import("./threads.ts")).inThreads(plan, shard, threads, watched)
    : engine(plan, shard, watched));
  for (const watch of watches) watch.close(false);
  return resultOf(withTallies(snapshot), plan, options.survey);
}

export const resultOf = (snapshot: Snapshot, plan: Plan, { info, warnings }: Survey): RunResult =>
  runResult(snapshot, maskPlan(plan), info, warnings);
