// A server in memory whose failures have a planted cause. It knows only what a real one would see.
import { Call } from "../../dist/mcp/call.js";
import { Recorder } from "../../dist/metrics/recorder.js";
import { Dice } from "./dice.js";
import { serviceMs } from "./models.js";

const WIRE_MS = 0.2;

// A channel in memory has no statuses, headers or broken connections, so each reply says what it stands for.
const { settle } = Call.prototype;
Call.prototype.settle = function (failure, atMs) {
  const { instance, bytes, ...broken } = failure?.data?.wire ?? this.result?.wire ?? {};
  if (bytes !== undefined) Object.assign(this, { instance, receivedBytes: bytes });
  settle.call(this, broken.kind ? { ...broken, reason: "planted" } : failure, atMs);
};

// Nor has it tokens, so the server itself tells the run when one would have been renewed.
let recorder;
const { begin } = Recorder.prototype;
Recorder.prototype.begin = function (...interval) {
  recorder = this;
  begin.apply(this, interval);
};

export class CauseServer {
  /** How many requests the planted cause failed. */
  touched = 0;
  token = 0;
  sessions = new Set();
  calls = 0;
  dice;
  #world;
  #clock;
  #startMs;
  #opened = 0;

  constructor(world, clock) {
    this.#world = world;
    this.#clock = clock;
    this.dice = new Dice(world.seed + 1);
  }

  get elapsedMs() {
    return this.#clock.nowMs - (this.#startMs ?? this.#clock.nowMs);
  }

  connect(peer) {
    const session = {
      peer,
      token: this.token,
      activeMs: this.#clock.nowMs,
      number: this.#opened++,
    };
    return {
      send: (text) => this.#receive(JSON.parse(text), text.length, session),
      close: () => this.sessions.delete(session),
    };
  }

  #renew = () => {
    this.token++;
    recorder.notify("token-renewed");
    this.#clock.after(this.#world.renewalMs, this.#renew);
  };

  #receive({ id, method, params }, requestBytes, session) {
    const { tools, instances, isSticky, cause, noise, renewalMs } = this.#world;
    const nowMs = this.#clock.nowMs;
    if (method === "notifications/cancelled") session.hasCancelled = true;
    if (id === undefined) return;
    const isCall = method === "tools/call";
    if (isCall && this.#startMs === undefined) {
      this.#startMs = nowMs;
      if (renewalMs) this.#clock.after(renewalMs, this.#renew);
    }
    const request = {
      ...{ id, method, session, requestBytes, args: params?.arguments ?? {}, tool: params?.name },
      instance: isSticky ? session.number % instances : this.dice.whole(0, instances - 1),
      quietMs: nowMs - session.activeMs,
      workMs: isCall ? serviceMs(tools[params.name], this.dice) : 0,
    };
    request.bytes = 100 + (request.args.bytes ?? 0);
    session.activeMs = nowMs;
    if (isCall) this.calls++;

    const planted = (isCall ? cause?.call : cause?.other)?.(request, this);
    if (planted) this.touched++;
    const failure = planted || (isCall && this.dice.chance(noise.share) && noise.failure);
    if (failure?.kind === "timeout") return;
    if (method === "initialize" && !failure) this.sessions.add(session);
    const { afterMs = failure ? this.#world.refusalMs : request.workMs, ...how } = failure || {};
    // What a gateway or a broken connection ends carries no instance's name.
    const isNamed = instances > 1 && how.kind !== "stream-cut" && how.status !== 502;
    const wire = {
      ...{ bytes: failure ? 0 : request.bytes, ...how },
      instance: isNamed ? `pod-${request.instance}` : undefined,
    };
    const outcome = failure
      ? { error: { code: -32000, message: "no", data: { wire } } }
      : { result: isCall ? { content: [], wire } : this.#routine(method) };
    this.#clock.deliver(afterMs + WIRE_MS, () => {
      session.activeMs = this.#clock.nowMs;
      session.peer.receive(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
    });
  }

  #routine(method) {
    const tools = Object.keys(this.#world.tools).map((name) => ({
      name,
      inputSchema: { type: "object" },
    }));
    const serverInfo = { name: "simulated", version: "1" };
    const greeting = { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo };
    return { initialize: greeting, "tools/list": { tools } }[method] ?? {};
  }
}
