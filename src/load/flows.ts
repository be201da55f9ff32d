import type { Recorder } from "../metrics/recorder.ts";
import type { Service } from "../metrics/service.ts";
import type { StepRecorder } from "../metrics/step-recorder.ts";
import type { Outcomes } from "../metrics/traits.ts";
import type { Script } from "./script.ts";

/** The flows under way in one part of a run, and what they share. */
export class Flows {
  readonly script: Script;
  readonly recorder: Recorder;
  /** By `ReadyCall.index`, and by flow. A lone call is its own flow, so it is not recorded twice. */
  readonly stepRecorders: StepRecorder[];
  readonly stepServices: Service[];
  readonly stepOutcomes: Outcomes[];
  readonly flowRecorders: StepRecorder[];
  readonly maxInFlight: number;
  /** A closed loop starts a flow once its new session is open, as its user would. */
  readonly awaitsSession: boolean;
  inFlight = 0;
  peakInFlight = 0;
  readonly #pauses = new Map<NodeJS.Timeout, () => void>();
  #running = 0;
  #onIdle: (() => void) | undefined;

  constructor(script: Script, recorder: Recorder, maxInFlight: number, awaitsSession: boolean) {
    this.script = script;
    this.recorder = recorder;
    this.maxInFlight = maxInFlight;
    this.awaitsSession = awaitsSession;
    this.stepRecorders = script.calls.map(({ step }) => recorder.step(step.name));
    this.stepServices = script.calls.map(({ step }) => recorder.availability.step(step.name));
    this.stepOutcomes = script.calls.map(({ step }) => recorder.traits.step(step.name));
    const isOneCall = script.calls.length === 1 && !script.calls[0]?.step.paged;
    this.flowRecorders = isOneCall ? [] : script.flows.map(({ name }) => recorder.flow(name));
  }

  began(): void {
    this.#running++;
  }

  ended(): void {
    if (--this.#running === 0) this.#onIdle?.();
  }

  pause(waitMs: number, then: () => void): void {
    const wake = () => {
      this.#pauses.delete(timer);
      then();
    };
    // Timers count whole milliseconds, and would otherwise fire up to one early.
    const timer = setTimeout(wake, Math.max(0, waitMs) + 1);
    this.#pauses.set(timer, then);
  }

  /** The interval is over, so no step after a pause would be sent. */
  endPauses(): void {
    for (const [timer, then] of this.#pauses) {
      clearTimeout(timer);
      this.#pauses.delete(timer);
      then();
    }
  }

  /** Resolves once no flow is under way. */
  async idle(): Promise<void> {
    if (this.#running === 0) return;
    await new Promise<void>((resolve) => {
      this.#onIdle = resolve;
    });
  }
}
