import { CallLimits, describeOverrun, type Overrun } from "../clients/limits.ts";
import type { Profile } from "../clients/profile.ts";
import type { Failure } from "../core/failure.ts";
import { unlessAborted, within } from "../core/waiting.ts";
import { Call } from "../mcp/call.ts";
import type { ClientObserver } from "../mcp/client.ts";
import type { Endpoint, Link } from "../mcp/endpoint.ts";
import { handshake } from "../mcp/handshake.ts";
import { MAX_PAGES, PageTrail } from "../mcp/lists.ts";
import type { Protocol } from "../mcp/protocol.ts";
import { Request } from "../mcp/request.ts";
import { Session } from "../mcp/session.ts";

export interface Role {
  profile: Profile;
  endpoint: Endpoint;
  protocol: Protocol;
  observer: ClientObserver;
}

const STOPPED: Failure = { kind: "not-sent", reason: "the client had left" };

const gaveUp = ({ name }: Profile, what: string, overrun: Omit<Overrun, "excess">): Failure => ({
  kind: "timeout",
  reason: `${name} gave up: the ${what} ${describeOverrun(overrun)}`,
});

/** One session of a named client, on connections of its own and under that client's timers. */
export class NamedSession {
  /** Resolves once it has shaken hands and listed, or with the reason that it could not. */
  readonly opened: Promise<Failure | undefined>;
  isLost = false;
  readonly #role: Role;
  readonly #link: Link;
  readonly #session: Session;
  readonly #limits: CallLimits;
  readonly #timers = new Map<Call, NodeJS.Timeout>();
  #offersTools = false;
  readonly #stopping = new AbortController();

  constructor(role: Role) {
    const { profile, endpoint, protocol } = role;
    this.#role = role;
    this.#link = endpoint.newLink();
    this.#session = new Session(endpoint, this.#link, protocol);
    this.#session.announcesCancels = profile.cancels !== false;
    this.#limits = new CallLimits(profile, endpoint.target.kind === "http");
    this.opened = this.#open();
  }

  /** The sender calls `ended` once the call is over. */
  send(call: Call, request: Request): void {
    call.heldMs = performance.now() - call.releasedMs;
    this.#session.send(call, request);
    this.#watch(call);
  }

  ended(call: Call): void {
    clearTimeout(this.#timers.get(call));
    this.#timers.delete(call);
  }

  async listTools(): Promise<Failure | undefined> {
    return this.#offersTools ? this.#list("tools/list") : undefined;
  }

  idle(): Promise<void> {
    return this.#session.idle();
  }

  stop(): void {
    this.#stopping.abort();
    this.#session.abandonCalls();
    for (const call of this.#timers.keys()) this.ended(call);
  }

  async close(politely: boolean): Promise<void> {
    this.stop();
    await this.#session.close(politely && this.#role.profile.deletes !== false);
    this.#link.close();
  }

  get #isStopped(): boolean {
    return this.#stopping.signal.aborted;
  }

  async #open(): Promise<Failure | undefined> {
    const { profile, endpoint, observer } = this.#role;
    const session = this.#session;
    const startMs = performance.now();
    const { value: server, failure } = await this.#shakeHands();
    if (this.#isStopped) return STOPPED;
    observer.onHandshake(startMs, performance.now(), failure);
    if (failure !== undefined) return { ...failure, reason: `no session: ${failure.reason}` };
    session.watch((atMs) => {
      if (!this.isLost && !this.#isStopped) observer.onSessionLost(atMs);
      this.isLost = true;
    });
    const { transport } = session;
    if (profile.getStream !== false && transport.listen)
      await within(endpoint.timeoutMs, new Promise<void>((opened) => transport.listen?.(opened)));

    this.#offersTools = server.capabilities?.tools !== undefined;
    const kinds = profile.lists?.filter((kind) => server.capabilities?.[kind]) ?? [];
    const failures = await Promise.all(kinds.map((kind) => this.#list(`${kind}/list`)));
    // A client can do without the other lists.
    return failures[kinds.indexOf("tools")];
  }

  async #shakeHands(): ReturnType<typeof handshake> {
    const { profile } = this.#role;
    const { startMs } = profile;
    const shaking = handshake(this.#session);
    if (typeof startMs !== "number") return shaking;
    // A timer can fire a millisecond early.
    const outcome = await within(startMs + 1, unlessAborted(this.#stopping.signal, shaking));
    return (
      outcome ?? { failure: gaveUp(profile, "handshake", { limit: "startMs", value: startMs }) }
    );
  }

  async #list(method: string): Promise<Failure | undefined> {
    const { endpoint, protocol } = this.#role;
    const trail = new PageTrail(method);
    let cursor: unknown;
    for (let page = 0; page < MAX_PAGES && !this.#isStopped; page++) {
      const request = new Request(protocol, { method, params: { cursor } });
      const call = await new Promise<Call>((onSettled) =>
        this.send(new Call(endpoint, { onSettled }, request), request),
      );
      this.ended(call);
      const { failure, result = {} } = call;
      if (failure !== undefined) return { ...failure, reason: `${method}: ${failure.reason}` };
      cursor = result.nextCursor;
      if (typeof cursor !== "string" || trail.isRepeat(result)) break;
    }
    return undefined;
  }

  /** Progress can move a deadline, so the timer only says when to look again. */
  #watch(call: Call): void {
    const nowMs = performance.now();
    const timer = call.isSettled ? undefined : this.#limits.timerAt(call, nowMs);
    if (timer === undefined) this.ended(call);
    else if (timer.excess >= 0) call.settle(gaveUp(this.#role.profile, "call", timer), nowMs);
    else {
      // Immediates run after I/O is read, so a reply that waited on our own stall still counts.
      const readThenLook = () => setImmediate(() => this.#watch(call));
      this.#timers.set(call, setTimeout(readThenLook, Math.ceil(-timer.excess)));
    }
  }
}
