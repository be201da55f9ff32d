import type { Profile } from "../clients/profile.ts";
import type { Client } from "../mcp/client.ts";
import type { ClientRecord } from "../metrics/availability.ts";
import type { StepRecorder } from "../metrics/step-recorder.ts";
import { Past } from "../metrics/trait-recorder.ts";
import type { NamedClient } from "./named-client.ts";

export type LoadClient = Client | NamedClient;

/** One user's stay: a client for each target, from its first flow until its last has ended. */
export interface Visit {
  clients: LoadClient[];
  opened: Promise<unknown> | undefined;
  started: number;
  running: number;
}

export interface SlotPolicy {
  /** How many flows a visit lasts. */
  flows: number;
  /** Opens the next visit as the last one begins its last flow, so that a due flow need not wait. */
  isEager: boolean;
  newClients(slot: ClientSlot): LoadClient[];
  leave(visit: Visit, flowNumber: number): void;
}

/** A place in the load, which one user after another takes. */
export class ClientSlot {
  readonly number: number;
  readonly record: ClientRecord;
  readonly past: Past;
  /** The one that made its latest call. */
  client: LoadClient | undefined;
  /** The named client that it plays, and that client's figures. */
  played: { profile: Profile; figures: StepRecorder } | undefined;
  readonly #policy: SlotPolicy;
  #visit: Visit | undefined;

  constructor(number: number, record: ClientRecord, policy: SlotPolicy) {
    this.record = record;
    this.number = number;
    this.past = new Past(number);
    this.#policy = policy;
  }

  open(): Visit {
    const clients = this.#policy.newClients(this);
    const visit: Visit = { clients, opened: undefined, started: 0, running: 0 };
    visit.opened = Promise.all(clients.map((client) => client.open())).then(() => {
      visit.opened = undefined;
    });
    this.#visit = visit;
    return visit;
  }

  /** The visit that a new flow belongs to. Its `opened` is set while it is still shaking hands. */
  enter(): Visit {
    const visit = this.#visit ?? this.open();
    visit.running++;
    if (++visit.started === this.#policy.flows) {
      this.#visit = undefined;
      if (this.#policy.isEager) this.open();
    }
    return visit;
  }

  exit(visit: Visit, flowNumber: number): void {
    if (--visit.running === 0 && visit !== this.#visit) this.#policy.leave(visit, flowNumber);
  }
}
