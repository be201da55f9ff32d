import type { Failure } from "../core/failure.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { rpcFailure } from "../transport/failures.ts";
import { inputFor } from "./answers.ts";
import { Call, type FollowedTask } from "./call.ts";
import type { Endpoint } from "./endpoint.ts";
import { malformed } from "./judge.ts";
import { isModern, type Protocol } from "./protocol.ts";
import { Request, type RequestSpec } from "./request.ts";

/** Where the server names no pace, the official client's. The floor keeps a pace of 0 from being a flood. */
const POLL_MS = { usual: 1000, least: 10 };
/** What both revisions answer for a task that is unknown or has expired. */
export const UNKNOWN_TASK = -32602;
const ENDINGS = new Set<unknown>(["completed", "failed", "cancelled"]);

/** The task that a call's result stands for, if it does. */
export function taskIn(protocol: Protocol, result: JsonObject): JsonObject | undefined {
  const task = isModern(protocol) ? result.resultType === "task" && result : result.task;
  return isObject(task) ? task : undefined;
}

/** `tasks/get` and its kin. */
export const taskSpec = (verb: string, taskId: unknown, more?: JsonObject): RequestSpec => ({
  method: `tasks/${verb}`,
  params: { taskId, ...more },
  task: "declared",
});

/** The part of a session that a task needs. */
interface Session {
  readonly protocol: Protocol;
  readonly endpoint: Endpoint;
  send(call: Call, request: Request): void;
  judge(call: Call, response: JsonObject, text: string, atMs: number): void;
}

/** Follows a call that became a task to its end, at the server's pace. The call's own deadline covers all of it. */
export class Task implements FollowedTask {
  readonly acceptedMs: number;
  readonly pollsMs: number[] = [];
  readonly #session: Session;
  readonly #call: Call;
  readonly #id: unknown;
  readonly #isModern: boolean;
  /** A question may still be shown after its answer. */
  readonly #answered = new Set<string>();
  #rounds = 0;
  #paceMs = POLL_MS.usual;
  #hasEnded = false;
  #timer: NodeJS.Timeout | undefined;
  #asking: Call | undefined;

  constructor(session: Session, call: Call, { taskId }: JsonObject, acceptedMs: number) {
    this.#session = session;
    this.#call = call;
    this.#id = taskId;
    this.#isModern = isModern(session.protocol);
    this.acceptedMs = acceptedMs;
  }

  follow(created: JsonObject): void {
    if (typeof this.#id !== "string" || this.#id === "") {
      this.#hasEnded = true;
      this.#fail(malformed("the task has no taskId", undefined, "MALFORMED"));
    }
    // On 2026-07-28 only a poll brings the outcome or the questions.
    else if (this.#isModern && created.status !== "working") this.#poll();
    else this.#advance(created);
  }

  leave(): RequestSpec | undefined {
    clearTimeout(this.#timer);
    if (this.#asking?.isSettled === false) this.#asking.abandon();
    const cancel = this.#hasEnded ? undefined : taskSpec("cancel", this.#id);
    this.#hasEnded = true;
    return cancel;
  }

  #advance(task: JsonObject): void {
    const { status, statusMessage } = task;
    const paceMs = this.#isModern ? task.pollIntervalMs : task.pollInterval;
    if (typeof paceMs === "number") this.#paceMs = Math.max(POLL_MS.least, paceMs);
    this.#hasEnded = ENDINGS.has(status);
    const detail = typeof statusMessage === "string" ? statusMessage : undefined;
    const ended: Failure = { kind: "tool-error", reason: `the task ended as ${status}`, detail };
    if (status === "working") this.#wait();
    else if (status === "cancelled") this.#fail(ended);
    else if (!this.#hasEnded && status !== "input_required")
      this.#fail(malformed("the task has an unknown status", undefined, "MALFORMED"));
    else if (!this.#isModern) this.#fetchResult(status === "failed" ? ended : undefined);
    else if (status === "input_required") this.#supplyInput(task.inputRequests);
    else if (status === "failed") this.#fail(isObject(task.error) ? rpcFailure(task.error) : ended);
    else if (isObject(task.result)) this.#finish({ resultType: "complete", ...task.result });
    else this.#fail(malformed("the completed task has no result", undefined, "MALFORMED"));
  }

  /** A poll that would come after the deadline is never made, and a timer cannot be set for any length. */
  #wait(): void {
    if (performance.now() + this.#paceMs < this.#call.deadlineMs)
      this.#timer = setTimeout(() => this.#poll(), this.#paceMs);
  }

  #poll(): void {
    this.#ask(taskSpec("get", this.#id), ({ releasedMs, endMs, failure, result = {} }) => {
      this.pollsMs.push(endMs - releasedMs);
      if (failure === undefined) this.#advance(result);
      else if (failure.code === UNKNOWN_TASK) this.#fail(failure, "its task was not found");
      else this.#fail(failure, "a poll of its task failed");
    });
  }

  /** Before 2026-07-28. It lasts until the task ends, and the server asks its questions meanwhile. */
  #fetchResult(failed: Failure | undefined): void {
    this.#ask(taskSpec("result", this.#id), ({ failure, result }) => {
      this.#hasEnded ||= result !== undefined;
      // A task that failed may have stored nothing, and then its status says more than the error does.
      if (failed?.detail && failure?.kind === "rpc-error")
        this.#fail({ ...failure, detail: `${failed.detail} (${failure.detail})` });
      else if (result === undefined) this.#fail(failure);
      else if (failure?.kind !== "tool-error" && (failure ?? failed)) this.#fail(failure ?? failed);
      else this.#finish(result);
    });
  }

  #supplyInput(asked: unknown): void {
    const open = Object.entries(isObject(asked) ? asked : {}).filter(
      ([key]) => !this.#answered.has(key),
    );
    if (open.length === 0) {
      this.#wait();
      return;
    }
    for (const [key] of open) this.#answered.add(key);
    const inputRequests = Object.fromEntries(open);
    const input = inputFor("tools/call", { inputRequests }, ++this.#rounds, this.#session.endpoint);
    if (input.failure !== undefined) this.#fail(input.failure);
    else
      this.#ask(taskSpec("update", this.#id, input.params), ({ failure }) =>
        failure ? this.#fail(failure, "its task took no input") : this.#wait(),
      );
  }

  #ask(spec: RequestSpec, then: (asked: Call) => void): void {
    const session = this.#session;
    const request = new Request(session.protocol, spec);
    const onSettled = (asked: Call) => void (this.#call.isSettled || then(asked));
    this.#asking = new Call(session.endpoint, { onSettled }, request);
    session.send(this.#asking, request);
  }

  /** The result is judged as if it had been the call's own response. */
  #finish(result: JsonObject): void {
    const response = { jsonrpc: "2.0", id: this.#call.id, result };
    const text = JSON.stringify(response);
    this.#call.resultBytes = Buffer.byteLength(text);
    this.#session.judge(this.#call, response, text, performance.now());
  }

  #fail(failure: Failure | undefined, when?: string): void {
    const told = failure && when ? { ...failure, reason: `${when}: ${failure.reason}` } : failure;
    this.#call.settle(told, performance.now());
  }
}
