import type { Failure } from "../core/failure.ts";
import type { ResponseHeaders } from "../http/handler.ts";
import { parseReceived } from "../io/nesting.ts";
import { Post } from "./post.ts";
import type { StreamableSource } from "./streamable-source.ts";
import type { Outgoing } from "./transport.ts";

/** The official client's patience with a stream that broke. */
const DEFAULT_RETRY_MS = 1000;
const MAX_FRUITLESS_RESUMES = 2;

/** A request on Streamable HTTP: its POST, and any GETs that resume the POST's stream. */
export class StreamableCall extends Post {
  readonly #transport: StreamableSource;
  #resumption: { from: string; fruitless: number; timer: NodeJS.Timeout } | undefined;

  constructor(transport: StreamableSource, message: Outgoing) {
    super(transport, message);
    this.#transport = transport;
  }

  override release(wasAnswered: boolean): void {
    clearTimeout(this.#resumption?.timer);
    // Servers leave a resuming GET open, so waiting for its end is pointless.
    super.release(wasAnswered && this.#resumption === undefined);
  }

  override onHeaders(status: number, headers: ResponseHeaders, atMs: number): void {
    this.#transport.readSessionId(headers);
    super.onHeaders(status, headers, atMs);
  }

  protected override get expected(): "messages" {
    return "messages";
  }

  protected override onMessage(text: string, bytes: number, atMs: number): void {
    // Some servers replay other calls' events on a resuming GET, so it counts as a shared stream.
    const via = this.#resumption === undefined ? this.message : undefined;
    this.#transport.inbox.receive(parseReceived(text), text, bytes, atMs, via);
  }

  protected override onOver(failure: Failure | undefined, atMs: number): void {
    if (this.message === undefined || this.#resume(failure)) return;
    this.message.lastByteMs = this.lastByteMs;
    this.message.settle(this.#explain(failure), atMs);
  }

  #resume(failure: Failure | undefined): boolean {
    const from = this.lastEventId;
    const broke =
      failure === undefined || failure.kind === "stream-cut" || failure.kind === "connect";
    if (from === undefined || !broke || !this.#transport.canResume) return false;
    // Asking to be polled is no fault, however often the server does it.
    const isPolling = failure === undefined && this.retryMs !== undefined;
    const last = this.#resumption;
    const fruitless = last?.from === from && !isPolling ? last.fruitless + 1 : 0;
    if (fruitless >= MAX_FRUITLESS_RESUMES) return false;
    if (last === undefined) this.#transport.notify("resumed");
    const get = () => this.send(this.#transport.streamRequest(from), this.#transport.hasSession);
    this.#resumption = {
      from,
      fruitless,
      timer: setTimeout(get, this.retryMs ?? DEFAULT_RETRY_MS),
    };
    return true;
  }

  #explain(failure: Failure | undefined): Failure {
    const { status } = this;
    if (failure === undefined) {
      return { kind: "stream-cut", reason: "the stream ended without the response", status };
    }
    if (this.#resumption === undefined || failure.kind === "session-lost") return failure;
    if (failure.kind === "too-large" || failure.kind === "not-sent") return failure;
    const reason = `the stream ended and could not be resumed (${failure.reason})`;
    return { ...failure, kind: "stream-cut", reason };
  }
}
