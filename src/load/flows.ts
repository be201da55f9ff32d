import type { Failure } from "../core/failure.ts";
import type { JsonObject } from "../core/json.ts";
import type { Call, CallListener } from "../mcp/call.ts";
import type { Client } from "../mcp/client.ts";
import { Request } from "../mcp/request.ts";
import { headerParamsOf } from "../mcp/tools.ts";
import type { Recorder } from "../metrics/recorder.ts";
import type { StepRecorder, Timed } from "../metrics/step-recorder.ts";
import type { Plan } from "../scenario/plan.ts";
import type { FlowEnded } from "./driver.ts";
import type { Survey } from "./survey.ts";

interface ReadyStep {
  request: Request;
  recorder: StepRecorder;
}

const OVER_LIMIT: Failure = {
  kind: "not-sent",
  reason: "--max-in-flight calls were already waiting",
};

/** Runs a plan's flows on clients, and records their calls. */
export class Flows {
  readonly recorder: Recorder;
  readonly steps: ReadyStep[];
  readonly maxInFlight: number;
  inFlight = 0;
  peakInFlight = 0;
  #onIdle: (() => void) | undefined;

  constructor(
    { flows, load }: Plan,
    { protocol, tools }: Survey,
    recorder: Recorder,
    maxInFlight: number,
  ) {
    this.recorder = recorder;
    this.maxInFlight = maxInFlight;
    this.steps = (flows[0]?.steps ?? []).map(({ name, method, params }) => {
      const tool = tools.find((one) => one.name === params.name);
      const spec = {
        method,
        params,
        tracksProgress: load.progress,
        headerParams: tool && headerParamsOf(tool),
      };
      return { request: new Request(protocol, spec), recorder: recorder.step(name) };
    });
  }

  readonly start = (
    flowNumber: number,
    client: Client,
    dueMs: number,
    onEnded?: FlowEnded,
  ): void => {
    new RunningFlow(this, flowNumber, client, onEnded).next(dueMs);
  };

  /** Resolves once no call is in flight. */
  async idle(): Promise<void> {
    if (this.inFlight === 0) return;
    await new Promise<void>((resolve) => {
      this.#onIdle = resolve;
    });
  }

  noteProgress(): void {
    if (this.inFlight === 0) this.#onIdle?.();
  }
}

/** A slow call whose several progress events all came at its very end. */
function arrivedTogether({ events, rounds, sentMs = 0, firstEventMs = 0, endMs }: Call): boolean {
  const serviceMs = endMs - sentMs;
  return events - rounds > 2 && serviceMs > 200 && endMs - firstEventMs < serviceMs / 20;
}

class RunningFlow implements CallListener {
  readonly #flows: Flows;
  readonly #number: number;
  readonly #client: Client;
  readonly #onEnded: FlowEnded | undefined;
  #index = -1;
  #step: ReadyStep | undefined;
  #dueMs = 0;

  constructor(flows: Flows, number: number, client: Client, onEnded: FlowEnded | undefined) {
    this.#flows = flows;
    this.#number = number;
    this.#client = client;
    this.#onEnded = onEnded;
  }

  next(dueMs: number): void {
    const flows = this.#flows;
    const step = flows.steps[++this.#index];
    this.#step = step;
    this.#dueMs = dueMs;
    if (step === undefined || dueMs >= flows.recorder.endMs) this.#onEnded?.(dueMs, true);
    else if (flows.inFlight >= flows.maxInFlight) {
      const nowMs = performance.now();
      this.#record(step, { releasedMs: nowMs, endMs: nowMs, failure: OVER_LIMIT });
    } else {
      flows.peakInFlight = Math.max(flows.peakInFlight, ++flows.inFlight);
      this.#client.call(step.request, this.#progressToken(), this);
    }
  }

  onEvent({ lastEventMs }: Call, _message: JsonObject, atMs: number): void {
    if (lastEventMs === undefined || this.#dueMs < this.#flows.recorder.startMs) return;
    this.#step?.recorder.figures.eventGapMs.record(atMs - lastEventMs);
  }

  onSettled(call: Call): void {
    this.#flows.inFlight--;
    if (arrivedTogether(call)) this.#flows.recorder.notify("bunched-events");
    if (this.#step !== undefined) this.#record(this.#step, call);
    this.#flows.noteProgress();
  }

  #record(step: ReadyStep, call: Timed): void {
    const { recorder } = this.#flows;
    recorder.record(step.recorder, call, this.#dueMs);
    if (call.failure === undefined) this.next(call.endMs);
    else this.#onEnded?.(call.endMs, false);
  }

  /** Unique in the run, and never 0, which some servers take for no token. */
  #progressToken(): number {
    const ordinal = this.#number >= 0 ? 2 * this.#number : -2 * this.#number - 1;
    return 1 + ordinal * this.#flows.steps.length + this.#index;
  }
}
