import type { FailureKind } from "../core/failure.ts";
import { within } from "../core/waiting.ts";
import type { Call } from "../mcp/call.ts";
import type { Recorder } from "../metrics/recorder.ts";
import type { ClientSlot } from "./client-slot.ts";

/** Seldom enough to add no load that matters, even to a server that allows a few calls a second. */
const INTERVAL_MS = 1000;
/** At the end, this many clients are asked after, and for this long. */
const LAST = { clients: 8, waitMs: 2000 };
/** A server that thaws answers a ping at about the moment that it answers the last call. */
const STRAGGLER_MS = 250;
const NOBODY_THERE = new Set<FailureKind>(["connect", "stream-cut", "http", "process-exit"]);

/** Where calls alone cannot tell a frozen or dead server from a slow tool or a stray error, it asks. */
export class Pings {
  readonly #slots: ClientSlot[];
  readonly #recorder: Recorder;
  readonly #timer = setInterval(() => this.#askNext(), INTERVAL_MS);
  readonly #waiting = new Map<ClientSlot, { call: Call; ended: Promise<Call> }>();
  #turn = 0;

  constructor(slots: ClientSlot[], recorder: Recorder) {
    this.#slots = slots;
    this.#recorder = recorder;
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  /** After the last call: was a client's last failure a stray one, or is the server gone? */
  async finish(): Promise<void> {
    this.stop();
    const waiting = [...this.#waiting.values()].filter(({ call }) => !call.isSettled);
    if (waiting.length > 0)
      await within(STRAGGLER_MS, Promise.all(waiting.map((one) => one.ended)));
    const doubtful = this.#slots.filter(({ record }) => record.service.isInDoubt);
    const asked = doubtful.slice(0, LAST.clients).map(async ({ client, record }) => {
      const ping = client?.isStopped ? undefined : client?.ping();
      const call = ping && (await within(LAST.waitMs, ping.ended));
      if (call?.failure && NOBODY_THERE.has(call.failure.kind))
        this.#recorder.availability.unreachable(record, call);
    });
    await Promise.all(asked);
  }

  /** The clients whose wait is unusual take turns. On stdio a ping would only queue behind the call. */
  #askNext(): void {
    const nowMs = performance.now();
    const slots = this.#slots;
    for (let tries = 0; tries < slots.length; tries++) {
      const slot = slots[this.#turn++ % slots.length] as ClientSlot;
      const { client, record } = slot;
      if (!(record.overdueMs <= nowMs) || client === undefined || client.isLocal) continue;
      // A ping from an earlier wait says nothing of this one.
      const earlier = this.#waiting.get(slot)?.call;
      if (earlier?.isSettled === false && earlier.releasedMs >= record.waitingSinceMs) continue;
      const { availability, generator } = this.#recorder;
      const hear = availability.pinging(record);
      const ping = client.ping();
      this.#waiting.set(slot, ping);
      void ping.ended.then((call) => {
        if (this.#waiting.get(slot) === ping) this.#waiting.delete(slot);
        hear(call, generator.blame({ ...call, failure: undefined }).ownDelayMs);
      });
      return;
    }
  }
}
