import { availableParallelism } from "node:os";
import { playedBy } from "../clients/known.ts";
import { range } from "../core/numbers.ts";
import { randomAt } from "../core/random.ts";
import { inLanes, pause, within } from "../core/waiting.ts";
import { Client, type ClientObserver } from "../mcp/client.ts";
import { type Endpoint, type EndpointOptions, openEndpoint } from "../mcp/endpoint.ts";
import type { Protocol } from "../mcp/protocol.ts";
import { QuietClient, type StreamObserver } from "../mcp/quiet-client.ts";
import type { Target } from "../mcp/target.ts";
import type { Recorder } from "../metrics/recorder.ts";
import { type Plan, targetsOf } from "../scenario/plan.ts";
import { ClientSlot, type LoadClient } from "./client-slot.ts";
import { NamedClient } from "./named-client.ts";
import { type Part, shareOf } from "./schedule.ts";
import type { Server } from "./script.ts";

/** How many clients shake hands at once, and how many take their leave. */
const HTTP_LANES = 16;
const CLOSING_LANES = 256;
/** A handshake that takes longer no longer holds up the next. */
const LANE_PATIENCE_MS = 3000;
/** Quiet clients open at a pace that a server meets after a deploy, and over at least this long. */
const STREAMS_PER_SECOND = 500;
const LEAST_SPREAD_MS = 2000;
/** Steps draw their random numbers from 0 up, so this one is apart from them. */
const ABANDON_DRAW = -2;

/** All the clients of one part of a run, from their opening to their end. */
export class ClientPool {
  readonly slots: ClientSlot[];
  readonly #plan: Plan;
  readonly #targets: Target[];
  readonly #servers: Server[];
  readonly #recorder: Recorder;
  readonly #streams: number;
  readonly #endpoints = new Map<Target, Endpoint>();
  readonly #present = new Set<LoadClient | QuietClient>();
  readonly #leaving = new Set<Promise<void>>();
  #isClosed = false;

  constructor(plan: Plan, part: Part, servers: Server[], recorder: Recorder) {
    this.#plan = plan;
    this.#servers = servers;
    this.#recorder = recorder;
    this.#streams = shareOf(plan.load.streams ?? 0, part);
    const { clients, sessionFlows = Infinity, rate } = plan.load;
    const targets = targetsOf(plan);
    this.#targets = targets;
    this.slots = range(shareOf(clients, part)).map(
      (nth) =>
        new ClientSlot(part.index + nth * part.count, recorder.availability.newClient(), {
          flows: sessionFlows,
          isEager: rate !== undefined,
          newClients: (slot) => targets.map((_, index) => this.#newClient(slot, index)),
          leave: ({ clients }, flowNumber) => {
            for (const client of clients) void this.#leave(client, flowNumber);
          },
        }),
    );
    const played = playedBy(plan.load).map((profile) => ({
      profile,
      figures: recorder.played(profile.name),
    }));
    for (const slot of this.slots) slot.played = played[slot.number % played.length];
  }

  /** Opening all at once would measure a stampede that real clients do not make. */
  async open(options: EndpointOptions): Promise<void> {
    const targets = this.#targets;
    const variants = new Set(
      this.slots.flatMap(({ number }) => targets.map((target) => variantOf(target, number))),
    );
    await inLanes(HTTP_LANES, [...variants], async (target) => {
      const endpoint = await openEndpoint(target, options);
      if (this.#isClosed) endpoint.close();
      else this.#endpoints.set(target, endpoint);
    });
    await this.#openStreams();
    await this.#paced(this.slots, (slot) => slot.open().opened);
  }

  async #paced<T>(items: T[], open: (item: T) => Promise<unknown> | undefined): Promise<void> {
    const opening: unknown[] = [];
    const lanes = this.#targets.some((target) => target.kind === "stdio")
      ? availableParallelism()
      : HTTP_LANES;
    await inLanes(lanes, items, async (item) => {
      const opened = this.#isClosed ? undefined : open(item);
      opening.push(opened);
      if (opened) await within(LANE_PATIENCE_MS, opened);
    });
    await Promise.all(opening);
  }

  /** Spread over a while even where they are few, so that a limit on age does not cut them all at one moment. */
  async #openStreams(): Promise<void> {
    const { streams } = this.#recorder;
    const observer: StreamObserver = {
      onHandshake: (...handshake) => this.#recorder.handshakeEnded(...handshake),
      onOpen: () => streams.onOpen(),
      onEnd: (drop) => streams.onEnd(drop),
    };
    const allMs = Math.max(
      LEAST_SPREAD_MS,
      (1000 * (this.#plan.load.streams ?? 0)) / STREAMS_PER_SECOND,
    );
    const startMs = performance.now();
    await this.#paced(range(this.#streams), async (nth) => {
      const earlyMs = startMs + (allMs * nth) / this.#streams - performance.now();
      if (earlyMs > 1) await pause(earlyMs);
      if (this.#isClosed) return;
      const slot = this.slots[nth % this.slots.length];
      const client = new QuietClient(...this.#endpointFor(0, slot?.number ?? 0), observer);
      this.#present.add(client);
      await client.open();
    });
  }

  #newClient({ number, record, past, played }: ClientSlot, targetIndex: number): LoadClient {
    const [endpoint, protocol] = this.#endpointFor(targetIndex, number);
    const observer: ClientObserver = {
      onHandshake: (...handshake) => this.#recorder.handshakeEnded(...handshake, record, past),
      onSessionLost: (atMs) => this.#recorder.availability.sessionLost(record, atMs),
    };
    const client = played
      ? new NamedClient({ profile: played.profile, endpoint, protocol, observer })
      : new Client(endpoint, protocol, observer);
    this.#present.add(client);
    return client;
  }

  #endpointFor(targetIndex: number, slotNumber: number): [Endpoint, Protocol] {
    const target = variantOf(this.#targets[targetIndex] as Target, slotNumber);
    return [
      this.#endpoints.get(target) as Endpoint,
      (this.#servers[targetIndex] as Server).protocol,
    ];
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    const clients = [...this.#present];
    for (const client of clients) client.stop();
    await inLanes(CLOSING_LANES, [...clients.entries()], ([index, client]) =>
      this.#leave(client, index),
    );
    await Promise.all(this.#leaving);
    for (const endpoint of this.#endpoints.values()) endpoint.close();
  }

  #leave(client: LoadClient | QuietClient, drawNumber: number): Promise<void> {
    const { seed, abandonShare = 0 } = this.#plan.load;
    this.#present.delete(client);
    const leaving = client
      .close(randomAt(seed, drawNumber, ABANDON_DRAW) >= abandonShare)
      .finally(() => this.#leaving.delete(leaving));
    this.#leaving.add(leaving);
    return leaving;
  }
}

const variantOf = (target: Target, slotNumber: number): Target =>
  target.perClient?.[slotNumber % target.perClient.length] ?? target;
