import type { Expiring } from "../core/deadlines.ts";
import type { Failure } from "../core/failure.ts";
import type { JsonObject } from "../core/json.ts";
import { formatMs } from "../core/units.ts";
import type { HttpRequest, ResponseHeaders } from "../http/handler.ts";
import { pairs } from "../http/headers.ts";
import { requestIdIn } from "../transport/failures.ts";
import type { Carrier, Outgoing } from "../transport/transport.ts";
import type { Endpoint } from "./endpoint.ts";
import type { Request, RequestSpec } from "./request.ts";
import { Transcript } from "./trace.ts";

export interface CallListener {
  /** The W3C trace that the call starts, which its request holds already. */
  readonly traceparent?: string | undefined;
  /** A message for this call, progress or a response. `call.lastEventMs` is still the one before. */
  onEvent?(call: Call, message: JsonObject, atMs: number): void;
  /** May overrule the outcome, as an expectation does. */
  review?(call: Call, failure: Failure | undefined): Failure | undefined;
  onSettled(call: Call): void;
}

/** Whoever has the call at the moment: a client waiting for a session, then the session. */
export interface CallOwner {
  forget(call: Call): void;
}

export interface FollowedTask {
  readonly acceptedMs: number;
  /** How long each poll took. */
  readonly pollsMs: number[];
  /** Its call is over. Returns the request that cancels the task, if the server may still be at work on it. */
  leave(): RequestSpec | undefined;
}

/** One call's instants and its outcome. It settles exactly once. */
export class Call implements Outgoing, Expiring {
  /** Undefined for a notification or an answer, which only has to be accepted. */
  request: Request | undefined;
  readonly awaitsResponse: boolean;
  readonly progressToken: number;
  id: number | undefined;
  body = "";
  /** How often the server has asked for more input. */
  rounds = 0;
  /** Set once the server has taken it on as a task. */
  task: FollowedTask | undefined;

  readonly releasedMs: number;
  readonly deadlineMs: number;
  /** How long it waited before a session took it. */
  heldMs: number | undefined;
  sentMs: number | undefined;
  headersMs: number | undefined;
  firstEventMs: number | undefined;
  lastEventMs: number | undefined;
  longestGapMs = 0;
  lastByteMs: number | undefined;
  endMs = 0;
  /** Progress and responses so far. */
  events = 0;
  instance: string | undefined;
  httpRequest: HttpRequest | undefined;
  responseHeaders: ResponseHeaders | undefined;
  receivedBytes = 0;

  /** Its request is with a session, and no response has come. The server may still be at work on it. */
  isUnanswered = false;
  isSettled = false;
  failure: Failure | undefined;
  result: JsonObject | undefined;
  /** The length of the response that brought it. */
  resultChars = 0;
  resultBytes: number | undefined;

  earlier: Expiring | undefined;
  later: Expiring | undefined;
  owner: CallOwner | undefined;
  carrier: Carrier | undefined;
  readonly #endpoint: Endpoint;
  readonly #listener: CallListener;
  readonly #transcript: Transcript | undefined;

  constructor(endpoint: Endpoint, listener: CallListener, request?: Request, progressToken = 0) {
    this.#endpoint = endpoint;
    this.#listener = listener;
    this.#transcript = endpoint.trace && new Transcript();
    this.request = request;
    this.awaitsResponse = request !== undefined;
    this.progressToken = progressToken;
    this.releasedMs = performance.now();
    this.deadlineMs = this.releasedMs + endpoint.timeoutMs;
    endpoint.deadlines.add(this);
  }

  get routingHeaders(): readonly string[] | undefined {
    return this.request?.routingHeaders;
  }

  get traceparent(): string | undefined {
    return this.#listener.traceparent;
  }

  get traceId(): string | undefined {
    return this.traceparent?.split("-")[1];
  }

  get isOnHttp(): boolean {
    return this.#endpoint.target.kind === "http";
  }

  /** The server's or, where it gives none, the one that we made up for this request. */
  get requestId(): string | undefined {
    const ours = new Map(pairs(this.httpRequest?.callHeaders ?? []));
    return requestIdIn(this.responseHeaders) ?? requestIdIn(ours);
  }

  get log(): Outgoing["log"] {
    return this.#transcript?.log;
  }

  noteEvent(message: JsonObject, atMs: number): void {
    this.#listener.onEvent?.(this, message, atMs);
    this.firstEventMs ??= atMs;
    if (this.lastEventMs !== undefined)
      this.longestGapMs = Math.max(this.longestGapMs, atMs - this.lastEventMs);
    this.lastEventMs = atMs;
    this.events++;
  }

  releaseCarrier(wasAnswered: boolean): void {
    this.carrier?.release(wasAnswered);
    this.carrier = undefined;
  }

  expire(nowMs: number): void {
    const awaited = this.task ? "no end of its task" : "no response";
    const missing = this.sentMs === undefined ? "no connection or session" : awaited;
    const reason = `${missing} within ${formatMs(this.#endpoint.timeoutMs)}`;
    this.settle({ kind: "timeout", reason }, nowMs);
  }

  settle(failure: Failure | undefined, atMs: number): void {
    if (this.isSettled) return;
    this.failure = failure;
    this.endMs = atMs;
    this.abandon();
    if (this.#listener.review) this.failure = this.#listener.review(this, failure);
    if (this.#transcript) this.#endpoint.trace?.add(this, this.#transcript, this.#endpoint.secrets);
    this.#listener.onSettled(this);
  }

  /** Lets go of everything that the call holds, and tells no listener. */
  abandon(): void {
    this.isSettled = true;
    this.#endpoint.deadlines.delete(this);
    this.releaseCarrier(false);
    this.owner?.forget(this);
  }
}
