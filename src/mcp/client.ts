import type { Failure } from "../core/failure.ts";
import { within } from "../core/waiting.ts";
import { Call, type CallListener, type CallOwner } from "./call.ts";
import type { Endpoint } from "./endpoint.ts";
import { pingSpec } from "./listen.ts";
import type { Protocol } from "./protocol.ts";
import { Request } from "./request.ts";
import type { Session } from "./session.ts";
import { type HandshakeObserver, SessionKeeper, type SessionUser } from "./session-keeper.ts";

export interface ClientObserver extends HandshakeObserver {
  onSessionLost(atMs: number): void;
}

/** One simulated user who makes calls. Those made while it has no session wait for the next. */
export class Client implements CallOwner, SessionUser {
  readonly firstRetry = 0;
  readonly #endpoint: Endpoint;
  readonly #protocol: Protocol;
  readonly #observer: ClientObserver;
  readonly #keeper: SessionKeeper;
  readonly #waiting = new Map<Call, Request>();
  #ready: Session | undefined;
  isStopped = false;

  constructor(endpoint: Endpoint, protocol: Protocol, observer: ClientObserver) {
    this.#endpoint = endpoint;
    this.#protocol = protocol;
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

  /** Whether its server is a process of its own. */
  get isLocal(): boolean {
    return this.#endpoint.target.kind === "stdio";
  }

  ping(): ReturnType<typeof pingWith> {
    return pingWith(this, this.#protocol);
  }

  forget(call: Call): void {
    this.#waiting.delete(call);
  }

  /** Opens no more sessions. Calls still pending are cancelled, and their listeners hear nothing. */
  stop(): void {
    this.isStopped = true;
    for (const call of this.#waiting.keys()) call.abandon();
    this.#keeper.stop();
  }

  close(politely = true): Promise<void> {
    this.stop();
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
    const cause = { ...failure, reason: `no session: ${failure.reason}` };
    for (const call of [...this.#waiting.keys()]) call.settle(cause, atMs);
  }

  #use(session: Session, atMs: number): void {
    this.#ready = session;
    const waiting = [...this.#waiting];
    this.#waiting.clear();
    const tokens = this.#keeper.link.agent?.route.tokens;
    session.watch((lostAtMs) => {
      if (!this.#keeper.keeps(session)) return;
      tokens?.noteLostSession(session.lastServedMs);
      this.#observer.onSessionLost(lostAtMs);
      this.#ready = undefined;
      this.#keeper.replace(session, session.hasServed);
    });
    for (const [call, request] of waiting) {
      call.heldMs = atMs - call.releasedMs;
      if (call.deadlineMs > atMs) session.send(call, request);
      else call.expire(atMs);
    }
  }
}

/** `ended` never settles if the client is stopped first. */
export function pingWith(
  client: Pick<Client, "call">,
  protocol: Protocol,
): { call: Call; ended: Promise<Call> } {
  let onSettled: (call: Call) => void = () => {};
  const ended = new Promise<Call>((resolve) => {
    onSettled = resolve;
  });
  return { call: client.call(new Request(protocol, pingSpec(protocol)), 0, { onSettled }), ended };
}
