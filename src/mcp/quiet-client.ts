import { backOffMs } from "../core/waiting.ts";
import type { StreamEnd } from "../transport/transport.ts";
import { Call } from "./call.ts";
import type { Endpoint, Link } from "./endpoint.ts";
import { type Capabilities, countedHandshake, type HandshakeObserver } from "./handshake.ts";
import { subscription } from "./listen.ts";
import { isModern, type Protocol } from "./protocol.ts";
import { Request } from "./request.ts";
import { Session } from "./session.ts";

/** Real clients wait about a second before they reconnect. */
const FIRST_ATTEMPT = 4;

export interface StreamObserver extends HandshakeObserver {
  onOpen(): void;
  onEnd(drop: { atMs: number; ageMs: number; silenceMs: number } | undefined): void;
}

/** A user who is connected and doing nothing: one long-lived stream, opened again whenever it ends. */
export class QuietClient {
  readonly #endpoint: Endpoint;
  readonly #protocol: Protocol;
  readonly #observer: StreamObserver;
  readonly #link: Link;
  #session: Session | undefined;
  #timer: NodeJS.Timeout | undefined;
  #failures = 0;
  #isOpen = false;
  #isStopped = false;

  constructor(endpoint: Endpoint, protocol: Protocol, observer: StreamObserver) {
    this.#endpoint = endpoint;
    this.#protocol = protocol;
    this.#observer = observer;
    this.#link = endpoint.newLink();
  }

  /** Resolves after the first attempt. If that fails, others follow by themselves. */
  async open(): Promise<void> {
    const session = new Session(this.#endpoint, this.#link, this.#protocol);
    this.#session = session;
    const outcome = await countedHandshake(session, this.#observer, () => !this.#isStopped);
    if (outcome === undefined) return;
    if (outcome.failure !== undefined) return this.#startOver(session);

    session.streams = { onStart: () => this.#started(), onEnd: (end) => this.#ended(session, end) };
    session.watch(() => this.#startOver(session));
    if (isModern(this.#protocol)) this.#subscribe(session, outcome.value.capabilities);
    else if (session.transport.listen) session.transport.listen();
    else this.#started();
    this.#link.agent?.keepNoIdleConnections();
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  async close(politely: boolean): Promise<void> {
    this.stop();
    this.#session?.abandonCalls();
    await this.#session?.close(politely);
    this.#link.close();
  }

  #subscribe(session: Session, capabilities: Capabilities | undefined): void {
    const request = new Request(this.#protocol, subscription(capabilities));
    const onSettled = ({
      failure,
      releasedMs,
      lastByteMs = releasedMs,
      endMs: atMs,
      headersMs,
    }: Call) => {
      this.#ended(session, {
        openedMs: releasedMs,
        lastByteMs,
        atMs,
        status: headersMs ? 200 : 0,
        wasAsked: failure === undefined,
      });
      // A server that has nothing to grant says so at once, and would again.
      const isDeclined =
        failure?.kind === "rpc-error" || (failure === undefined && atMs - releasedMs < 1000);
      if (!isDeclined) this.#startOver(session);
    };
    const call = new Call(this.#endpoint, { onSettled }, request);
    this.#endpoint.deadlines.delete(call);
    session.onNotification = () => this.#started();
    session.send(call, request);
  }

  #started(): void {
    if (this.#isOpen || this.#isStopped) return;
    this.#isOpen = true;
    this.#observer.onOpen();
  }

  #ended(session: Session, { openedMs, lastByteMs, atMs, status, wasAsked }: StreamEnd): void {
    if (this.#isStopped) return;
    if (this.#isOpen) {
      this.#failures = 0;
      this.#observer.onEnd(
        wasAsked ? undefined : { atMs, ageMs: atMs - openedMs, silenceMs: atMs - lastByteMs },
      );
    }
    this.#isOpen = false;
    // A session's GET opens again by itself, unless the server has forgotten the session.
    if (status === 404 || status === 400) this.#startOver(session);
  }

  #startOver(session: Session): void {
    if (this.#session !== session || this.#isStopped) return;
    if (this.#isOpen) this.#observer.onEnd(undefined);
    this.#isOpen = false;
    this.#session = undefined;
    void session.close(false);
    this.#timer = setTimeout(() => void this.open(), backOffMs(FIRST_ATTEMPT + this.#failures++));
  }
}
