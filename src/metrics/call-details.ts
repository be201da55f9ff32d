// What it takes to find one call in the server's logs and traces.
import { z } from "zod";
import type { Clocked } from "../clients/limits.ts";
import type { Failure } from "../core/failure.ts";
import { dateTime, spanMs } from "../core/saved.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { roundMs } from "./histogram.ts";

/** Of each step. Enough to see what slow calls have in common. */
export const MAX_SLOWEST = 5;
/** Room for the longest of the usual request ids, which is Amazon's. */
const MAX_ID_CHARS = 120;

/** A call that is over, and the names that it goes by. */
export interface Findable extends Clocked {
  id?: number | undefined;
  sentMs?: number | undefined;
  endMs: number;
  instance?: string | undefined;
  requestId?: string | undefined;
  traceId?: string | undefined;
  isOnHttp?: boolean;
  failure: Failure | undefined;
}

const spentSchema = z.object({
  waiting: spanMs.describe("For a session"),
  connecting: spanMs.describe("Until the request was written"),
  headers: spanMs.optional().describe("From then until the response began. Only on HTTP"),
  events: spanMs.describe("From then until the end"),
});

export const callDetailsSchema = z.object({
  startedAt: dateTime,
  latencyMs: spanMs,
  step: z.string().optional(),
  id: z.number().optional().describe("The JSON-RPC id"),
  requestId: z
    .string()
    .optional()
    .describe("X-Request-Id or a header like it, of the response or else of the request"),
  traceId: z.string().optional().describe("With --traceparent"),
  instance: z.string().optional().describe("With --instance-header"),
  spentMs: spentSchema.optional().describe("Where the time went"),
});
export type CallDetails = z.infer<typeof callDetailsSchema>;

export const slowestSchema = z
  .array(
    callDetailsSchema.extend({
      failure: z.string().optional().describe("Its kind, if the call failed"),
      ownDelayMs: spanMs.optional().describe("The most that our own process may have added"),
    }),
  )
  .describe("Slowest first");
export type SlowCall = z.infer<typeof slowestSchema>[number];

export function detailsOf(call: Findable, step: string | undefined, secrets: Secrets): CallDetails {
  const { releasedMs, endMs, id, traceId, instance } = call;
  const requestId = call.requestId ?? call.failure?.requestId;
  return {
    // Not from the run's start: the two clocks drift apart over a soak.
    startedAt: new Date(Math.round(Date.now() - (performance.now() - releasedMs))).toISOString(),
    latencyMs: roundMs(endMs - releasedMs),
    ...(step !== undefined && { step, spentMs: spentBy(call) }),
    ...(id !== undefined && { id }),
    ...(requestId !== undefined && { requestId: secrets.excerpt(requestId, MAX_ID_CHARS) }),
    ...(traceId !== undefined && { traceId }),
    ...(instance !== undefined && { instance: secrets.excerpt(instance, MAX_ID_CHARS) }),
  };
}

/** A stage that the call never left takes the rest of its time. */
function spentBy({ id, releasedMs, heldMs = 0, sentMs, headersMs, endMs, isOnHttp }: Findable) {
  const takenMs = id === undefined ? endMs : releasedMs + heldMs;
  const writtenMs = sentMs ?? endMs;
  const begunMs = headersMs ?? (isOnHttp ? endMs : writtenMs);
  const between = (fromMs: number, toMs: number) => roundMs(Math.max(0, toMs - fromMs));
  return {
    waiting: between(releasedMs, takenMs),
    connecting: between(takenMs, writtenMs),
    ...(isOnHttp && { headers: between(writtenMs, begunMs) }),
    events: between(begunMs, endMs),
  };
}

export const slowestOf = <T extends { latencyMs: number }>(calls: T[], most = MAX_SLOWEST): T[] =>
  calls.toSorted((a, b) => b.latencyMs - a.latencyMs).slice(0, most);

/** One step's slowest calls, of those that have a latency. */
export class SlowestCalls {
  readonly #step: string;
  readonly #secrets: Secrets;
  #calls: SlowCall[] = [];
  /** Under overload every call is the slowest yet, so they wait here and few are ever described. */
  #recent: { call: Findable; latencyMs: number; ownDelayMs: number }[] = [];
  #toBeatMs = -1;

  constructor(step: string, secrets: Secrets) {
    this.#step = step;
    this.#secrets = secrets;
  }

  offer(call: Findable, latencyMs: number, ownDelayMs: number): void {
    if (latencyMs <= this.#toBeatMs) return;
    this.#recent = slowestOf([...this.#recent, { call, latencyMs, ownDelayMs }]);
    this.#toBeatMs = this.#recent[MAX_SLOWEST - 1]?.latencyMs ?? this.#toBeatMs;
  }

  /** To be called each second, while the secrets that a call may quote are still known. */
  describe(): SlowCall[] {
    const described = this.#recent.splice(0).map(({ call, ownDelayMs }) => ({
      ...detailsOf(call, this.#step, this.#secrets),
      ...(call.failure && { failure: call.failure.kind }),
      ...(ownDelayMs > 0 && { ownDelayMs: roundMs(ownDelayMs) }),
    }));
    this.#calls = slowestOf([...this.#calls, ...described]);
    this.#toBeatMs = this.#calls[MAX_SLOWEST - 1]?.latencyMs ?? -1;
    return this.#calls;
  }
}
