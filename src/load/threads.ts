import { Worker } from "node:worker_threads";
import { range, sum } from "../core/numbers.ts";
import { StartError } from "../core/start-error.ts";
import { pause } from "../core/waiting.ts";
import { lendToken } from "../http/credentials.ts";
import { mergeSnapshots } from "../metrics/merge.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import { mergeWindows, type Window } from "../metrics/timeline.ts";
import type { Plan } from "../scenario/plan.ts";
import type { EngineOptions } from "./engine.ts";
import { type FromWorker, sharedNowMs, type ToWorker, type WorkerJob } from "./messages.ts";
import type { Part } from "./schedule.ts";
import { secretsOfPlan } from "./survey.ts";

/** The built file, whether this one runs from `src` or from `dist`. */
const ENTRY = new URL("../../dist/load/worker.js", import.meta.url);
/** Time enough for every thread to hear when to start. */
const HEAD_START_MS = 20;

export type ThreadOptions = Omit<EngineOptions, "onStart"> & {
  onStart?(peek: () => Promise<Snapshot | undefined>): void;
};

/** One worker, and the latest that is known of it. */
class Thread {
  snapshot: Snapshot | undefined;
  phase: "opening" | "ready" | "ended" | "over" = "opening";
  tickMs = -1;
  inFlight = 0;
  refusal: string | undefined;
  death: string | undefined;
  readonly over: Promise<unknown>;
  readonly #worker: Worker;
  readonly #peeks: (() => void)[] = [];

  constructor(job: WorkerJob, hear: (message?: FromWorker) => void) {
    this.#worker = new Worker(ENTRY, {
      workerData: job,
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 24 },
    });
    this.#worker.on("message", (message: FromWorker) => {
      if (message.kind === "ready" || message.kind === "ended") this.phase = message.kind;
      if (message.kind === "peeked" || message.kind === "done")
        this.snapshot = message.snapshot ?? this.snapshot;
      if (message.kind === "peeked") this.#peeks.shift()?.();
      if (message.kind === "tick")
        Object.assign(this, { tickMs: message.startMs, inFlight: message.inFlight });
      if (message.kind === "refused") this.refusal = message.message;
      if (message.kind === "done" || message.kind === "refused") this.#finish();
      hear(message);
    });
    this.#worker.on("error", (error) => {
      this.death = error instanceof Error ? error.message : String(error);
    });
    this.over = new Promise((resolve) => this.#worker.once("exit", resolve)).then((code) => {
      if (this.phase !== "over") this.death ??= `it exited with code ${code}`;
      this.#finish();
      hear();
    });
  }

  post(message: ToWorker): void {
    this.#worker.postMessage(message);
  }

  async peek(): Promise<void> {
    if (this.phase === "over") return;
    this.post({ kind: "peek" });
    await new Promise<void>((resolve) => this.#peeks.push(resolve));
  }

  #finish(): void {
    this.phase = "over";
    this.inFlight = 0;
    for (const answer of this.#peeks.splice(0)) answer();
    void this.#worker.terminate();
  }
}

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

  const hear = (thread: () => Thread | undefined, message?: FromWorker) => {
    if (message?.kind === "trace") trace?.write(message.line);
    if (message?.kind === "refused") stop();
    if (message?.kind === "tick")
      ticks.set(message.startMs, mergeWindows(ticks.get(message.startMs), message.window));
    if (message?.kind === "borrow") {
      const answer = (outcome: object) =>
        thread()?.post({ kind: "token", loan: message.loan, ...outcome });
      lendToken(message.target, message.stale).then(
        (token) => answer({ token }),
        (error: Error) => answer({ error: error.message }),
      );
    }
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
    return new Thread(job, (message) => hear(() => threads[nth], message));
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
