import type { Token } from "../auth/tokens.ts";
import type { HttpTarget } from "../http/target.ts";
import type { Target } from "../mcp/target.ts";
import type { Piece } from "../metrics/pieces.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import type { Window } from "../metrics/timeline.ts";
import type { Plan } from "../scenario/plan.ts";
import type { Part } from "./schedule.ts";
import type { Survey } from "./survey.ts";

export interface WorkerJob {
  plan: Plan;
  part: Part;
  survey: Survey;
  isTraced: boolean;
}

export type ToWorker =
  | { kind: "start"; atMs: number }
  | { kind: "stop" }
  | { kind: "peek" }
  | { kind: "token"; loan: number; token?: Token; error?: string };

export type FromWorker =
  | { kind: "ready" | "ended" }
  | { kind: "tick"; startMs: number; window: Window; inFlight: number }
  | { kind: "trace"; line: string }
  | { kind: "borrow"; loan: number; target: HttpTarget & Target; stale: string }
  | { kind: "piece"; piece: Piece }
  /** It lacks the pieces that went before it. */
  | { kind: "peeked"; snapshot: Snapshot | undefined }
  | { kind: "done"; snapshot: Snapshot }
  | { kind: "refused"; message: string };

/** Each thread's `performance.now` has its own origin, while this clock is the process's. */
export const sharedNowMs = (): number => Number(process.hrtime.bigint()) / 1e6;
