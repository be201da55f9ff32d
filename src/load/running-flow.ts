import type { Failure } from "../core/failure.ts";
import type { Blame, Timed } from "../metrics/step-recorder.ts";
import type { ClientSlot, LoadClient, Visit } from "./client-slot.ts";
import type { FlowEnded } from "./driver.ts";
import { type CallingFlow, FlowCall } from "./flow-call.ts";
import type { Flows } from "./flows.ts";
import { NamedClient } from "./named-client.ts";
import type { ReadyFlow } from "./script.ts";

/** One run of one flow: its steps in turn, until one fails or the interval ends. */
export class RunningFlow implements CallingFlow {
  readonly flowNumber: number;
  readonly clientNumber: number;
  captured: Map<string, unknown> | undefined;
  readonly flows: Flows;
  readonly #flowIndex: number;
  readonly #flow: ReadyFlow;
  readonly slot: ClientSlot;
  readonly #onEnded: FlowEnded | undefined;
  #visit: Visit | undefined;
  #stepIndex = 0;
  #openCalls = 0;
  #dueMs = 0;
  /** The time spent on calls so far, which leaves out pauses and our own lag. */
  #activeMs = 0;
  #stepStartMs = 0;
  #resultBytes: number | undefined;
  #failure: Failure | undefined;
  readonly #blame: Blame = { ownDelayMs: 0, isDelayed: false, isExcused: false };
  #wasCancelled = false;

  constructor(flows: Flows, flowNumber: number, slot: ClientSlot, onEnded: FlowEnded | undefined) {
    this.flows = flows;
    this.flowNumber = flowNumber;
    this.clientNumber = slot.number;
    this.#flowIndex = flows.script.indexOfFlow(flowNumber);
    this.#flow = flows.script.flows[this.#flowIndex] as ReadyFlow;
    this.slot = slot;
    this.#onEnded = onEnded;
  }

  get client(): LoadClient | undefined {
    return this.#visit?.clients[this.#flow.targetIndex];
  }

  begin(dueMs: number): void {
    const { flows } = this;
    flows.began();
    this.#dueMs = dueMs;
    // A flow that cannot be sent must not bring in a new client either.
    if (flows.inFlight < flows.maxInFlight) this.#visit = this.slot.enter();
    const opened = flows.awaitsSession ? this.#visit?.opened : undefined;
    if (opened === undefined) this.#next(dueMs);
    else void opened.then(() => this.#next(this.flowNumber < 0 ? dueMs : performance.now()));
  }

  callEnded(atMs: number, call?: Timed, blame?: Blame): void {
    this.#blame.ownDelayMs += blame?.ownDelayMs ?? 0;
    if (this.#failure === undefined && blame?.isExcused) this.#blame.isExcused = true;
    this.#failure ??= call?.failure;
    if (call?.resultBytes) this.#resultBytes = (this.#resultBytes ?? 0) + call.resultBytes;
    if (call === undefined) this.#wasCancelled = true;
    else this.#stepStartMs = Math.min(this.#stepStartMs, call.releasedMs);
    if (--this.#openCalls > 0) return;
    if (this.#wasCancelled && this.#failure === undefined) this.#end(atMs, false);
    else {
      this.#activeMs += atMs - this.#stepStartMs;
      if (this.#failure === undefined) this.#next(atMs);
      else this.#end(atMs, true);
    }
  }

  expectAnother(): void {
    this.#openCalls++;
  }

  #next(dueMs: number): void {
    const { interval } = this.flows.recorder;
    const step = this.#flow.steps[this.#stepIndex++];
    if (step === undefined || dueMs >= interval.endMs) this.#end(dueMs, step === undefined);
    else if (step.pauseMs !== undefined) {
      const untilMs = Math.min(interval.endMs, dueMs + step.pauseMs(this.flowNumber));
      this.flows.pause(untilMs - performance.now(), () =>
        this.#next(Math.min(untilMs, interval.endMs)),
      );
    } else {
      this.#openCalls = step.calls.length;
      this.#stepStartMs = Infinity;
      for (const call of step.calls) new FlowCall(this, call, dueMs).send(call.request(this));
    }
  }

  /** A flow that was cut short, by the interval's end or by our cancelling, is not counted. */
  #end(atMs: number, isWhole: boolean): void {
    const { flows } = this;
    const recorder = isWhole ? flows.flowRecorders[this.#flowIndex] : undefined;
    recorder?.record(
      {
        releasedMs: atMs - this.#activeMs,
        endMs: atMs,
        failure: this.#failure,
        resultBytes: this.#resultBytes,
      },
      this.#dueMs,
      this.#blame,
    );
    const { client } = this;
    if (client instanceof NamedClient) client.endFlow(this);
    if (this.#visit) this.slot.exit(this.#visit, this.flowNumber);
    this.#onEnded?.(atMs, isWhole && this.#failure === undefined, this.#pausesLeftMs());
    flows.ended();
  }

  #pausesLeftMs(): number {
    const { steps } = this.#flow;
    let leftMs = 0;
    for (let at = this.#stepIndex; at < steps.length; at++)
      leftMs += steps[at]?.pauseMs?.(this.flowNumber) ?? 0;
    return leftMs;
  }
}
