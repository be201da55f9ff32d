import type { StreamEnd } from "../transport/transport.ts";
import { Call } from "./call.ts";
import type { Endpoint } from "./endpoint.ts";
import type { Capabilities, ServerDescription } from "./handshake.ts";
import { subscription } from "./listen.ts";
import { isModern, type Protocol } from "./protocol.ts";
import { Request } from "./request.ts";
import type { Session } from "./session.ts";
import { type HandshakeObserver, SessionKeeper, type SessionUser } from "./session-keeper.ts";

/** A server that has nothing to grant ends the subscription this soon, and would again. */
const DECLINED_WITHIN_MS = 1000;

export interface StreamObserver extends HandshakeObserver {
  onOpen(): void;
  onEnd(drop: { atMs: number; ageMs: number; silenceMs: number } | undefined): void;
}

/** A user who is connected and doing nothing: one long-lived stream, opened again whenever it ends. */
export class QuietClient implements SessionUser {
  /** Real clients wait about a second before they reconnect. */
  readonly firstRetry = 4;
  readonly #endpoint: Endpoint;
  readonly #observer: StreamObserver;
  readonly #keeper: SessionKeeper;
  #isOpen = false;
  #hadStream = false;

  constructor(endpoint: Endpoint, protocol: Protocol, observer: StreamObserver) {
    this.#endpoint = endpoint;
    this.#observer = observer;
    this.#keeper = new SessionKeeper(endpoint, protocol, observer, this);
  }

  /** Resolves after the first attempt. If that fails, others follow by themselves. */
  open(): Promise<void> {
    return this.#keeper.open();
  }

  stop(): void {
    this.#keeper.stop();
  }

  close(politely: boolean): Promise<void> {
    return this.#keeper.close(politely);
  }

  onOpened(session: Session, { capabilities }: ServerDescription): void {
    this.#hadStream = false;
    session.streams = {
      onStart: () => this.#started(session),
      onEnd: (end) => this.#ended(session, end),
    };
    session.watch(() => this.#startOver(session));
    if (isModern(session.protocol)) this.#subscribe(session, capabilities);
    else if (session.transport.listen) session.transport.listen();
    else this.#started(session);
    this.#keeper.link.agent?.keepNoIdleConnections();
  }

  #subscribe(session: Session, capabilities: Capabilities | undefined): void {
    const request = new Request(session.protocol, subscription(capabilities));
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
      const isDeclined =
        failure?.kind === "rpc-error" ||
        (failure === undefined && atMs - releasedMs < DECLINED_WITHIN_MS);
      if (!isDeclined) this.#startOver(session);
    };
    const call = new Call(this.#endpoint, { onSettled }, request);
    this.#endpoint.deadlines.delete(call);
    session.onNotification = () => this.#started(session);
    session.send(call, request);
  }

  #started(session: Session): void {
    if (this.#isOpen || !this.#keeper.keeps(session)) return;
    this.#hadStream = true;
    this.#isOpen = true;
    this.#observer.onOpen();
  }

  #ended(session: Session, { openedMs, lastByteMs, atMs, status, wasAsked }: StreamEnd): void {
    if (!this.#keeper.keeps(session)) return;
    if (this.#isOpen) {
      this.#observer.onEnd(
        wasAsked ? undefined : { atMs, ageMs: atMs - openedMs, silenceMs: atMs - lastByteMs },
      );
    }
    this.#isOpen = false;
    // A session's GET opens again by itself, unless the server has forgotten the session.
    if (status === 404 || status === 400) this.#startOver(session);
  }

  #startOver(session: Session): void {
    if (!this.#keeper.keeps(session)) return;
    if (this.#isOpen) this.#observer.onEnd(undefined);
    this.#isOpen = false;
    this.#keeper.replace(session, this.#hadStream);
  }
}
