import { z } from "zod";
import { sum } from "../core/numbers.ts";
import { lengthMs, overlapOf, type Stretch } from "./outages.ts";

const MAX_KEPT = 100;
/** Longer than a client's back-off, so that its retries belong to one incident. */
const QUIET_MS = 3000;
const LEAST_CALLS = 5;
/** Rarer failures are a background of errors, not an event. */
const LEAST_SHARE = 0.05;

export const incidentSchema = z.object({
  startMs: z.number(),
  lastFailureMs: z.number(),
  recoveredMs: z.number().nullable().describe("The first success after the last failure"),
  callsLost: z.number(),
  handshakesLost: z.number(),
  sessionsLost: z.number(),
});

/** A stretch in which calls or handshakes keep failing, whether or not others succeed. */
type Incident = z.infer<typeof incidentSchema>;
type Loss = "callsLost" | "handshakesLost" | "sessionsLost";

const lossesOf = (one: Incident) => one.callsLost + one.handshakesLost + one.sessionsLost;

/** A lone error is no outage, but a lost session or handshake is never background. */
const isNotable = (one: Incident) => one.callsLost >= LEAST_CALLS || one.callsLost < lossesOf(one);

/** Gathers failures into bursts, drops those that are only a trickle, and joins the rest where they are close. */
export class Incidents {
  #finished: Incident[] = [];
  #burst: Incident | undefined;
  #okSinceFailure = 0;

  succeeded(atMs: number): void {
    const burst = this.#burst;
    if (burst === undefined) return;
    burst.recoveredMs ??= atMs;
    if (++this.#okSinceFailure <= 1 / LEAST_SHARE && atMs - burst.lastFailureMs <= QUIET_MS) return;
    this.#burst = undefined;
    this.#finished = withBurst(this.#finished, burst);
    if (this.#finished.length > 2 * MAX_KEPT) this.#finished = gravest(this.#finished);
  }

  lost(loss: Loss, beganMs: number, atMs: number): void {
    this.#burst ??= {
      startMs: beganMs,
      lastFailureMs: atMs,
      recoveredMs: null,
      callsLost: 0,
      handshakesLost: 0,
      sessionsLost: 0,
    };
    const burst = this.#burst;
    burst[loss]++;
    burst.startMs = Math.min(burst.startMs, beganMs);
    burst.lastFailureMs = atMs;
    burst.recoveredMs = null;
    this.#okSinceFailure = 0;
  }

  list(): Incident[] {
    return gravest(this.#burst ? withBurst(this.#finished, { ...this.#burst }) : this.#finished);
  }
}

function withBurst(incidents: Incident[], burst: Incident): Incident[] {
  const last = incidents.at(-1);
  const isClose = last !== undefined && burst.startMs - last.lastFailureMs <= QUIET_MS;
  if (!isNotable(burst)) return incidents;
  return isClose ? [...incidents.slice(0, -1), joined([last, burst])] : [...incidents, burst];
}

function joined(group: Incident[]): Incident {
  const total = (key: Loss) => sum(group.map((one) => one[key]));
  const recoveredMs = Math.max(...group.map((one) => one.recoveredMs ?? Infinity));
  return {
    startMs: Math.min(...group.map((one) => one.startMs)),
    lastFailureMs: Math.max(...group.map((one) => one.lastFailureMs)),
    recoveredMs: recoveredMs === Infinity ? null : recoveredMs,
    callsLost: total("callsLost"),
    handshakesLost: total("handshakesLost"),
    sessionsLost: total("sessionsLost"),
  };
}

function gravest(incidents: Incident[]): Incident[] {
  const kept = incidents.toSorted((a, b) => lossesOf(b) - lossesOf(a)).slice(0, MAX_KEPT);
  return kept.sort((a, b) => a.startMs - b.startMs);
}

/** What several parts of a run saw at the same time is one incident. */
export function mergeIncidents(incidents: Incident[]): Incident[] {
  const groups: Incident[][] = [];
  let untilMs = -Infinity;
  for (const incident of incidents.toSorted((a, b) => a.startMs - b.startMs)) {
    if (incident.startMs > untilMs) groups.push([]);
    groups.at(-1)?.push(incident);
    untilMs = Math.max(untilMs, incident.lastFailureMs + QUIET_MS);
  }
  return gravest(groups.map(joined));
}

/** What a result lists: the incidents, each total if no call succeeded for most of it, and the stalls. */
export function listOutages(incidents: Incident[], totalOutages: Stretch[]) {
  const failures = incidents.map((incident) => {
    const span = { startMs: incident.startMs, endMs: incident.lastFailureMs };
    const isTotal = totalOutages.some((one) => 2 * lengthMs(overlapOf(one, span)) > lengthMs(span));
    return { ...incident, isTotal };
  });
  const stalls = totalOutages
    .filter(({ isStall }) => isStall)
    .map(({ startMs, endMs }) => ({
      ...{ startMs, lastFailureMs: endMs, recoveredMs: endMs },
      ...{ callsLost: 0, handshakesLost: 0, sessionsLost: 0, isTotal: true },
    }));
  return [...failures, ...stalls].sort((a, b) => a.startMs - b.startMs);
}
