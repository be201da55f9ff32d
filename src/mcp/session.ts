import type { Failure } from "../core/failure.ts";
import { isObject, type JsonObject, valueAt } from "../core/json.ts";
import { refusalOf } from "../io/nesting.ts";
import { abilitiesOf } from "../transport/all.ts";
import type { Inbox, Outgoing, Transport } from "../transport/transport.ts";
import { answerTo, inItsTask, inputFor } from "./answers.ts";
import { Call, type CallListener, type CallOwner } from "./call.ts";
import type { Endpoint, Link } from "./endpoint.ts";
import { judge, malformed } from "./judge.ts";
import { Notes } from "./notes.ts";
import { Pending } from "./pending.ts";
import { isModern, type Protocol } from "./protocol.ts";
import { Request, type RequestSpec } from "./request.ts";
import { Task, taskIn } from "./task.ts";

/** A round that asks for nothing means "not yet". The official client waits this long before the next. */
const POLL_MS = 250;
/** Enough for any burst of timeouts, and a bound on memory over a soak. */
const MAX_REMEMBERED_IDS = 1000;
/** Each pending call may await one answer. Past this many more, each of which costs a connection, it is a flood. */
const SPARE_ANSWERS = 64;
/** An answer repeats the id, and is kept until the server takes it. */
const MAX_ID_CHARS = 1024;
const CLOSED: Failure = { kind: "session-lost", reason: "the session was closed" };

/** One conversation over one transport: it numbers calls, and matches and judges what returns. */
export class Session implements Inbox, CallOwner {
  readonly protocol: Protocol;
  readonly endpoint: Endpoint;
  readonly transport: Transport;
  /** Hears notifications that belong to no call. */
  onNotification: ((message: JsonObject, atMs: number) => void) | undefined;
  streams: Inbox["streams"];
  hasServed = false;
  /** When the call that it answered last was sent. */
  lastServedMs = -Infinity;
  /** Whether the server is told of a call that we give up on. */
  announcesCancels = true;
  readonly #pending = new Pending();
  /** A late reply to one of these is expected, and no fault. */
  readonly #givenUp = new Set<unknown>();
  readonly #notes = new Notes();
  readonly #firstId: number;
  #nextId: number;
  #ended: Failure | undefined;
  #onLost: ((atMs: number) => void) | undefined;
  #onIdle: (() => void) | undefined;

  constructor(endpoint: Endpoint, link: Link, protocol: Protocol) {
    this.endpoint = endpoint;
    this.protocol = protocol;
    this.#firstId = endpoint.firstId ?? 0;
    this.#nextId = this.#firstId;
    this.transport = link.newTransport(protocol.transport, this);
  }

  get ended(): Failure | undefined {
    return this.#ended;
  }

  get lastRequestId(): number {
    return this.#nextId - 1;
  }

