import type { Failure } from "../core/failure.ts";
import type { HttpRequest, ResponseHeaders } from "../http/handler.ts";
import { pairs } from "../http/headers.ts";
import { maskHeaders } from "../secrets/headers.ts";
import { maskUrl } from "../secrets/urls.ts";
import { Reply, type ReplySource } from "./reply.ts";
import type { Carrier, Outgoing } from "./transport.ts";

/** Posts a message whose HTTP response only acknowledges it. */
export class Post extends Reply implements Carrier {
  /** Undefined once released, so that nothing later on this exchange can touch it. */
  protected message: Outgoing | undefined;
  readonly #source: ReplySource;

  constructor(source: ReplySource, message: Outgoing) {
    super(source);
    this.#source = source;
    this.message = message;
    message.carrier = this;
  }

  send(given: HttpRequest, hadSession: boolean): void {
    if (this.message === undefined) return;
    const { traceparent } = this.message;
    const request = this.#source.agent.filled(
      traceparent === undefined ? given : { ...given, callHeaders: ["traceparent", traceparent] },
    );
    this.message.httpRequest ??= request;
    this.message.log?.("request", this.#requestText(request));
    this.request(request, hadSession);
  }

  release(wasAnswered: boolean): void {
    this.message = undefined;
    this.leave(wasAnswered ? "drain" : "abort");
  }

  override onSent(atMs: number): void {
    if (this.message !== undefined) this.message.sentMs ??= atMs;
  }

  override onHeaders(status: number, headers: ResponseHeaders, atMs: number): void {
    super.onHeaders(status, headers, atMs);
    if (this.message === undefined) return;
    this.message.headersMs ??= atMs;
    this.message.responseHeaders ??= headers;
    const { instanceHeader } = this.#source.agent.route.target;
    if (instanceHeader !== undefined) this.message.instance ??= headers.get(instanceHeader);
    this.message.log?.("response", this.#headText(`${status}`, headers.entries()));
  }

  override onData(chunk: Buffer, atMs: number): void {
    const { message } = this;
    if (message !== undefined) message.receivedBytes = (message.receivedBytes ?? 0) + chunk.length;
    super.onData(chunk, atMs);
  }

  protected get expected(): "messages" | "nothing" {
    return "nothing";
  }

  protected onMessage(_text: string, _bytes: number, _atMs: number): void {}

  protected onOver(failure: Failure | undefined, atMs: number): void {
    if (failure !== undefined || !this.message?.awaitsResponse) this.message?.settle(failure, atMs);
  }

  #requestText(request: HttpRequest): string {
    const { agent } = this.#source;
    const line = `${request.method} ${maskUrl(agent.route.url.origin + request.path)}`;
    return this.#headText(line, pairs(agent.headersFor(request)));
  }

  #headText(firstLine: string, headers: [string, string][]): string {
    return [firstLine, ...maskHeaders(headers, this.#source.agent.route.target)].join("\n");
  }
}
