import { Worker } from "node:worker_threads";
import { lendToken } from "../auth/token-sources.ts";
import { joinPieces, type Piece } from "../metrics/pieces.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import type { Window } from "../metrics/timeline.ts";
import type { FromWorker, ToWorker, WorkerJob } from "./messages.ts";

/** The built file, whether this one runs from `src` or from `dist`. */
const ENTRY = new URL("../../dist/load/worker.js", import.meta.url);

export interface ThreadListener {
  onTick(startMs: number, window: Window): void;
  onTrace(line: string): void;
  /** Its phase or its latest tick has moved on. */
  onChange(): void;
}

/** One worker, and the latest that is known of it. */
export class Thread {
  snapshot: Snapshot | undefined;
  phase: "opening" | "ready" | "ended" | "over" = "opening";
  tickMs = -1;
  inFlight = 0;
  refusal: string | undefined;
  death: string | undefined;
  readonly over: Promise<unknown>;
  readonly #worker: Worker;
  readonly #listener: ThreadListener;
  readonly #pieces: Piece[] = [];
  readonly #peeks: (() => void)[] = [];

  constructor(job: WorkerJob, listener: ThreadListener) {
    this.#listener = listener;
    this.#worker = new Worker(ENTRY, {
      workerData: job,
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 24 },
    });
    this.#worker.on("message", (message: FromWorker) => {
      this.#hear(message);
      listener.onChange();
    });
    this.#worker.on("error", (error) => {
      this.death = error instanceof Error ? error.message : String(error);
    });
    this.over = new Promise((resolve) => this.#worker.once("exit", resolve)).then((code) => {
      if (this.phase !== "over") this.death ??= `it exited with code ${code}`;
      this.#finish();
      listener.onChange();
    });
  }

  post(message: ToWorker): void {
    this.#worker.postMessage(message);
  }

  /** Brings `snapshot` up to date. */
  async peek(): Promise<void> {
    if (this.phase === "over") return;
    if (this.#peeks.length === 0) this.post({ kind: "peek" });
    await new Promise<void>((resolve) => this.#peeks.push(resolve));
  }

  #hear(message: FromWorker): void {
    switch (message.kind) {
      case "ready":
      case "ended":
        this.phase = message.kind;
        break;
      case "tick":
        this.tickMs = message.startMs;
        this.inFlight = message.inFlight;
        this.#listener.onTick(message.startMs, message.window);
        break;
      case "trace":
        this.#listener.onTrace(message.line);
        break;
      case "borrow":
        lendToken(message.target, message.stale, this.over).then(
          (token) => this.post({ kind: "token", loan: message.loan, token }),
          (error: Error) => this.post({ kind: "token", loan: message.loan, error: error.message }),
        );
        break;
      case "piece":
        this.#pieces.push(message.piece);
        break;
      case "peeked":
        // The run may have ended between two pieces.
        if (message.snapshot && this.phase !== "over")
          this.snapshot = { ...message.snapshot, ...joinPieces(this.#pieces.splice(0)) };
        for (const answer of this.#peeks.splice(0)) answer();
        break;
      case "done":
        this.snapshot = message.snapshot;
        this.#finish();
        break;
      case "refused":
        this.refusal = message.message;
        this.#finish();
    }
  }

  #finish(): void {
    this.phase = "over";
    this.inFlight = 0;
    for (const answer of this.#peeks.splice(0)) answer();
    void this.#worker.terminate();
  }
}
