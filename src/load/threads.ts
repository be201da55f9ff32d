import { range, sum } from "../core/numbers.ts";
import { StartError } from "../core/start-error.ts";
import { pause } from "../core/waiting.ts";
import { mergeSnapshots } from "../metrics/merge.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import { WINDOWS, type Window } from "../metrics/timeline.ts";
import type { Plan } from "../scenario/plan.ts";
import type { EngineOptions } from "./engine.ts";
import { sharedNowMs } from "./messages.ts";
import type { Part } from "./schedule.ts";
import { secretsOfPlan } from "./survey.ts";
import { Thread } from "./thread.ts";

/** Time enough for every thread to hear when to start. */
const HEAD_START_MS = 20;

export type ThreadOptions = Omit<EngineOptions, "onStart"> & {
  onStart?(peek: () => Promise<Snapshot | undefined>): void;
};

/** As `engine`, with the part split again among threads. One that dies is noted, and the rest go on. */
export async function inThreads(
  plan: Plan,
  part: Part,
  count: number,
  options: ThreadOptions,
): Promise<Snapshot> {
  const { survey, signal, trace } = options;
  const ticks = new Map<number, Window>();
  const passed = { start: false, end: false };
  const living = () => threads.filter(({ phase }) => phase !== "over");
  const stop = () => {
    for (const thread of threads) thread.post({ kind: "stop" });
  };

  const start = async () => {
    const waitMs = Math.max(HEAD_START_MS, (await options.whenToStart?.()) ?? 0);
    const atMs = sharedNowMs() + waitMs;
    for (const thread of threads) thread.post({ kind: "start", atMs });
    await pause(waitMs, signal);
    if (!passed.end)
      options.onStart?.(() => Promise.all(threads.map((thread) => thread.peek())).then(merged));
  };

  const onChange = () => {
    if (threads.some(({ refusal }) => refusal !== undefined)) stop();
    // A second is whole once every thread that is still at work has reported it.
    const working = living().filter(({ phase }) => phase !== "ended");
    const wholeMs = Math.min(...working.map(({ tickMs }) => tickMs));
    for (const [startMs, window] of [...ticks]
      .sort(([a], [b]) => a - b)
      .filter(([ms]) => ms <= wholeMs)) {
      ticks.delete(startMs);
      options.onTick?.(startMs, window, sum(threads.map(({ inFlight }) => inFlight)));
    }
    if (!passed.start && living().length > 0 && living().every(({ phase }) => phase === "ready")) {
      passed.start = true;
      void start();
    }
    if (!passed.end && working.length === 0) {
      passed.end = true;
      options.onEnd?.();
    }
  };

  const merged = (): Snapshot | undefined => {
    const parts = threads.flatMap(({ snapshot }) => snapshot ?? []);
    if (parts.length === 0) return undefined;
    const all = mergeSnapshots(parts);
    // Each thread read the CPU time of the whole process.
    const cpuMs = Math.max(...parts.map(({ generator }) => generator.cpuMs));
    return { ...all, generator: { ...all.generator, cpuMs } };
  };

  const threads: Thread[] = range(count).map((nth) => {
    const job = {
      plan,
      part: { index: part.index + nth * part.count, count: part.count * count },
      survey,
      isTraced: trace !== undefined,
    };
    return new Thread(job, {
      onTick: (startMs, window) => ticks.set(startMs, WINDOWS.join([ticks.get(startMs), window])),
      onTrace: (line) => trace?.write(line),
      onChange,
    });
  });
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);
  await Promise.all(threads.map(({ over }) => over));
  signal?.removeEventListener("abort", stop);

  const deaths = threads.flatMap(({ death }) =>
    death === undefined ? [] : secretsOfPlan(plan).excerpt(death),
  );
  const refusal = threads.find((thread) => thread.refusal)?.refusal;
  const snapshot = merged();
  if (refusal !== undefined || snapshot === undefined)
    throw new StartError(refusal ?? `Every worker died: ${deaths[0]}`);
  if (deaths.length === 0) return snapshot;
  return {
    ...snapshot,
    complete: false,
    notices: {
      ...snapshot.notices,
      "worker-died": { count: deaths.length, examples: deaths.slice(0, 1) },
    },
  };
}
