import type { EventSourceMessage } from "eventsource-parser";
import type { Failure } from "../core/failure.ts";
import type { HttpAgent } from "../http/agent.ts";
import { pathOf } from "../http/route.ts";
import { parseReceived } from "../io/nesting.ts";
import { maskUrl, secretsInUrl } from "../secrets/urls.ts";
import { Post } from "./post.ts";
import { Reply, type ReplySource } from "./reply.ts";
import type { Inbox, Outgoing, Transport, TransportContext } from "./transport.ts";

const POST_HEADERS: readonly string[] = ["content-type", "application/json"];

/** HTTP+SSE from 2024: one GET stream carries every reply, and names the URL to post to. */
export class LegacySse extends Reply implements Transport {
  readonly #source: ReplySource;
  readonly #inbox: Inbox;
  readonly #context: TransportContext;
  #postPath: string | undefined;
  #openedMs = 0;
  #postHeaders = POST_HEADERS;
  #opened: (failure: Failure | undefined) => void = () => {};
  #releaseSecrets: (() => void)[] = [];

  constructor(agent: HttpAgent, inbox: Inbox, context: TransportContext) {
    const source = { agent, maxMessageBytes: context.maxMessageBytes };
    super(source);
    this.#source = source;
    this.#inbox = inbox;
    this.#context = context;
  }

  open(): Promise<Failure | undefined> {
    const path = pathOf(this.#source.agent.route.url);
    const headers = ["accept", "text/event-stream"];
    return new Promise((resolve) => {
      this.#opened = resolve;
      this.#openedMs = performance.now();
      this.request({ method: "GET", path, headers, longLived: true }, false);
    });
  }

  send(message: Outgoing): void {
    const path = this.#postPath ?? "";
    const post = new Post(this.#source, message);
    post.send({ method: "POST", path, headers: this.#postHeaders, body: message.body }, true);
  }

  adopt(protocolVersion: string): void {
    this.#postHeaders = [...POST_HEADERS, "mcp-protocol-version", protocolVersion];
  }

  async close(): Promise<void> {
    this.leave("abort");
    this.#opened({ kind: "session-lost", reason: "the session was closed" });
    // The failure that ended the session is recorded first, and may quote its id.
    await Promise.resolve();
    for (const release of this.#releaseSecrets) release();
  }

  override onEvent(event: EventSourceMessage, bytes: number, atMs: number): void {
    if (event.event !== "endpoint") super.onEvent(event, bytes, atMs);
    else if (this.#postPath === undefined) this.#opened(this.#useEndpoint(event.data.trim()));
  }

  protected get expected(): "events" {
    return "events";
  }

  protected onMessage(text: string, bytes: number, atMs: number): void {
    if (this.#postPath !== undefined) this.#inbox.receive(parseReceived(text), text, bytes, atMs);
  }

  protected onOver(failure: Failure | undefined, atMs: number): void {
    const when = this.#postPath === undefined ? " before its endpoint event" : "";
    const cause = failure ?? { kind: "stream-cut", reason: `the event stream ended${when}` };
    if (this.#postPath === undefined) this.#opened(cause);
    else {
      const { status, lastByteMs = atMs } = this;
      this.#inbox.streams?.onEnd({
        openedMs: this.#openedMs,
        lastByteMs,
        atMs,
        status,
        wasAsked: false,
      });
      this.#inbox.lose(cause, atMs);
    }
  }

  #useEndpoint(address: string): Failure | undefined {
    const { url } = this.#source.agent.route;
    if (!URL.canParse(address, url.href)) {
      return { kind: "protocol", reason: "the endpoint event holds no URL" };
    }
    const endpoint = new URL(address, url);
    if (endpoint.origin !== url.origin) {
      const reason = "the endpoint event names another origin";
      return { kind: "protocol", reason, detail: maskUrl(endpoint), code: "FOREIGN_ENDPOINT" };
    }
    const { secrets } = this.#context;
    this.#releaseSecrets = secretsInUrl(endpoint).map(([name, value]) => secrets.hold(name, value));
    this.#postPath = pathOf(endpoint);
    return undefined;
  }
}
