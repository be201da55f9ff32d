import { availableParallelism } from "node:os";
import { range } from "../core/numbers.ts";
import { randomAt } from "../core/random.ts";
import { inLanes, within } from "../core/waiting.ts";
import { Client, type ClientObserver } from "../mcp/client.ts";
import { type Endpoint, type EndpointOptions, openEndpoint } from "../mcp/endpoint.ts";
import type { Target } from "../mcp/target.ts";
import { type Plan, targetsOf } from "../scenario/plan.ts";
import { type Part, shareOf } from "./schedule.ts";
import type { Server } from "./script.ts";
import { Seat } from "./seat.ts";

const HTTP_LANES = 16;
const CLOSING_LANES = 256;
/** A handshake that takes longer no longer holds up the next. */
const LANE_PATIENCE_MS = 3000;
const ABANDON_DRAW = -2;

/** All the clients of one part of a run, from their opening to their end. */
export class Crowd {
  readonly seats: Seat[];
  readonly #plan: Plan;
  readonly #servers: Server[];
  readonly #observer: ClientObserver;
  readonly #endpoints = new Map<Target, Endpoint>();
  readonly #present = new Set<Client>();
  readonly #leaving = new Set<Promise<void>>();
  #isClosed = false;

  constructor(plan: Plan, part: Part, servers: Server[], observer: ClientObserver) {
    this.#plan = plan;
    this.#servers = servers;
    this.#observer = observer;
    const { clients, sessionFlows = Infinity, rate } = plan.load;
    const targets = targetsOf(plan);
    this.seats = range(shareOf(clients, part)).map(
      (nth) =>
        new Seat(part.index + nth * part.count, {
          flows: sessionFlows,
          isEager: rate !== undefined,
          newClients: (seatNumber) => targets.map((_, index) => this.newClient(seatNumber, index)),
          leave: ({ clients }, flowNumber) => {
            for (const client of clients) void this.#leave(client, flowNumber);
          },
        }),
    );
  }

  /** Opening all at once would measure a stampede that real clients do not make. */
  async open(options: EndpointOptions): Promise<void> {
    const targets = targetsOf(this.#plan);
    const variants = new Set(
      this.seats.flatMap(({ number }) => targets.map((target) => variantOf(target, number))),
    );
    await inLanes(HTTP_LANES, [...variants], async (target) => {
      const endpoint = await openEndpoint(target, options);
      if (this.#isClosed) endpoint.close();
      else this.#endpoints.set(target, endpoint);
    });
    await this.paced(this.seats, (seat) => seat.open().opened);
  }

  async paced<T>(items: T[], open: (item: T) => Promise<unknown> | undefined): Promise<void> {
    const opening: unknown[] = [];
    const lanes = targetsOf(this.#plan).some((target) => "command" in target)
      ? availableParallelism()
      : HTTP_LANES;
    await inLanes(lanes, items, async (item) => {
      const opened = this.#isClosed ? undefined : open(item);
      opening.push(opened);
      if (opened) await within(LANE_PATIENCE_MS, opened);
    });
    await Promise.all(opening);
  }

  newClient(seatNumber: number, targetIndex: number, observer = this.#observer): Client {
    const target = targetsOf(this.#plan)[targetIndex] as Target;
    const endpoint = this.#endpoints.get(variantOf(target, seatNumber)) as Endpoint;
    const client = new Client(endpoint, (this.#servers[targetIndex] as Server).protocol, observer);
    this.#present.add(client);
    return client;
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

  #leave(client: Client, drawNumber: number): Promise<void> {
    const { seed, abandonShare = 0 } = this.#plan.load;
    this.#present.delete(client);
    const leaving = client
      .close(randomAt(seed, drawNumber, ABANDON_DRAW) >= abandonShare)
      .finally(() => this.#leaving.delete(leaving));
    this.#leaving.add(leaving);
    return leaving;
  }
}

const variantOf = (target: Target, seatNumber: number): Target =>
  target.perClient?.[seatNumber % target.perClient.length] ?? target;