  /** Says when the server no longer knows this session. Calls on their own streams may yet finish. */
  watch(onLost: (atMs: number) => void): void {
    this.#onLost = onLost;
    if (this.#ended !== undefined) onLost(performance.now());
  }

  send(call: Call, request: Request): void {
    if (this.#ended !== undefined) {
      call.settle(this.#ended, performance.now());
      return;
    }
    call.owner = this;
    call.request = request;
    const nth = this.#nextId++;
    call.id = this.endpoint.idFor?.(nth) ?? nth;
    call.isUnanswered = true;
    call.body = request.body(call.id, call.progressToken);
    this.#pending.add(call);
    call.log?.("sent", call.body);
    this.transport.send(call);
  }

  /** `send` as a promise, for handshakes and checks. */
  ask(spec: RequestSpec, progressToken = 0, onEvent?: CallListener["onEvent"]): Promise<Call> {
    const request = new Request(this.protocol, spec);
    return new Promise((onSettled) => {
      const listener = { onSettled, ...(onEvent && { onEvent }) };
      this.send(new Call(this.endpoint, listener, request, progressToken), request);
    });
  }

  /** Sends a notification or an answer. */
  note(message: JsonObject): Promise<Call> {
    const [call, accepted] = this.#notes.add(this.endpoint, message);
    call.owner = this;
    call.log?.("sent", call.body);
    if (this.#ended === undefined) this.transport.send(call);
    else call.settle(this.#ended, performance.now());
    return accepted;
  }

  receive(message: unknown, text: string, bytes: number, atMs: number, via?: Outgoing): void {
    via?.log?.("received", text);
    if (this.endpoint.onMessage && isObject(message) && message.jsonrpc === "2.0") {
      const call = message.method === undefined ? this.#pending.withId(message.id) : undefined;
      this.endpoint.onMessage(this.protocol, message, text, call);
    }
    if (!isObject(message) || message.jsonrpc !== "2.0") {
      this.#receiveOther(message, text, bytes, atMs, via);
    } else if (message.method === undefined) this.#receiveResponse(message, text, bytes, atMs, via);
    else if (typeof message.method !== "string")
      this.#receiveOther(message, text, bytes, atMs, via);
    else if (message.id !== undefined) this.#answer(message);
    else if (message.method === "notifications/progress" && isObject(message.params)) {
      const call = this.#pending.withToken(message.params.progressToken);
      if (via === undefined) call?.log?.("received", text);
      if (call === undefined) this.onNotification?.(message, atMs);
      else call.noteEvent(message, atMs);
    } else if (message.method === "notifications/cancelled") this.#endSubscription(message, atMs);
    else this.onNotification?.(message, atMs);
  }

  /** Settles a call by its last response. */
  judge(call: Call, response: JsonObject, text: string, atMs: number): void {
    if (isObject(response.result)) {
      call.result = response.result;
      call.resultChars = text.length;
    }
    if (call.id !== this.#firstId) this.hasServed = true;
    this.lastServedMs = call.sentMs ?? call.releasedMs;
    const { method, validator } = (call.request as Request).spec;
    call.settle(judge(method, response, text) ?? validator?.refusal(response, text, atMs), atMs);
  }

  lose(failure: Failure, atMs: number): void {
    if (this.#ended !== undefined) return;
    this.#ended = failure;
    this.#onLost?.(atMs);
    for (const call of [...this.#pending.list(), ...this.#notes.list()]) call.settle(failure, atMs);
  }

  forget(call: Call): void {
    if (call.awaitsResponse) this.#pending.delete(call);
    else this.#notes.delete(call);
    const { failure } = call;
    const cancel = call.task?.leave();
    if (failure?.kind === "session-lost") this.#onLost?.(call.endMs);
    else if (call.isUnanswered) this.#giveUp(call);
    else if (cancel !== undefined) this.#notes.addCancel(this.ask(cancel));
    if (this.#pending.count === 0) this.#onIdle?.();
  }

  /** A task's polls end with its call, and its cancellation has yet to arrive. */
  abandonCalls(): void {
    for (const call of this.#pending.list())
      if (call.request?.spec.task !== "declared") call.abandon();
  }

  /** Fails every pending call, and tells the server to stop working on it. */
  cancelCalls(): void {
    const failure: Failure = { kind: "timeout", reason: "we stopped waiting" };
    for (const call of this.#pending.list()) call.settle(failure, performance.now());
  }

  /** Resolves once no call is pending. */
  async idle(): Promise<void> {
    if (this.#pending.count === 0) return;
    await new Promise<void>((resolve) => {
      this.#onIdle = resolve;
    });
  }

  /** Cancellations are delivered first. With `politely`, the server is told of the end. */
  async close(politely: boolean): Promise<void> {
    if (this.#notes.count > 0) await this.#notes.flush();
    const { meter } = this.endpoint;
    if (meter && !politely && this.hasServed && !isModern(this.protocol)) meter.abandonedSessions++;
    this.#onLost = undefined;
    this.lose(CLOSED, performance.now());
    await this.transport.close(politely);
  }

  #receiveOther(
    message: unknown,
    text: string,
    bytes: number,
    atMs: number,
    via: Outgoing | undefined,
  ): void {
    // Revision 2025-03-26 lets a server send a batch.
    if (Array.isArray(message) && message.length > 0 && message.every(isObject)) {
      for (const part of message) this.receive(part, text, bytes, atMs, via);
      return;
    }
    const refusal = message === undefined ? refusalOf(text) : undefined;
    if (refusal !== undefined) {
      // On a shared stream, it may have been for any call.
      if (via === undefined) this.lose(refusal, atMs);
      else via.settle(refusal, atMs);
      return;
    }
    // A log line in JSON may well have an id too.
    const isAnswer = isObject(message) && ("result" in message || "error" in message);
    const call = via ?? (isAnswer ? this.#pending.withId(message.id) : undefined);
    if (call !== undefined) call.settle(malformed("the reply is not JSON-RPC", text), atMs);
    else this.endpoint.notify("stray-output", text);
  }

  #receiveResponse(
    message: JsonObject,
    text: string,
    bytes: number,
    atMs: number,
    via: Outgoing | undefined,
  ) {
    // An error has no id where the server could not read ours.
    const isAnonymous = (message.id ?? null) === null && message.error !== undefined;
    const call = this.#pending.withId(isAnonymous && via instanceof Call ? via.id : message.id);
    if (via !== undefined && via !== call) {
      via.settle(malformed("the reply has the wrong id", text), atMs);
    } else if (call?.request !== undefined && call.isUnanswered) {
      if (via === undefined) call.log?.("received", text);
      call.resultBytes = bytes;
      this.#conclude(call, call.request, message, text, atMs);
    } else if (!this.#givenUp.delete(message.id)) {
      this.endpoint.notify(isAnonymous ? "stray-error" : "unknown-id", text);
    }
  }

  #conclude(call: Call, request: Request, response: JsonObject, text: string, atMs: number): void {
    call.isUnanswered = false;
    call.noteEvent(response, atMs);
    call.releaseCarrier(true);
    const { result } = response;
    if (isObject(result)) {
      if (result.resultType === "input_required" && isModern(this.protocol)) {
        this.#supplyInput(call, request, result, atMs);
        return;
      }
      const created = typeof request.spec.task === "object" && taskIn(this.protocol, result);
      if (created) {
        const task = new Task(this, call, created, atMs);
        call.task = task;
        task.follow(created);
        return;
      }
    }
    this.judge(call, response, text, atMs);
  }

  /** A server may end a subscription so, with or without a result after it. It may cancel no other call. */
  #endSubscription(notification: JsonObject, atMs: number): void {
    const call = this.#pending.withId(valueAt(notification, ["params", "requestId"]));
    if (call?.request?.spec.method !== "subscriptions/listen") return;
    this.#givenUp.add(call.id);
    this.#conclude(call, call.request, { result: {} }, "", atMs);
  }

  #supplyInput(call: Call, request: Request, result: JsonObject, atMs: number): void {
    const { method, params } = request.spec;
    const input = inputFor(method, result, ++call.rounds, this.endpoint);
    if (input.failure !== undefined) {
      call.settle(input.failure, atMs);
      return;
    }
    const askAgain = () => {
      if (call.isSettled) return;
      this.#pending.delete(call);
      this.send(call, request.with({ ...params, ...input.params }));
    };
    if (input.params.inputResponses === undefined) setTimeout(askAgain, POLL_MS);
    else askAgain();
  }

  #answer(request: JsonObject): void {
    const { id } = request;
    const { notify, maxMessageBytes } = this.endpoint;
    const { count, chars } = this.#notes;
    if (isModern(this.protocol)) {
      // Until discovery is over, it may be an older server that is asking.
      if (this.#nextId > this.#firstId + 1) notify("unanswered-request", "2026-07-28 allows none");
    } else if (typeof id === "string" ? id.length > MAX_ID_CHARS : typeof id !== "number") {
      notify("unanswered-request", "the id is no number or short string");
    } else if (count >= this.#pending.count + SPARE_ANSWERS || chars > maxMessageBytes) {
      notify("unanswered-request", "they came faster than the server took the answers");
    } else void this.note({ id, ...inItsTask(request, answerTo(request, this.endpoint)) });
  }

  /** The call ended here without its response, so the server may still be working on it. */
  #giveUp({ id, sentMs, failure, request }: Call): void {
    if (sentMs === undefined || this.#ended !== undefined) return;
    this.#givenUp.add(id);
    if (this.#givenUp.size > MAX_REMEMBERED_IDS) {
      this.#givenUp.delete(this.#givenUp.values().next().value);
    }
    // On 2026-07-28 HTTP, closing the response is the cancellation.
    const needsNotice = !isModern(this.protocol) || !abilitiesOf(this.protocol).hasReplyStreams;
    const weLeft = failure === undefined || failure.kind === "timeout";
    if (weLeft && needsNotice && this.announcesCancels && request?.spec.method !== "initialize") {
      const params = { requestId: id, reason: "The client stopped waiting" };
      void this.note({ method: "notifications/cancelled", params });
    }
  }
}
