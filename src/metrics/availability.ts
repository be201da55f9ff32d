import type { Failure } from "../core/failure.ts";
import { sum } from "../core/numbers.ts";
import { Bursts } from "./bursts.ts";
import { breakAt, delayed, type Outage, withOutage } from "./outages.ts";
import { isStall, LEAST_WAIT_MS, Service, type Sign } from "./service.ts";
import type { Snapshot } from "./snapshot.ts";
import type { Interval, Timed } from "./step-recorder.ts";

/** The most impatient of the common clients gives up after this long. A shorter stall is only latency. */
export const LONG_STALL_MS = 5000;
/** Failures in a row are an outage once they are this many, and this unlikely at the share of errors allowed. */
const IN_A_ROW = { least: 5, chance: 1e-6 };

/** How one of the run's clients fares, through all the sessions that it opens. */
export interface ClientRecord {
  service: Service;
  lostMs: number;
  sessionsLost: number;
  /** When it lost a session that it has yet to replace. */
  sessionLostMs?: number | undefined;
  /** When it sent the first call since one last ended, and when that wait becomes unusual. NaN if it has not. */
  waitingSinceMs: number;
  overdueMs: number;
}

/** Whose call it is, and its place in the order of release. */
export interface Ticket {
  client: ClientRecord;
  step: Service;
  ordinal: number;
}

/** A wait is worth a ping at this multiple of the step's mean or, until that is known, after this long. */
const OVERDUE = { multiple: 3, firstCallMs: 10_000 };

/** Follows each client and each step over time, and keeps the outages that they meet. */
export class Availability {
  readonly #interval: Interval;
  readonly #failuresInARow: number;
  readonly #whole: Service;
  readonly #steps = new Map<string, Service>();
  readonly #clients: ClientRecord[] = [];
  readonly #bursts = new Bursts((outage) => this.#add(outage));
  #outages: Outage[] = [];
  #released = 0;
  /** When a ping last showed that the server was not frozen. */
  #awakeMs = -Infinity;

  constructor(interval: Interval, allowedErrorShare: number) {
    this.#interval = interval;
    const unlikely = Math.log(IN_A_ROW.chance) / Math.log(Math.min(0.99, allowedErrorShare));
    this.#failuresInARow = Math.max(IN_A_ROW.least, unlikely);
    this.#whole = new Service(this.#failuresInARow, (outage) => this.#add(asTotal(outage)));
  }

