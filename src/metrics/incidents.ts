import { z } from "zod";
import { sum } from "../core/numbers.ts";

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
  callsOk: z.number().describe("Inside its bursts of failures"),
  isTotal: z.boolean(),
});

/** A stretch in which calls or handshakes keep failing, whether or not others succeed. */
export type Incident = z.infer<typeof incidentSchema>;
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
    if (this.#burst !== undefined) this.#burst.callsOk += this.#okSinceFailure;
    this.#burst ??= {
      startMs: beganMs,
      lastFailureMs: atMs,
      recoveredMs: null,
      callsLost: 0,
      handshakesLost: 0,
      sessionsLost: 0,
      callsOk: 0,
      isTotal: true,
    };
    const burst = this.#burst;
    burst[loss]++;
    Object.assign(burst, {
      startMs: Math.min(burst.startMs, beganMs),
      lastFailureMs: atMs,
      recoveredMs: null,
      isTotal: burst.callsOk === 0,
    });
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
  return isClose
    ? [...incidents.slice(0, -1), { ...joined([last, burst]), isTotal: false }]
    : [...incidents, burst];
}

function joined(group: Incident[]): Incident {
  const total = (key: Loss | "callsOk") => sum(group.map((one) => one[key]));
  const recoveredMs = Math.max(...group.map((one) => one.recoveredMs ?? Infinity));
  return {
    startMs: Math.min(...group.map((one) => one.startMs)),
    lastFailureMs: Math.max(...group.map((one) => one.lastFailureMs)),
    recoveredMs: recoveredMs === Infinity ? null : recoveredMs,
    callsLost: total("callsLost"),
    handshakesLost: total("handshakesLost"),
    sessionsLost: total("sessionsLost"),
    callsOk: total("callsOk"),
    isTotal: group.every((one) => one.isTotal),
  };
}

function gravest(incidents: Incident[]): Incident[] {
  const kept = incidents.toSorted((a, b) => lossesOf(b) - lossesOf(a)).slice(0, MAX_KEPT);
  return kept.sort((a, b) => a.startMs - b.startMs);
}

/** What several parts of a run saw at the same time is one incident, and total only if all of them saw it so. */
export function mergeIncidents(parts: Incident[][]): Incident[] {
  const groups: Incident[][] = [];
  let untilMs = -Infinity;
  for (const incident of parts.flat().sort((a, b) => a.startMs - b.startMs)) {
    if (incident.startMs > untilMs) groups.push([]);
    groups.at(-1)?.push(incident);
    untilMs = Math.max(untilMs, incident.lastFailureMs + QUIET_MS);
  }
  return gravest(
    groups.map((group) => ({
      ...joined(group),
      ...(group.length < parts.length && { isTotal: false }),
    })),
  );
}
