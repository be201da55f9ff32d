// A saved result opens as it is. Only the shards of 0.1.0 need more, since merging judges them anew.
import { sum } from "../core/numbers.ts";
import { newOutage, type Outage, withOutage } from "../metrics/outages.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import { COHORTS } from "../metrics/timeline.ts";
import type { SavedPlan } from "./schema.ts";

/** Those kept what was lost apart from when nothing was served, and no step's calls over time. */
export function upgraded({ incidents, ...snapshot }: Snapshot): Snapshot {
  if (incidents === undefined) return snapshot;
  const losses = incidents.map(
    ({ lastFailureMs, ...lost }): Outage => ({
      ...newOutage(lost.startMs, lastFailureMs),
      ...lost,
    }),
  );
  const stretches = snapshot.outages.map((one): Outage => {
    const lengthMs = one.endMs - one.startMs;
    return { ...one, recoveredMs: one.endMs, unservedMs: lengthMs, totalMs: lengthMs };
  });
  const sessions = sum(incidents.map(({ sessionsLost }) => sessionsLost));
  // The run's windows are a lone step's own.
  const { widthMs, windows } = snapshot.timeline;
  const pooled = { widthMs, windows: windows.map((window) => ({ ...window, delayed: 0 })) };
  const loaded = { ...pooled, windows: pooled.windows.slice(0, snapshot.durationMs / widthMs) };
  return {
    ...snapshot,
    outages: [...losses, ...stretches].reduce(withOutage, []),
    lostSessions: { sessions, clients: Math.min(sessions, snapshot.clients) },
    steps: snapshot.steps.map((step, _, { length }) => ({
      ...step,
      cohorts: length === 1 ? COHORTS.merge([[loaded, 0]]) : undefined,
    })),
  };
}

/** Nor did they say which thresholds the user wrote, so none is asked for more proof than it was then. */
export const upgradedPlan = (plan: SavedPlan): SavedPlan => ({
  ...plan,
  defaults: plan.defaults ?? plan.thresholds,
});
