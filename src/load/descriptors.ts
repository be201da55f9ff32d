import { valueAt } from "../core/json.ts";
import { sum } from "../core/numbers.ts";
import { StartError } from "../core/start-error.ts";
import { counted, formatCount } from "../core/units.ts";
import { type Plan, targetsOf } from "../scenario/plan.ts";

/** For Node itself, detection and output files. */
const RESERVED = 48;
/** More calls than this are waiting only when the target has stalled, and each costs memory. */
const MOST_IN_FLIGHT = 10_000;

/** Asking takes milliseconds, and a search would ask at every step. */
let knownLimit: number | undefined;

/** Infinity where the system has no such limit, or does not say. */
function descriptorLimit(): number {
  if (knownLimit !== undefined) return knownLimit;
  // Otherwise the report looks up a name for each open socket.
  const report = Object.assign(process.report, { excludeNetwork: true });
  const limit = valueAt(report.getReport(), ["userLimits", "open_files", "soft"]);
  knownLimit = typeof limit === "number" ? limit : Infinity;
  return knownLimit;
}

/** A process has three pipes. An HTTP client has a stream and a connection for its calls. */
const perClient = (plan: Plan): number =>
  sum(targetsOf(plan).map((target) => (target.kind === "stdio" ? 3 : 2)));

export const mostClients = (plan: Plan): number =>
  Math.floor((descriptorLimit() - RESERVED - (plan.load.streams ?? 0)) / perClient(plan));

/** Refuses a plan that cannot fit, and returns how many calls may be in flight. */
export function inFlightLimit(plan: Plan, limit = descriptorLimit()): number {
  // Each shard is a process of its own.
  const own = (total = 0) => Math.ceil(total / (plan.load.shard?.count ?? 1));
  const load = { ...plan.load, clients: own(plan.load.clients), streams: own(plan.load.streams) };
  const targets = targetsOf(plan);
  const needed = RESERVED + load.streams + load.clients * perClient(plan);
  if (needed > limit) {
    throw new StartError(
      `There are too few file descriptors for ${counted(load.clients + load.streams, "client")}: about ${formatCount(needed)} ` +
        `are needed and the limit is ${formatCount(limit)}. Raise it with \`ulimit -n ${2 * needed}\`, or use fewer clients.`,
    );
  }
  const room = targets.some((target) => target.kind === "http")
    ? limit - needed + load.clients
    : Infinity;
  return (
    load.maxInFlight ??
    Math.min(room, Math.max(MOST_IN_FLIGHT, load.clients)) * (load.shard?.count ?? 1)
  );
}
