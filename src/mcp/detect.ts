import { Deadlines } from "../core/deadlines.ts";
import type { Failure } from "../core/failure.ts";
import { formatMs } from "../core/units.ts";
import { within } from "../core/waiting.ts";
import type { TransportName } from "../transport/all.ts";
import type { Endpoint, Link } from "./endpoint.ts";
import { handshake, type Outcome, type Resend, type ServerDescription } from "./handshake.ts";
import { malformed } from "./judge.ts";
import { MODERN_VERSION, NEWEST_HANDSHAKE, type Protocol } from "./protocol.ts";
import { Session } from "./session.ts";

/** An open session, and what it took to get one. */
export interface OpenSession extends ServerDescription {
  protocol: Protocol;
  session: Session;
}

/** The `endpoint` event is due at once, so a long wait for it proves nothing more. */
const ENDPOINT_MS = 5000;
/** A server that is running answers its first request sooner than this. */
const SILENCE_MS = 1000;
/** With two backends, all of these miss the session once in 256. */
const MISROUTED_TRIES = 8;

/** Behind a balancer that forgets sessions, the run must still start, to show how many it loses. */
export const untilRouted: Resend = async (send) => {
  let call = await send();
  for (let tries = 1; tries < MISROUTED_TRIES && call.failure?.kind === "session-lost"; tries++) {
    call = await send();
  }
  return call;
};

/** Finds out how a target speaks. Every session that it opens ends with `close`. */
export class Detector {
  readonly #endpoint: Endpoint;
  readonly link: Link;
  /** Of the handshakes that have ended. The first also waits for the server to start. */
  longestHandshakeMs = 0;
  readonly #sessions = new Set<Session>();
  readonly #closing: Promise<void>[] = [];
  #isClosed = false;

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
    this.link = endpoint.newLink();
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  /** The newest way that works, within what the user has fixed. */
  async detect(): Promise<Outcome<OpenSession>> {
    const { target } = this.#endpoint;
    const found = await (target.kind === "http" ? this.#detectHttp() : this.#detectStdio());
    const chosen = found.value?.version;
    if (chosen === undefined || chosen === (target.protocol ?? chosen)) return found;
    return { failure: malformed(`the server answers ${chosen} when asked for ${target.protocol}`) };
  }

  /** Opens a session in just this way. Its handshake gets `limitMs` a step, and later calls `callMs`. */
  async open(
    transport: TransportName,
    version: string,
    limitMs = Infinity,
    callMs?: number,
  ): Promise<Outcome<OpenSession>> {
    const timeoutMs = Math.min(this.#endpoint.timeoutMs, limitMs);
    const openMs = transport === "legacy-sse" ? Math.min(timeoutMs, ENDPOINT_MS) : timeoutMs;
    // Hashing on the session id loses some sessions for good, so only a new one can succeed.
    for (let tries = 1; !this.#isClosed; tries++) {
      const session = this.newSession({ transport, version }, timeoutMs);
      const startMs = performance.now();
      const outcome = await handshake(session, untilRouted, openMs);
      const tookMs = performance.now() - startMs;
      const { value, failure } = outcome;
      if (failure?.kind !== "timeout")
        this.longestHandshakeMs = Math.max(this.longestHandshakeMs, tookMs);
      if (failure === undefined) {
        if (callMs !== undefined)
          Object.assign(session.endpoint, { timeoutMs: callMs, deadlines: new Deadlines() });
        return { value: { ...value, session, protocol: { transport, version: value.version } } };
      }
      this.dismiss(session);
      if (transport === "legacy-sse" && !outcome.isServed)
        return { failure: explainUnopened(failure, tookMs) };
      if (failure.kind !== "session-lost" || tries === MISROUTED_TRIES) return outcome;
    }
    return { failure: { kind: "not-sent", reason: "interrupted" } };
  }

  /** A session that has yet to shake hands. */
  newSession(protocol: Protocol, timeoutMs = this.#endpoint.timeoutMs): Session {
    const endpoint = { ...this.#endpoint, timeoutMs, deadlines: new Deadlines() };
    const session = new Session(endpoint, this.link, protocol);
    this.#sessions.add(session);
    if (this.#isClosed) this.dismiss(session);
    return session;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const session of this.#sessions) this.dismiss(session);
    await Promise.all(this.#closing);
    this.link.close();
  }

  dismiss(session: Session): void {
    if (!this.#sessions.delete(session)) return;
    session.cancelCalls();
    this.#closing.push(session.close(true));
  }

  async #detectHttp(): Promise<Outcome<OpenSession>> {
    const { transport, protocol } = this.#endpoint.target;
    const version = protocol ?? NEWEST_HANDSHAKE;
    if (transport && transport !== "streamable-http") return this.open(transport, version);

    if (protocol === undefined || protocol === MODERN_VERSION) {
      const modern = await this.open("streamable-http", MODERN_VERSION);
      if (protocol !== undefined || !(suggestsOlder(modern) || choked(modern))) return modern;
    }
    const older = await this.open("streamable-http", version);
    if (transport !== undefined || !suggestsOlder(older)) return older;

    const legacy = await this.open("legacy-sse", version);
    // Where the GET was turned away too, the answer to the POST says more.
    if (legacy.value || legacy.isServed) return legacy;
    const { failure } = legacy;
    return failure.status !== undefined && failure.kind !== "auth" && failure.status < 500
      ? older
      : legacy;
  }

  /** Each era gets its own process, as some servers exit on a request that they do not know. */
  async #detectStdio(): Promise<Outcome<OpenSession>> {
    const { protocol } = this.#endpoint.target;
    if (protocol !== undefined) return this.open("stdio", protocol);
    const modern = this.open("stdio", MODERN_VERSION);
    const early = await within(SILENCE_MS, modern);
    if (early !== undefined && isDecisive(early)) return early;
    // Silence is either an old server or a slow start, so both eras stay in the running.
    const older = this.open("stdio", NEWEST_HANDSHAKE);
    const afterGrace = older.then(async (outcome) => {
      const late = await within(SILENCE_MS, modern);
      return late !== undefined && isDecisive(late) ? late : outcome;
    });
    return Promise.race([
      modern.then((outcome) => (isDecisive(outcome) ? outcome : older)),
      afterGrace,
    ]);
  }
}

const isDecisive = (outcome: Outcome<OpenSession>): boolean =>
  outcome.failure === undefined || outcome.isServed === true;

/** A proxy that holds the endpoint event may give up on the stream before we do. */
function explainUnopened(failure: Failure, waitedMs: number): Failure {
  if (waitedMs < SILENCE_MS || (failure.kind !== "stream-cut" && failure.status !== 504))
    return failure;
  const reason = `no endpoint event before the stream was cut, after ${formatMs(waitedMs)}`;
  return { kind: failure.kind, reason, code: "NO_ENDPOINT" };
}

/** Stateless servers on the Java SDK answer a method that they do not know with 500. */
const choked = ({ failure }: Outcome<OpenSession>): boolean =>
  failure?.status === 500 || failure?.status === 501;

/** Refusals, outages and silence say nothing about the era. */
function suggestsOlder(outcome: Outcome<OpenSession>): boolean {
  if (outcome.failure === undefined || outcome.isServed) return false;
  const { kind, status = 0 } = outcome.failure;
  if (kind === "http") return status >= 400 && status < 500;
  return kind === "rpc-error" || kind === "protocol" || kind === "tool-error";
}
