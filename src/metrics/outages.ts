import { z } from "zod";
import { sum } from "../core/numbers.ts";
import { count, offsetMs, spanMs } from "../core/saved.ts";
import { type Breaks, breaksSchema, delayedBreaks, joinBreaks, newBreaks } from "./breaks.ts";

/** A client or a step that goes unserved for this long fails the run, unless a threshold allows it. */
export const MAX_OUTAGE_MS = 30_000;
/** More than a reader can use, and few enough to keep for weeks. */
const MAX_KEPT = 100;
/** Longer than a client's back-off, so that its retries belong to one outage. */
export const QUIET_MS = 3000;

export const outageSchema = z.object({
  startMs: offsetMs,
  endMs: offsetMs.describe("The last sign of it"),
  isStall: z.boolean().describe("Calls only waited, and none failed").default(false),
  recoveredMs: offsetMs
    .nullable()
    .describe("When all that it touched had been served again; null if something never was")
    .default(null),
  callsLost: count.default(0),
  handshakesLost: count.default(0),
  sessionsLost: count.default(0),
  unservedMs: spanMs.describe("The longest that one client or step went unserved").default(0),
  step: z.string().optional().describe("That step, if it was one"),
  totalMs: spanMs.describe("The longest that nothing at all was served").default(0),
  breaks: breaksSchema.optional(),
});

/** A stretch in which calls kept failing or stalled, for some clients and steps or for all. */
export type Outage = z.infer<typeof outageSchema>;

export const newOutage = (startMs: number, endMs: number): Outage => ({
  ...{ startMs, endMs, isStall: false, recoveredMs: null },
  ...{ callsLost: 0, handshakesLost: 0, sessionsLost: 0, unservedMs: 0, totalMs: 0 },
});

/** More that is known of the outage at this instant, which `withOutage` adds to it. */
export const breakAt = (atMs: number, known: Partial<Breaks>): Outage => ({
  ...newOutage(atMs, atMs),
  recoveredMs: atMs,
  breaks: { ...newBreaks(atMs), ...known },
});

export const lossesIn = (one: Outage): number =>
  one.callsLost + one.handshakesLost + one.sessionsLost;

export const delayed = (outage: Outage, byMs: number): Outage => ({
  ...outage,
  startMs: outage.startMs + byMs,
  endMs: outage.endMs + byMs,
  recoveredMs: outage.recoveredMs === null ? null : outage.recoveredMs + byMs,
  ...(outage.breaks && { breaks: delayedBreaks(outage.breaks, byMs) }),
});

const areClose = (a: Outage, b: Outage): boolean =>
  a.startMs <= b.endMs + QUIET_MS && b.startMs <= a.endMs + QUIET_MS;

export function joined(group: Outage[]): Outage {
  const all = (pick: (one: Outage) => number) => group.map(pick);
  const { unservedMs, step } = group.reduce((a, b) => (b.unservedMs > a.unservedMs ? b : a));
  const recoveredMs = Math.max(...all((one) => one.recoveredMs ?? Infinity));
  const breaks = group.flatMap((one) => one.breaks ?? []);
  return {
    startMs: Math.min(...all((one) => one.startMs)),
    endMs: Math.max(...all((one) => one.endMs)),
    isStall: group.every((one) => one.isStall),
    recoveredMs: recoveredMs === Infinity ? null : recoveredMs,
    callsLost: sum(all((one) => one.callsLost)),
    handshakesLost: sum(all((one) => one.handshakesLost)),
    sessionsLost: sum(all((one) => one.sessionsLost)),
    unservedMs,
    ...(step !== undefined && { step }),
    totalMs: Math.max(...all((one) => one.totalMs)),
    ...(breaks.length > 0 && { breaks: joinBreaks(breaks) }),
  };
}

/** Whatever was seen at about the same time is one outage. Of too many, the gravest are kept. */
export function withOutage(outages: Outage[], added: Outage): Outage[] {
  const all = [
    ...outages.filter((one) => !areClose(one, added)),
    joined([...outages.filter((one) => areClose(one, added)), added]),
  ];
  const gravity = (one: Outage) =>
    one.recoveredMs === null ? Number.MAX_VALUE : one.unservedMs + lossesIn(one);
  if (all.length > MAX_KEPT) all.sort((a, b) => gravity(b) - gravity(a)).pop();
  return all.sort((a, b) => a.startMs - b.startMs);
}

/** Of parts that ran together. An outage is total only for as long as it was in every one. */
export function mergeOutages(parts: Outage[][]): Outage[] {
  const totalIn = (part: Outage[], outage: Outage) =>
    Math.max(0, ...part.map((one) => (areClose(one, outage) ? one.totalMs : 0)));
  return parts
    .flat()
    .reduce(withOutage, [])
    .map((one) => ({ ...one, totalMs: Math.min(...parts.map((part) => totalIn(part, one))) }));
}

export const longestOutage = (outages: Outage[]): Outage | undefined =>
  outages.toSorted((a, b) => b.unservedMs - a.unservedMs)[0];
