import { backOffMs, within } from "../core/waiting.ts";
import { Call, type CallListener, type CallOwner } from "./call.ts";
import type { Endpoint, Link } from "./endpoint.ts";
import { countedHandshake, type HandshakeObserver } from "./handshake.ts";
import type { Protocol } from "./protocol.ts";
import type { Request } from "./request.ts";
import { Session } from "./session.ts";

interface ClientObserver extends HandshakeObserver {
  onSessionLost(atMs: number): void;
  /** The client has no session and wants one (+1), or that is over (-1). */
  onLockout(change: 1 | -1, atMs: number): void;
}

/** One simulated user. It keeps a session open, and opens another when that one is lost. */
export class Client implements CallOwner {
  readonly #endpoint: Endpoint;
  readonly #protocol: Protocol;
  readonly #observer: ClientObserver;
  readonly #link: Link;
  readonly #waiting = new Map<Call, Request>();
  /** Opening, open, or lost but still finishing calls. */
  readonly #sessions = new Map<Session, Promise<void> | undefined>();
  #ready: Session | undefined;
  #retries = 0;
  #retry: NodeJS.Timeout | undefined;
  #isLockedOut = false;
  #isStopped = false;

  constructor(endpoint: Endpoint, protocol: Protocol, observer: ClientObserver) {
    this.#endpoint = endpoint;
    this.#protocol = protocol;
    this.#observer = observer;
    this.#link = endpoint.newLink();
  }

  /** Resolves after the first attempt. If that fails, others follow by themselves. */
  async open(): Promise<void> {
    if (this.#isStopped) return;
    const session = new Session(this.#endpoint, this.#link, this.#protocol);
    this.#sessions.set(session, undefined);
    const outcome = await countedHandshake(session, this.#observer, () => !this.#isStopped);
    if (outcome?.failure !== undefined) {
      const atMs = performance.now();
      this.#reopenLater(session, atMs);
      const cause = { ...outcome.failure, reason: `no session: ${outcome.failure.reason}` };
      for (const call of [...this.#waiting.keys()]) call.settle(cause, atMs);
    } else if (outcome !== undefined) {
      // A server may put a question about the first call on the GET stream, so that must be open first.
      const { transport } = session;
      if (transport.listen)
        await within(
          this.#endpoint.timeoutMs,
          new Promise<void>((opened) => transport.listen?.(opened)),
        );
      if (!this.#isStopped) this.#use(session, performance.now());
    }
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
    this.#isStopped = true;
    clearTimeout(this.#retry);
    for (const call of this.#waiting.keys()) call.abandon();
    for (const session of this.#sessions.keys()) session.abandonCalls();
  }

  /** Without `politely`, it just goes away, as the official clients do. */
  async close(politely = true): Promise<void> {
    this.stop();
    this.#setLockedOut(false, performance.now());
    await Promise.all([...this.#sessions.keys()].map((session) => this.#close(session, politely)));
    this.#link.close();
  }

  #use(session: Session, atMs: number): void {
    this.#ready = session;
    this.#setLockedOut(false, atMs);
    const waiting = [...this.#waiting];
    this.#waiting.clear();
    const tokens = this.#link.agent?.route.tokens;
    const openedWith = tokens?.header ?? "";
    session.watch((lostAtMs) => {
      if (this.#ready !== session || this.#isStopped) return;
      tokens?.noteLostSession(openedWith);
      this.#observer.onSessionLost(lostAtMs);
      this.#reopenLater(session, lostAtMs);
    });
    for (const [call, request] of waiting) {
      if (call.deadlineMs > atMs) session.send(call, request);
      else call.expire(atMs);
    }
  }

  #reopenLater(failed: Session, atMs: number): void {
    this.#ready = undefined;
    this.#setLockedOut(true, atMs);
    if (failed.hasServed) this.#retries = 0;
    this.#retry = setTimeout(() => void this.open(), backOffMs(this.#retries++));
    void failed.idle().then(() => this.#close(failed));
  }

  #close(session: Session, politely = true): Promise<void> | undefined {
    if (!this.#sessions.has(session)) return undefined;
    const closing =
      this.#sessions.get(session) ??
      session.close(politely).then(() => void this.#sessions.delete(session));
    this.#sessions.set(session, closing);
    return closing;
  }

  #setLockedOut(isLockedOut: boolean, atMs: number): void {
    if (isLockedOut !== this.#isLockedOut) this.#observer.onLockout(isLockedOut ? 1 : -1, atMs);
    this.#isLockedOut = isLockedOut;
  }
}
