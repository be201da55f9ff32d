import { describeOverrun, textCharsOf } from "../clients/limits.ts";
import type { Failure } from "../core/failure.ts";
import type { JsonObject } from "../core/json.ts";
import type { Call, CallListener } from "../mcp/call.ts";
import { MAX_PAGES, PageTrail } from "../mcp/lists.ts";
import type { Request } from "../mcp/request.ts";
import type { ClientRecord } from "../metrics/availability.ts";
import type { StepLimits } from "../metrics/overruns.ts";
import type { Release } from "../metrics/recorder.ts";
import type { Service } from "../metrics/service.ts";
import type { Blame, StepRecorder, Timed } from "../metrics/step-recorder.ts";
import type { Past } from "../metrics/trait-recorder.ts";
import type { Outcomes } from "../metrics/traits.ts";
import type { Scope } from "../scenario/templates.ts";
import type { ClientSlot, LoadClient } from "./client-slot.ts";
import type { Flows } from "./flows.ts";
import { newTraceparent, traced } from "./request-ids.ts";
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
  readonly slot: ClientSlot;
  readonly client: LoadClient | undefined;
  /** One of the step's calls is over. It has no `call` if we cancelled it. */
  callEnded(atMs: number, call?: Timed, blame?: Blame): void;
  expectAnother(): void;
}

/** One call of a flow: it is sent, reviewed and recorded, and may be cancelled or lead to a next page. */
export class FlowCall implements CallListener, Release {
  readonly client: ClientRecord;
  readonly step: Service;
  readonly recorder: StepRecorder;
  readonly played: StepRecorder | undefined;
  readonly limits: StepLimits;
  readonly dueMs: number;
  readonly past: Past;
  readonly outcomes: Outcomes;
  readonly drawn: readonly string[];
  arguments: JsonObject | undefined;
  traceparent: string | undefined;
  quietMs = 0;
  sinceCancellation = 0;
  sinceRenewal = 0;
  textChars = 0;
  ordinal = 0;
  backlogMs = 0;
  mark: Release["mark"];
  readonly #flow: CallingFlow;
  readonly #ready: ReadyCall;
  readonly #page: number;
  readonly #trail: PageTrail | undefined;
  #hasNextPage = false;
  #cancelling: NodeJS.Timeout | undefined;

  constructor(flow: CallingFlow, ready: ReadyCall, dueMs: number, page = 0, trail?: PageTrail) {
    this.#flow = flow;
    this.#ready = ready;
    this.client = flow.slot.record;
    this.step = flow.flows.stepServices[ready.index] as Service;
    this.recorder = flow.flows.stepRecorders[ready.index] as StepRecorder;
    this.played = flow.slot.played?.figures;
    this.limits = ready.limits;
    this.dueMs = dueMs;
    this.past = flow.slot.past;
    this.outcomes = flow.flows.stepOutcomes[ready.index] as Outcomes;
    this.drawn = ready.drawn;
    this.#page = page;
    this.#trail = trail ?? (ready.step.paged ? new PageTrail(ready.step.method) : undefined);
  }

  send(request: Request): void {
    const { flows, client, slot, flowNumber } = this.#flow;
    const nowMs = performance.now();
    flows.recorder.began(this, nowMs);
    if (client === undefined || flows.inFlight >= flows.maxInFlight) {
      this.#record({ releasedMs: nowMs, endMs: nowMs, failure: OVER_LIMIT });
      return;
    }
    flows.peakInFlight = Math.max(flows.peakInFlight, ++flows.inFlight);
    slot.client = client;
    // Unique in the run, and never 0, which some servers take for no token. Pages go one at a time.
    const ordinal = flowNumber >= 0 ? 2 * flowNumber : -2 * flowNumber - 1;
    if (this.drawn.length > 0) this.arguments = request.spec.params?.arguments as JsonObject;
    if (this.#ready.isTraced?.(flowNumber)) this.traceparent = newTraceparent();
    const call = client.call(
      this.traceparent === undefined ? request : traced(request, this.traceparent),
      1 + ordinal * flows.script.calls.length + this.#ready.index,
      this,
      this.#flow,
    );
    const afterMs = this.#ready.cancelAfterMs?.(flowNumber);
    if (afterMs !== undefined && !call.isSettled)
      this.#cancelling = setTimeout(() => this.#cancel(call), afterMs);
  }

  onEvent({ lastEventMs }: Call, _message: JsonObject, atMs: number): void {
    if (lastEventMs !== undefined && this.dueMs >= this.#flow.flows.recorder.interval.startMs)
      this.recorder.figures.eventGapMs.record(atMs - lastEventMs);
  }

  review({ result, resultChars }: Call, failure: Failure | undefined): Failure | undefined {
    if (result !== undefined && resultChars > this.limits.leastChars) {
      this.textChars = textCharsOf(result, resultChars);
      const cut = failure === undefined ? this.#cut() : undefined;
      if (cut !== undefined) return cut;
    }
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
    if (this.#ready.step.task && call.task === undefined && failure === undefined)
      flows.recorder.notify("task-declined", this.#ready.step.name);
    if (
      failure === undefined &&
      request &&
      this.#hasNextPage &&
      endMs < flows.recorder.interval.endMs
    ) {
      this.#flow.expectAnother();
      new FlowCall(this.#flow, this.#ready, endMs, this.#page + 1, this.#trail).send(
        request.with({ cursor: result?.nextCursor }),
      );
    }
    // A call that has reached the old heap would keep its result alive until a full collection.
    call.result = undefined;
    this.#record(call);
  }

  /** What the client that we play would cut is a failure. */
  #cut(): Failure | undefined {
    const name = this.#flow.slot.played?.profile.name;
    const cut = this.limits.byClient.find(({ client }) => client === name)?.cutOf(this.textChars);
    return (
      cut && { kind: "too-large", reason: `${name} cuts it: the call ${describeOverrun(cut)}` }
    );
  }

  #leadsOn(result: JsonObject | undefined): boolean {
    return typeof result?.nextCursor === "string" && this.#trail?.isRepeat(result) === false;
  }

  #record(call: Timed): void {
    this.#flow.callEnded(call.endMs, call, this.#flow.flows.recorder.record(this, call));
  }

  /** A call that is not even out yet is left to its fate, or cancelling would hide a dead server. */
  #cancel(call: Call): void {
    if (call.isSettled || call.sentMs === undefined) return;
    const { flows } = this.#flow;
    call.abandon();
    flows.inFlight--;
    flows.recorder.cancelled(this);
    this.#flow.callEnded(performance.now());
  }
}

/** In a quicker call, or over more of one, events can come together by nature. */
const BUNCHED = { leastMs: 200, lastShare: 0.05 };

/** A slow call whose several progress events all came at its very end. */
function arrivedTogether({ events, rounds, sentMs = 0, firstEventMs = 0, endMs }: Call): boolean {
  const serviceMs = endMs - sentMs;
  return (
    events - rounds > 2 &&
    serviceMs > BUNCHED.leastMs &&
    endMs - firstEventMs < BUNCHED.lastShare * serviceMs
  );
}
