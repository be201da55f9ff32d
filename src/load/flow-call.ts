import type { Failure } from "../core/failure.ts";
import type { JsonObject } from "../core/json.ts";
import type { Call, CallListener } from "../mcp/call.ts";
import type { Client } from "../mcp/client.ts";
import { MAX_PAGES, PageTrail } from "../mcp/lists.ts";
import type { Request } from "../mcp/request.ts";
import type { StepRecorder, Timed } from "../metrics/step-recorder.ts";
import type { Scope } from "../scenario/templates.ts";
import type { Flows } from "./flows.ts";
import type { ReadyCall } from "./script.ts";

const OVER_LIMIT: Failure = {
  kind: "not-sent",
  reason: "--max-in-flight calls were already waiting",
};
const ENDLESS: Failure = {
  kind: "protocol",
  reason: `the list does not end within ${MAX_PAGES} pages`,
};

/** The flow that a call belongs to. */
export interface CallingFlow extends Scope {
  readonly flows: Flows;
  readonly client: Client | undefined;
  /** One of the step's calls is over. It has no `call` if we cancelled it. */
  callEnded(atMs: number, call: Timed | undefined): void;
  expectAnother(): void;
}

/** One call of a flow: it is sent, reviewed and recorded, and may be cancelled or lead to a next page. */
export class FlowCall implements CallListener {
  readonly #flow: CallingFlow;
  readonly #ready: ReadyCall;
  readonly #recorder: StepRecorder;
  readonly #dueMs: number;
  readonly #page: number;
  readonly #trail: PageTrail | undefined;
  #hasNextPage = false;
  #cancelling: NodeJS.Timeout | undefined;

  constructor(flow: CallingFlow, ready: ReadyCall, dueMs: number, page = 0, trail?: PageTrail) {
    this.#flow = flow;
    this.#ready = ready;
    this.#recorder = flow.flows.stepRecorders[ready.index] as StepRecorder;
    this.#dueMs = dueMs;
    this.#page = page;
    this.#trail = trail ?? (ready.step.paged ? new PageTrail(ready.step.method) : undefined);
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
    this.#hasNextPage = failure === undefined && this.#leadsOn(result);
    if (this.#hasNextPage) return this.#page + 1 < MAX_PAGES ? undefined : ENDLESS;
    const { review } = this.#ready;
    return review === undefined ? failure : review(result, failure, this.#flow);
  }

  onSettled(call: Call): void {
    const { flows } = this.#flow;
    flows.inFlight--;
    if (this.#cancelling !== undefined) clearTimeout(this.#cancelling);
    if (arrivedTogether(call)) flows.recorder.notify("bunched-events");
    const { failure, result, request, endMs } = call;
    if (failure === undefined && request && this.#hasNextPage && endMs < flows.recorder.endMs) {
      this.#flow.expectAnother();
      new FlowCall(this.#flow, this.#ready, endMs, this.#page + 1, this.#trail).send(
        request.with({ cursor: result?.nextCursor }),
      );
    }
    // A call that has reached the old heap would keep its result alive until a full collection.
    call.result = undefined;
    this.#record(call);
  }

  #leadsOn(result: JsonObject | undefined): boolean {
    return typeof result?.nextCursor === "string" && this.#trail?.isRepeat(result) === false;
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
