import type { Failure } from "../core/failure.ts";
import { pause } from "../core/waiting.ts";
import type { Call, CallListener, CallOwner } from "../mcp/call.ts";
import { pingWith } from "../mcp/client.ts";
import { Request } from "../mcp/request.ts";
import { NamedCall } from "./named-call.ts";
import { NamedSession, type Role } from "./named-session.ts";

/** A call that cannot go out fails after this long, or a closed loop would spin on it. */
const REFUSAL_MS = 100;
/** What a gateway answers for a server that it cannot reach. */
const GATEWAY_STATUSES = new Set<unknown>([502, 503, 504]);

/** What the calls of one flow share. */
interface FlowState {
  session?: NamedSession;
  listed?: Promise<Failure | undefined>;
}

/** A simulated user with the habits of a named client. Where one is unknown, it does as our own does. */
export class NamedClient implements CallOwner {
  isStopped = false;
  readonly #role: Role;
  /** Each with its closing, once that has begun. */
  readonly #sessions = new Map<NamedSession, Promise<void> | undefined>();
  readonly #flows = new Map<object, FlowState>();
  readonly #waiting = new Set<Call>();
  readonly #withoutToken = new WeakMap<Request, Request>();
  #kept: NamedSession | undefined;
  #lastTurn: Promise<unknown> | undefined;
  #downSinceMs: number | undefined;
  /** Why it makes no more calls. */
  #broken: Failure | undefined;

  constructor(role: Role) {
    this.#role = role;
  }

  get isLocal(): boolean {
    return this.#role.endpoint.target.kind === "stdio";
  }

  async open(): Promise<void> {
    if (this.#span === "kept") await this.#keptSession().opened;
  }

  /** The call's time includes all that this client does before it. One with no `flow` is our own ping. */
  call(given: Request, progressToken: number, listener: CallListener, flow?: object): Call {
    const request = this.#asItSends(given);
    const call = new NamedCall(this.#role.endpoint, listener, request, progressToken);
    const state = (flow && this.#flows.get(flow)) ?? {};
    if (flow) this.#flows.set(flow, state);
    const takesTurns = flow && this.#role.profile.oneAtATime && !this.isLocal;
    const turn = takesTurns ? this.#lastTurn : undefined;
    if (takesTurns) this.#lastTurn = Promise.all([turn, call.over]).then(() => {});
    call.owner = this;
    this.#waiting.add(call);
    void this.#make(call, request, flow && state, turn);
    return call;
  }

  endFlow(flow: object): void {
    const { session } = this.#flows.get(flow) ?? {};
    this.#flows.delete(flow);
    if (session) void this.#close(session, true);
  }

  ping(): ReturnType<typeof pingWith> {
    return pingWith(this, this.#role.protocol);
  }

  forget(call: Call): void {
    this.#waiting.delete(call);
  }

  stop(): void {
    this.isStopped = true;
    for (const call of this.#waiting) call.abandon();
    for (const session of this.#sessions.keys()) session.stop();
  }

  async close(politely = true): Promise<void> {
    this.stop();
    await Promise.all([...this.#sessions.keys()].map((session) => this.#close(session, politely)));
  }

  get #span() {
    return this.#role.profile.session ?? "kept";
  }

  async #make(
    call: NamedCall,
    request: Request,
    state: FlowState | undefined,
    turn: Promise<unknown> | undefined,
  ): Promise<void> {
    const { renewsSession, listsEachFlow } = this.#role.profile;
    await turn;
    // A client that renews its session sends the call again, and its user sees no failure.
    const repeats = renewsSession === true && this.#span === "kept";
    for (let tries = 0; !call.isSettled; tries++) {
      if (this.#broken) return this.#refuse(call, this.#broken);
      const session = this.#sessionFor(state, call.over);
      let failure = await session.opened;
      if (failure === undefined && state && listsEachFlow) {
        state.listed ??= session.listTools();
        failure = await state.listed;
      }
      if (failure !== undefined) {
        this.#noteOutcome(failure);
        return this.#refuse(call, failure);
      }
      if (call.isSettled) return;
      this.#waiting.delete(call);
      const refused = repeats && tries === 0 ? call.refusal() : undefined;
      session.send(call, request);
      await Promise.race([call.over, refused ?? call.over]);
      session.ended(call);
      if (call.isSettled) return this.#noteOutcome(call.failure, call.headersMs !== undefined);
      call.owner = this;
      this.#waiting.add(call);
    }
  }

  async #refuse(call: Call, failure: Failure): Promise<void> {
    await pause(REFUSAL_MS);
    call.settle(failure, performance.now());
  }

  #sessionFor(state: FlowState | undefined, over: Promise<void>): NamedSession {
    if (this.#span === "kept") return this.#keptSession();
    if (this.#span === "flow" && state) {
      state.session ??= this.#newSession();
      return state.session;
    }
    const session = this.#newSession();
    void over.then(() => this.#close(session, true));
    return session;
  }

  /** A client that does not renew its session goes on using the one that is lost. */
  #keptSession(): NamedSession {
    const old = this.#kept;
    if (old && (!old.isLost || this.#role.profile.renewsSession === false)) return old;
    void old?.idle().then(() => this.#close(old, false));
    const session = this.#newSession();
    this.#kept = session;
    // If it cannot start, its user tries again with the next call.
    void session.opened.then((failure) => {
      if (failure === undefined) return;
      if (this.#kept === session) this.#kept = undefined;
      void this.#close(session, true);
    });
    return session;
  }

  #newSession(): NamedSession {
    const session = new NamedSession(this.#role);
    this.#sessions.set(session, undefined);
    return session;
  }

  #close(session: NamedSession, politely: boolean): Promise<void> | undefined {
    if (!this.#sessions.has(session)) return undefined;
    const closing =
      this.#sessions.get(session) ??
      session.close(politely && !this.#broken).then(() => void this.#sessions.delete(session));
    this.#sessions.set(session, closing);
    return closing;
  }

  #noteOutcome(failure: Failure | undefined, hasHeaders = false): void {
    const { name, survivesHttpError, survivesDownMs } = this.#role.profile;
    const { kind, status = 0 } = failure ?? {};
    const isDown =
      kind === "connect" || (kind === "stream-cut" && !hasHeaders) || GATEWAY_STATUSES.has(status);
    const nowMs = performance.now();
    this.#downSinceMs = isDown ? (this.#downSinceMs ?? nowMs) : undefined;
    const isFatal =
      nowMs - (this.#downSinceMs ?? Infinity) >= (survivesDownMs ?? Infinity) ||
      (survivesHttpError === false && status >= 400 && kind !== "session-lost");
    if (failure && isFatal)
      this.#broken ??= { ...failure, reason: `${name} stays broken after this: ${failure.reason}` };
  }

  #asItSends(request: Request): Request {
    const { profile, protocol } = this.#role;
    if (profile.progressToken !== false || !request.spec.tracksProgress) return request;
    const plain =
      this.#withoutToken.get(request) ??
      new Request(protocol, { ...request.spec, tracksProgress: false });
    this.#withoutToken.set(request, plain);
    return plain;
  }
}