  step(name: string): Service {
    const step =
      this.#steps.get(name) ??
      new Service(this.#failuresInARow, (outage) => this.#add({ ...outage, step: name }));
    this.#steps.set(name, step);
    return step;
  }

  newClient(): ClientRecord {
    const service = new Service(this.#failuresInARow, this.#add);
    const client = { service, lostMs: 0, sessionsLost: 0, waitingSinceMs: NaN, overdueMs: NaN };
    this.#clients.push(client);
    return client;
  }

  began(ticket: Ticket, nowMs: number): void {
    const { client, step } = ticket;
    ticket.ordinal = this.#released++;
    this.#whole.began();
    step.began();
    client.service.began();
    if (!Number.isNaN(client.overdueMs)) return;
    const unusualMs = OVERDUE.multiple * step.usualMs;
    client.waitingSinceMs = nowMs;
    client.overdueMs =
      nowMs + (Number.isNaN(unusualMs) ? OVERDUE.firstCallMs : Math.max(LEAST_WAIT_MS, unusualMs));
  }

  /** A call that we cancelled, or whose failure may be our own doing, has no `call` and says nothing. */
  ended(ticket: Ticket, call?: Timed, ownDelayMs = 0): void {
    const { client, step } = ticket;
    if (call?.failure !== undefined) this.#failed(ticket, call, call.failure);
    else if (call !== undefined) this.#served(ticket, call, ownDelayMs);
    client.overdueMs = NaN;
    this.#whole.ended();
    step.ended();
    client.service.ended();
  }

  handshakeEnded(client: ClientRecord | undefined, handshake: Timed): void {
    const { releasedMs, endMs, failure } = handshake;
    if (client?.sessionLostMs !== undefined) {
      const reconnect = {
        reconnects: 1,
        reconnectedMs: endMs,
        slowestReconnectMs: endMs - releasedMs,
      };
      this.#add(breakAt(client.sessionLostMs, reconnect));
      if (failure === undefined) client.sessionLostMs = undefined;
    }
    if (failure === undefined) client?.service.served(releasedMs, endMs);
    else if (endMs >= this.#interval.startMs) {
      if (client) this.#note(client, signOf(failure), releasedMs, endMs);
      this.#bursts.lost("handshakesLost", this.#released, handshake, false);
    }
  }

  sessionLost(client: ClientRecord, atMs: number): void {
    client.sessionsLost++;
    if (atMs < this.#interval.startMs) return;
    const instant = { releasedMs: atMs, endMs: atMs, failure: undefined };
    this.#bursts.lost("sessionsLost", this.#released, instant, false);
    const { servedMs } = client.service;
    this.#add(breakAt(atMs, servedMs > -Infinity ? { aliveMs: servedMs } : {}));
    client.sessionLostMs = atMs;
  }

  /** A client that has waited unusually long is about to ping. Returns what hears of the outcome. */
  pinging(client: ClientRecord): (ping: Timed | undefined, ownDelayMs: number) => void {
    const sinceMs = Math.max(client.waitingSinceMs, this.#awakeMs);
    this.#whole.began();
    client.service.began();
    return (ping, ownDelayMs) => {
      if (ping !== undefined) {
        const { releasedMs, endMs, failure } = ping;
        if (endMs - releasedMs - ownDelayMs < LEAST_WAIT_MS) this.#awakeMs = endMs;
        else if (failure?.kind === "timeout") this.#note(client, "silent", releasedMs, endMs);
        else this.#note(client, "frozen", releasedMs, endMs, sinceMs);
      }
      this.#whole.ended();
      client.service.ended();
    };
  }

  /** After the load, a ping from a client whose last call had failed found nobody there. */
  unreachable(client: ClientRecord, { releasedMs, endMs }: Timed): void {
    this.#note(client, "frozen", releasedMs, endMs);
  }

  snapshot(durationMs: number) {
    const clients = this.#clients;
    const whole = this.#whole.ongoing;
    const { latest } = this.#bursts;
    const ongoing = [
      ...[...this.#steps].map(([step, { ongoing }]) => ongoing && { ...ongoing, step }),
      ...clients.map(({ service }) => service.ongoing),
      ...[whole && asTotal(whole), latest],
    ];
    const { startMs } = this.#interval;
    return {
      outages: ongoing
        .filter((one) => one !== undefined)
        .reduce(withOutage, this.#outages)
        .filter(({ endMs }) => endMs >= startMs)
        .map((one) => delayed({ ...one, startMs: Math.max(startMs, one.startMs) }, -startMs)),
      stalledMs: Math.max(0, ...[...this.#steps.values()].map(({ stalledMs }) => stalledMs)),
      lockedOutMs: sum(clients.map(({ lostMs }) => lostMs)),
      starvedClients: clients.filter(({ lostMs }) => lostMs > durationMs / 2).length,
      lostSessions: {
        sessions: sum(clients.map(({ sessionsLost }) => sessionsLost)),
        clients: clients.filter(({ sessionsLost }) => sessionsLost > 0).length,
      },
    } satisfies Partial<Snapshot>;
  }

  #served({ client, step }: Ticket, { releasedMs, endMs }: Timed, ownDelayMs: number): void {
    if (endMs - releasedMs - ownDelayMs >= LEAST_WAIT_MS) {
      // Only a step has a usual speed, so it speaks for the whole.
      const gap = step.note("slow", releasedMs, endMs - ownDelayMs);
      if (gap && step.isOutage(gap)) this.#whole.note("frozen", releasedMs, gap.endMs, gap.startMs);
    }
    this.#whole.served(releasedMs, endMs);
    step.served(releasedMs, endMs);
    client.service.served(releasedMs, endMs);
    this.#bursts.served(endMs);
  }

  #failed({ client, step, ordinal }: Ticket, call: Timed, failure: Failure): void {
    const { releasedMs, endMs } = call;
    if (endMs < this.#interval.startMs) return;
    step.note(signOf(failure), releasedMs, endMs);
    this.#note(client, signOf(failure), releasedMs, endMs);
    const isOver = step.hasServedSince(releasedMs) && client.service.hasServedSince(releasedMs);
    this.#bursts.lost("callsLost", ordinal, call, isOver);
  }

  /** A client loses all the time of an outage, and outside one what it spent waiting for a failure. */
  #note(
    client: ClientRecord,
    sign: Sign,
    releasedMs: number,
    atMs: number,
    sinceMs?: number,
  ): void {
    this.#whole.note(sign, releasedMs, atMs, sinceMs);
    const gap = client.service.note(sign, releasedMs, atMs, sinceMs);
    if (gap === undefined) return;
    const [fromMs, leastMs] = client.service.isOutage(gap)
      ? [gap.startMs, isStall(gap) ? LONG_STALL_MS : 0]
      : [Math.max(releasedMs, gap.fromMs), LEAST_WAIT_MS];
    if (gap.endMs - fromMs < leastMs) return;
    const lostMs = Math.max(gap.lostMs, this.#interval.overlapMs(fromMs, gap.endMs));
    client.lostMs += lostMs - gap.lostMs;
    gap.lostMs = lostMs;
  }

  readonly #add = (outage: Outage): void => {
    this.#outages = withOutage(this.#outages, outage);
  };
}

const signOf = ({ kind }: Failure): Sign => (kind === "timeout" ? "timeout" : "failure");

const asTotal = (outage: Outage): Outage => ({ ...outage, totalMs: outage.unservedMs });
