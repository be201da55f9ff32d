import type { StallWatch } from "../core/stall-watch.ts";
import type { Load } from "../scenario/plan.ts";
import type { ClientSlot } from "./client-slot.ts";
import type { Part } from "./schedule.ts";

/** Hears of a flow's end: when its last call ended, whether every step succeeded, and the pauses that it did not reach. */
export type FlowEnded = (atMs: number, succeeded: boolean, pausesLeftMs: number) => void;

/** What a loop drives. Times are on the clock of `performance.now`. */
export interface Driven {
  load: Load;
  part: Part;
  slots: ClientSlot[];
  /** When the warm-up ends and the measured interval begins. */
  startMs: number;
  /** How long a flow pauses for, on average. */
  pauseMs: number;
  stalls: StallWatch;
  startFlow(flowNumber: number, slot: ClientSlot, dueMs: number, onEnded?: FlowEnded): void;
}

/** Decides when flows start. It calls `onDone` once it will start no more, and returns a way to stop it. */
export type Loop = (driven: Driven, onDone: () => void) => () => void;
