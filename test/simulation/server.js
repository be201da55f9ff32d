// A world's server, in memory and on the virtual clock.
import { Dice } from "./dice.js";
import { limiterOf, serviceMs } from "./models.js";

const WIRE_MS = 0.2;
const MODERN = "2026-07-28";
const COMPLETE = { resultType: "complete", ttlMs: 0, cacheScope: "private" };
const DONE = JSON.stringify({ content: [], resultType: "complete" });

export class Server {
  /** How many calls the planted fault touched. */
  touched = 0;
  /** When the first call came, which the world's times count from. */
  startMs;
  generation = 0;
  #world;
  #clock;
  #dice;
  #peers = new Set();
  #callers = 0;
  #calls = 0;
  #busy = 0;
  #queue = [];
  #admits;

  constructor(world, clock) {
    this.#world = world;
    this.#clock = clock;
    this.#dice = new Dice(world.seed + 1);
    this.#admits = limiterOf(world.limiter);
  }

  get elapsedMs() {
    return this.#clock.nowMs - (this.startMs ?? this.#clock.nowMs);
  }

  /** The planted fault, while it lasts. */
  get fault() {
    const { fault } = this.#world;
    const isOn = this.startMs !== undefined && this.elapsedMs >= fault?.fromMs;
    return isOn && this.elapsedMs < (fault.toMs ?? Infinity) ? fault : undefined;
  }

  get sessions() {
    return this.#peers.size;
  }

  /** For a world that has its own way to `serve` calls. */
  after(ms, then) {
    this.#clock.after(ms, then);
  }

  connect(peer) {
    if (this.fault?.how === "exits") throw new Error("connection refused");
    const session = { peer };
    this.#peers.add(peer);
    return {
      send: (text) => this.#receive(JSON.parse(text), session),
      close: () => this.#peers.delete(peer),
    };
  }

  #begin() {
    const clock = this.#clock;
    const { fault } = this.#world;
    this.startMs = clock.nowMs;
    if (fault?.kind === "own stall")
      clock.after(fault.fromMs, () =>
        Object.assign(clock, { stalledUntilMs: this.startMs + fault.toMs }),
      );
    if (fault?.how === "exits")
      clock.after(fault.fromMs, () => {
        this.generation++;
        this.touched += this.#peers.size;
        for (const peer of this.#peers) clock.deliver(WIRE_MS, () => peer.closed());
        this.#peers.clear();
      });
  }

  #receive({ id, method, params }, session) {
    if (id === undefined) return;
    const isCall = method === "tools/call";
    if (isCall && this.startMs === undefined) this.#begin();
    if (isCall) session.number ??= this.#callers++;
    const send = (key, value, afterMs = 0) =>
      this.#clock.deliver(afterMs + WIRE_MS, () => {
        if (this.#peers.has(session.peer))
          session.peer.receive(`{"jsonrpc":"2.0","id":${id},"${key}":${value}}`);
      });
    const refuse = (code) =>
      send("error", `{"code":${code},"message":"no"}`, this.#world.refusalMs ?? 1);
    const answer = (afterMs) =>
      send("result", isCall ? DONE : JSON.stringify(this.#routine(method)), afterMs);

    const { fault } = this;
    if (fault?.touches?.(isCall ? params.name : undefined, session.number)) {
      if (isCall) this.touched++;
      if (fault.how === "refuses") refuse(503);
      if (fault.how === "freezes") answer(fault.toMs - this.elapsedMs);
    } else if (!isCall) answer();
    else if (!this.#admits(this.#clock.nowMs)) refuse(this.#world.limiter.code);
    else if (this.#dice.chance(this.#world.errorShare)) refuse(-32603);
    else if (this.#world.serve)
      this.#world.serve(params.name, this.#serviceMs(params.name), answer, this);
    else this.#work(this.#serviceMs(params.name), answer);
  }

  #serviceMs(name) {
    const { tools, coldStart, fault } = this.#world;
    const usualMs = serviceMs(tools[name], this.#dice);
    const coldMs = this.#calls++ < (coldStart?.calls ?? 0) ? coldStart.extraMs : 0;
    const isSlowed = fault?.slows && fault.tool === name;
    if (isSlowed) this.touched++;
    return coldMs + (isSlowed ? fault.slows(usualMs, this.elapsedMs, this.#dice) : usualMs);
  }

  #work(ms, answer) {
    const { workers } = this.#world;
    if (workers === undefined) return answer(ms);
    if (this.#busy === workers) return this.#queue.push([ms, answer]);
    this.#busy++;
    this.#clock.after(ms, () => {
      answer();
      this.#busy--;
      if (this.#queue.length > 0) this.#work(...this.#queue.shift());
    });
  }

  #routine(method) {
    const capabilities = { tools: {} };
    const serverInfo = { name: "simulated", version: "1" };
    const tools = Object.keys(this.#world.tools).map((name) => ({
      name,
      inputSchema: { type: "object" },
    }));
    const results = {
      "server/discover": { supportedVersions: [MODERN], capabilities },
      initialize: { protocolVersion: this.#world.protocol, capabilities, serverInfo },
      "tools/list": { tools },
    };
    return { ...results[method], ...(this.#world.protocol === MODERN && COMPLETE) };
  }
}
