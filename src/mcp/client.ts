import type { Failure } from "../core/failure.ts";
import { within } from "../core/waiting.ts";
import { Call, type CallListener, type CallOwner } from "./call.ts";
import type { Endpoint } from "./endpoint.ts";
import type { Protocol } from "./protocol.ts";
import type { Request } from "./request.ts";
import type { Session } from "./session.ts";
import { type HandshakeObserver, SessionKeeper, type SessionUser } from "./session-keeper.ts";

interface ClientObserver extends HandshakeObserver {
  onSessionLost(atMs: number): void;
  /** The client has no session and wants one (+1), or that is over (-1). */
  onLockout(change: 1 | -1, atMs: number): void;
}

/** One simulated user who makes calls. Those made while it has no session wait for the next. */
export class Client implements CallOwner, SessionUser {
  readonly firstRetry = 0;
  readonly #endpoint: Endpoint;
  readonly #observer: ClientObserver;
  readonly #keeper: SessionKeeper;
  readonly #waiting = new Map<Call, Request>();
  #ready: Session | undefined;
  #isLockedOut = false;

  constructor(endpoint: Endpoint, protocol: Protocol, observer: ClientObserver) {
    this.#endpoint = endpoint;
    this.#observer = observer;
    this.#keeper = new SessionKeeper(endpoint, protocol, observer, this);
  }

  /** Resolves after the first attempt. If that fails, others follow by themselves. */
  open(): Promise<void> {
    return this.#keeper.open();
  }

  /** Sends at once, or after the next handshake, whose failure is then the call's. */
  call(request: Request, progressToken: number, listener: CallListener): Call {
    const call = new Call(this.#endpoint, listener, request, progressToken);
    if (this.#ready !== undefined) this.#ready.send(call, request);
    else {
      call.owner = this;
      this.#waiting.set(call, request);
    }
    return call;
  }

  forget(call: Call): void {
    this.#waiting.delete(call);
  }

  /** Opens no more sessions. Calls still pending are cancelled, and their listeners hear nothing. */
  stop(): void {
    for (const call of this.#waiting.keys()) call.abandon();
    this.#keeper.stop();
  }

  close(politely = true): Promise<void> {
    this.stop();
    this.#setLockedOut(false, performance.now());
    return this.#keeper.close(politely);
  }

  async onOpened(session: Session): Promise<void> {
    // A server may put a question about the first call on the GET stream, so that must be open first.
    const { transport } = session;
    if (transport.listen)
      await within(
        this.#endpoint.timeoutMs,
        new Promise<void>((opened) => transport.listen?.(opened)),
      );
    if (this.#keeper.keeps(session)) this.#use(session, performance.now());
  }

  onRefused(failure: Failure, atMs: number): void {
    this.#setLockedOut(true, atMs);
    const cause = { ...failure, reason: `no session: ${failure.reason}` };
    for (const call of [...this.#waiting.keys()]) call.settle(cause, atMs);
  }

  #use(session: Session, atMs: number): void {
    this.#ready = session;
    this.#setLockedOut(false, atMs);
    const waiting = [...this.#waiting];
    this.#waiting.clear();
    const tokens = this.#keeper.link.agent?.route.tokens;
    const openedWith = tokens?.header ?? "";
    session.watch((lostAtMs) => {
      if (!this.#keeper.keeps(session)) return;
      tokens?.noteLostSession(openedWith);
      this.#observer.onSessionLost(lostAtMs);
      this.#ready = undefined;
      this.#setLockedOut(true, lostAtMs);
      this.#keeper.replace(session, session.hasServed);
    });
    for (const [call, request] of waiting) {
      if (call.deadlineMs > atMs) session.send(call, request);
      else call.expire(atMs);
    }
  }

  #setLockedOut(isLockedOut: boolean, atMs: number): void {
    if (isLockedOut !== this.#isLockedOut) this.#observer.onLockout(isLockedOut ? 1 : -1, atMs);
    this.#isLockedOut = isLockedOut;
  }
}
