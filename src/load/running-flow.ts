import type { Failure } from "../core/failure.ts";
import type { JsonObject } from "../core/json.ts";
import type { Call, CallListener } from "../mcp/call.ts";
import type { Client } from "../mcp/client.ts";
import { MAX_PAGES } from "../mcp/lists.ts";
import type { Request } from "../mcp/request.ts";
import type { StepRecorder, Timed } from "../metrics/step-recorder.ts";
import type { Scope } from "../scenario/templates.ts";
import type { FlowEnded } from "./driver.ts";
import type { Flows } from "./flows.ts";
import type { ReadyCall, ReadyFlow } from "./script.ts";
import type { Seat, Visit } from "./seat.ts";

const OVER_LIMIT: Failure = {
  kind: "not-sent",
  reason: "--max-in-flight calls were already waiting",
};
const ENDLESS: Failure = {
  kind: "protocol",
  reason: `the list does not end within ${MAX_PAGES} pages`,
};

/** One run of one flow: its steps in turn, until one fails or the interval ends. */
export class RunningFlow implements Scope {
  readonly flowNumber: number;
  readonly clientNumber: number;
  captured: Map<string, unknown> | undefined;
  readonly flows: Flows;
  readonly #flowIndex: number;
  readonly #flow: ReadyFlow;
  readonly #seat: Seat;
  readonly #onEnded: FlowEnded | undefined;
  #visit: Visit | undefined;
  #stepIndex = 0;
  #openCalls = 0;
  #dueMs = 0;
  /** The time spent on calls so far, which leaves out pauses and our own lag. */
  #activeMs = 0;
  #stepStartMs = 0;
  #failure: Failure | undefined;
  #wasCancelled = false;

  constructor(flows: Flows, flowNumber: number, seat: Seat, onEnded: FlowEnded | undefined) {
    this.flows = flows;
    this.flowNumber = flowNumber;
    this.clientNumber = seat.number;
    this.#flowIndex = flows.script.indexOfFlow(flowNumber);
    this.#flow = flows.script.flows[this.#flowIndex] as ReadyFlow;
    this.#seat = seat;
    this.#onEnded = onEnded;
  }

  get client(): Client | undefined {
    return this.#visit?.clients[this.#flow.targetIndex];
  }

