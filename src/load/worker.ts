// The entry of a worker thread: it runs one part of a plan for `threads.ts`.
import { parentPort, workerData } from "node:worker_threads";
import { borrowTokens } from "../auth/token-sources.ts";
import type { Token } from "../auth/tokens.ts";
import { StartError } from "../core/start-error.ts";
import { pause } from "../core/waiting.ts";
import { Trace } from "../mcp/trace.ts";
import { engine } from "./engine.ts";
import { type FromWorker, sharedNowMs, type ToWorker, type WorkerJob } from "./messages.ts";

const { plan, part, survey, isTraced } = workerData as WorkerJob;
const post = (message: FromWorker) => parentPort?.postMessage(message);
const stop = new AbortController();
const loans = new Map<number, { resolve(token: Token): void; reject(error: Error): void }>();
let lastLoan = 0;
let start: (waitMs: number) => void = () => {};
let peek = async () => post({ kind: "peeked", snapshot: undefined });

parentPort?.on("message", (message: ToWorker) => {
  if (message.kind === "start") start(message.atMs - sharedNowMs());
  else if (message.kind === "stop") stop.abort();
  else if (message.kind === "peek") void peek();
  else {
    const loan = loans.get(message.loan);
    loans.delete(message.loan);
    if (message.token) loan?.resolve(message.token);
    else loan?.reject(new Error(message.error));
  }
});

borrowTokens(
  (target, stale) =>
    new Promise((resolve, reject) => {
      loans.set(++lastLoan, { resolve, reject });
      post({ kind: "borrow", loan: lastLoan, target: { ...target, perClient: undefined }, stale });
    }),
);

try {
  const snapshot = await engine(plan, part, {
    survey,
    signal: stop.signal,
    trace: isTraced ? new Trace((line) => post({ kind: "trace", line })) : undefined,
    whenToStart: () =>
      new Promise((resolve) => {
        start = resolve;
        post({ kind: "ready" });
      }),
    onStart(snapshotWith, pieces) {
      peek = async () => {
        for (const piece of pieces()) {
          post({ kind: "piece", piece });
          await pause(1);
        }
        post({ kind: "peeked", snapshot: snapshotWith([]) });
      };
    },
    onTick: (startMs, window, inFlight) => post({ kind: "tick", startMs, window, inFlight }),
    onEnd: () => post({ kind: "ended" }),
  });
  post({ kind: "done", snapshot });
} catch (error) {
  if (!(error instanceof StartError)) throw error;
  post({ kind: "refused", message: error.message });
}
