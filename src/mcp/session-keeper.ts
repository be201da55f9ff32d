import type { Failure } from "../core/failure.ts";
import { backOffMs } from "../core/waiting.ts";
import type { Endpoint, Link } from "./endpoint.ts";
import { handshake, type ServerDescription } from "./handshake.ts";
import type { Protocol } from "./protocol.ts";
import { Session } from "./session.ts";

export interface HandshakeObserver {
  onHandshake(startMs: number, endMs: number, failure: Failure | undefined): void;
}

/** The simulated user whose session is kept. */
export interface SessionUser {
  onOpened(session: Session, server: ServerDescription): Promise<void> | void;
  onRefused?(failure: Failure, atMs: number): void;
  /** The step of the back-off at which its retries begin. */
  readonly firstRetry: number;
}

/** Keeps one session open for a simulated user. Every handshake is counted, and a failed one is followed by another. */
export class SessionKeeper {
  readonly link: Link;
  readonly #endpoint: Endpoint;
  readonly #protocol: Protocol;
  readonly #observer: HandshakeObserver;
  readonly #user: SessionUser;
  /** Opening, open, or replaced but still finishing calls; each with its closing, once that has begun. */
  readonly #sessions = new Map<Session, Promise<void> | undefined>();
  #current: Session | undefined;
  #retries = 0;
  #retry: NodeJS.Timeout | undefined;
  #isStopped = false;

  constructor(
    endpoint: Endpoint,
    protocol: Protocol,
    observer: HandshakeObserver,
    user: SessionUser,
  ) {
    this.#endpoint = endpoint;
    this.#protocol = protocol;
    this.#observer = observer;
    this.#user = user;
    this.link = endpoint.newLink();
  }

  /** False once the session has been replaced, or the keeper stopped. */
  keeps(session: Session): boolean {
    return this.#current === session;
  }

  /** Resolves after the first attempt. If that fails, others follow by themselves. */
  async open(): Promise<void> {
    if (this.#isStopped) return;
    const session = new Session(this.#endpoint, this.link, this.#protocol);
    this.#current = session;
    this.#sessions.set(session, undefined);
    const startMs = performance.now();
    const { value: server, failure } = await handshake(session);
    // A handshake that is no longer wanted by its end is not counted.
    if (!this.keeps(session)) return;
    const endMs = performance.now();
    this.#observer.onHandshake(startMs, endMs, failure);
    if (failure === undefined) return this.#user.onOpened(session, server);
    this.replace(session, false);
    this.#user.onRefused?.(failure, endMs);
  }

  /** Opens another after a pause, which grows for as long as none has been of use. */
  replace(session: Session, wasOfUse: boolean): void {
    if (!this.keeps(session)) return;
    this.#current = undefined;
    if (wasOfUse) this.#retries = 0;
    const pauseMs = backOffMs(this.#user.firstRetry + this.#retries++);
    this.#retry = setTimeout(() => void this.open(), pauseMs);
    void session.idle().then(() => this.#close(session, true));
  }

  /** Opens no more sessions. Calls still pending are cancelled, and their listeners hear nothing. */
  stop(): void {
    this.#isStopped = true;
    this.#current = undefined;
    clearTimeout(this.#retry);
    for (const session of this.#sessions.keys()) session.abandonCalls();
  }

  /** Without `politely`, it just goes away, as the official TypeScript clients do. */
  async close(politely: boolean): Promise<void> {
    this.stop();
    await Promise.all([...this.#sessions.keys()].map((session) => this.#close(session, politely)));
    this.link.close();
  }

  #close(session: Session, politely: boolean): Promise<void> | undefined {
    if (!this.#sessions.has(session)) return undefined;
    const closing =
      this.#sessions.get(session) ??
      session.close(politely).then(() => void this.#sessions.delete(session));
    this.#sessions.set(session, closing);
    return closing;
  }
}