  begin(dueMs: number): void {
    const { flows } = this;
    this.#dueMs = dueMs;
    // A flow that cannot be sent must not bring in a new client either.
    if (flows.inFlight < flows.maxInFlight) this.#visit = this.#seat.enter();
    const opened = flows.awaitsSession ? this.#visit?.opened : undefined;
    if (opened === undefined) this.#next(dueMs);
    else void opened.then(() => this.#next(this.flowNumber < 0 ? dueMs : performance.now()));
  }

  /** One of the step's calls is over. It has no `call` if we cancelled it. */
  callEnded(atMs: number, call: Timed | undefined): void {
    this.#failure ??= call?.failure;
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
    const { endMs } = this.flows.recorder;
    const step = this.#flow.steps[this.#stepIndex++];
    if (step === undefined || dueMs >= endMs) this.#end(dueMs, step === undefined);
    else if (step.pauseMs !== undefined) {
      const untilMs = dueMs + step.pauseMs(this.flowNumber);
      this.flows.pause(Math.min(untilMs, endMs) - performance.now(), () => this.#next(untilMs));
    } else {
      this.#openCalls = step.calls.length;
      this.#stepStartMs = Infinity;
      for (const call of step.calls) new Sending(this, call, dueMs).send(call.request(this));
    }
  }

  /** A flow that was cut short, by the interval's end or by our cancelling, is not counted. */
  #end(atMs: number, isWhole: boolean): void {
    const { flows } = this;
    const recorder = isWhole ? flows.flowRecorders[this.#flowIndex] : undefined;
    if (recorder)
      flows.recorder.recordFlow(
        recorder,
        { releasedMs: atMs - this.#activeMs, endMs: atMs, failure: this.#failure },
        this.#dueMs,
      );
    if (this.#visit) this.#seat.exit(this.#visit, this.flowNumber);
    this.#onEnded?.(atMs, isWhole && this.#failure === undefined);
    flows.ended();
  }
}

/** One call of a flow. */
class Sending implements CallListener {
  readonly #flow: RunningFlow;
  readonly #ready: ReadyCall;
  readonly #recorder: StepRecorder;
  readonly #dueMs: number;
  readonly #page: number;
  #cancelling: NodeJS.Timeout | undefined;

  constructor(flow: RunningFlow, ready: ReadyCall, dueMs: number, page = 0) {
    this.#flow = flow;
    this.#ready = ready;
    this.#recorder = flow.flows.stepRecorders[ready.index] as StepRecorder;
    this.#dueMs = dueMs;
    this.#page = page;
  }

  send(request: Request): void {
    const { flows, client, flowNumber } = this.#flow;
    if (client === undefined || flows.inFlight >= flows.maxInFlight) {
      const nowMs = performance.now();
      this.#record({ releasedMs: nowMs, endMs: nowMs, failure: OVER_LIMIT });
      return;
    }
    flows.peakInFlight = Math.max(flows.peakInFlight, ++flows.inFlight);
    // Unique in the run, and never 0, which some servers take for no token. Pages go one at a time.
    const ordinal = flowNumber >= 0 ? 2 * flowNumber : -2 * flowNumber - 1;
    const call = client.call(
      request,
      1 + ordinal * flows.script.calls.length + this.#ready.index,
      this,
    );
    const afterMs = this.#ready.cancelAfterMs?.(flowNumber);
    if (afterMs !== undefined && !call.isSettled)
      this.#cancelling = setTimeout(() => this.#cancel(call), afterMs);
  }

  onEvent({ lastEventMs }: Call, _message: JsonObject, atMs: number): void {
    const { recorder } = this.#flow.flows;
    if (
      lastEventMs === undefined ||
      this.#dueMs < recorder.startMs ||
      recorder.sleptSince(lastEventMs, atMs)
    )
      return;
    this.#recorder.figures.eventGapMs.record(atMs - lastEventMs);
  }

  review({ result }: Call, failure: Failure | undefined): Failure | undefined {
    if (failure === undefined && this.#hasNextPage(result))
      return this.#page + 1 < MAX_PAGES ? undefined : ENDLESS;
    const { review } = this.#ready;
    return review === undefined ? failure : review(result, failure, this.#flow);
  }

  onSettled(call: Call): void {
    const { flows } = this.#flow;
    flows.inFlight--;
    if (this.#cancelling !== undefined) clearTimeout(this.#cancelling);
    if (arrivedTogether(call)) flows.recorder.notify("bunched-events");
    const { failure, result, request, endMs } = call;
    if (
      failure === undefined &&
      request &&
      this.#hasNextPage(result) &&
      endMs < flows.recorder.endMs
    ) {
      this.#flow.expectAnother();
      new Sending(this.#flow, this.#ready, endMs, this.#page + 1).send(
        request.with({ cursor: result?.nextCursor }),
      );
    }
    this.#record(call);
  }

  #hasNextPage(result: JsonObject | undefined): boolean {
    return this.#ready.step.paged === true && typeof result?.nextCursor === "string";
  }

  #record(call: Timed): void {
    this.#flow.flows.recorder.record(this.#recorder, call, this.#dueMs);
    this.#flow.callEnded(call.endMs, call);
  }

  /** A call that is not even out yet is left to its fate, or cancelling would hide a dead server. */
  #cancel(call: Call): void {
    if (call.isSettled || call.sentMs === undefined) return;
    const { flows } = this.#flow;
    call.abandon();
    flows.inFlight--;
    if (this.#dueMs >= flows.recorder.startMs) this.#recorder.cancelled++;
    this.#flow.callEnded(performance.now(), undefined);
  }
}

/** A slow call whose several progress events all came at its very end. */
function arrivedTogether({ events, rounds, sentMs = 0, firstEventMs = 0, endMs }: Call): boolean {
  const serviceMs = endMs - sentMs;
  return events - rounds > 2 && serviceMs > 200 && endMs - firstEventMs < serviceMs / 20;
}
