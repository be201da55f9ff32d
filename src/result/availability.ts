import { playedBy, profilesWith } from "../clients/known.ts";
import { describeFates, fatesAfter } from "../clients/recovery.ts";
import type { Finding } from "../core/finding.ts";
import { sum } from "../core/numbers.ts";
import { counted, formatCount, formatMs, formatShare } from "../core/units.ts";
import { LONG_STALL_MS } from "../metrics/availability.ts";
import { countFailures } from "../metrics/failures.ts";
import { type Measured, observe, outageWords } from "../metrics/observation.ts";
import { longestOutage, MAX_OUTAGE_MS, type Outage } from "../metrics/outages.ts";
import { allowedErrorShare, holds, type Threshold } from "../metrics/threshold.ts";
import type { Load } from "../scenario/plan.ts";

const limitsOutages = ({ metric, operator }: Threshold): boolean =>
  metric.kind === "outage" && operator[0] === "<";

/** Whether every client and every step was served, over time. */
export function availability(measured: Measured, load: Load, thresholds: Threshold[]): Finding {
  const { snapshot, calls } = measured;
  const { outages, durationMs, clients, starvedClients, complete } = snapshot;
  const shareOfRun = (lengthOf: (outage: Outage) => number) =>
    sum(outages.map((one) => Math.min(lengthOf(one), Math.max(0, durationMs - one.startMs)))) /
    Math.max(1, durationMs);
  // Only a few clients ping, so a stall of everything is counted for all of them.
  const lockedOutShare = Math.max(
    snapshot.lockedOutMs / Math.max(1, clients * durationMs),
    shareOfRun(({ totalMs }) => (totalMs >= LONG_STALL_MS ? totalMs : 0)),
  );
  const longest = longestOutage(outages);
  const longestMs = longest?.unservedMs ?? 0;
  const finding = (status: Finding["status"], summary: string, fix?: string): Finding => ({
    ...{ id: "availability", status, summary, ...(fix && { fix }) },
    evidence: { longestOutageMs: Math.round(longestMs), lockedOutShare },
  });

  // A user's own `outage` threshold says how much downtime is acceptable.
  const isLimitGiven = thresholds.some(limitsOutages);
  const allowedShare =
    allowedErrorShare(thresholds) + (isLimitGiven ? shareOfRun((one) => one.unservedMs) : 0);
  // A client that waits for each reply makes no other call, so no share of calls would show it.
  const hasStarved = starvedClients > 0 && load.rate === undefined && !isLimitGiven;
  const endless = outages.find((one) => complete && one.recoveredMs === null && one.unservedMs > 0);
  const reachedTarget = countFailures(calls.failures) > excusedIn(measured);
  const faults = [
    calls.ok === 0 && reachedTarget && "No call succeeded.",
    longestMs >= MAX_OUTAGE_MS && !isLimitGiven && calls.ok > 0 && `${outageWords(longest)}.`,
    endless && calls.ok > 0 && `An outage that began at ${formatMs(endless.startMs)} never ended.`,
    (hasStarved || lockedOutShare > allowedShare) &&
      (starvedClients > 0
        ? `${formatCount(starvedClients)} of ${counted(clients, "client")} went unserved for most of the run.`
        : `Clients went unserved for ${formatShare(lockedOutShare)} of their time.`),
  ].filter(Boolean);
  if (faults.length > 0) return finding("fail", faults.join(" "));
  if (calls.ok > 0) return finding("pass", `${outageWords(longest)}.`);
  return finding(
    "not-tested",
    "No call reached the target in the time that was measured.",
    complete ? "The run is too short for its calls or its pauses. Give a longer --duration." : "",
  );
}

const excusedIn = ({ calls }: Measured): number =>
  sum(Object.values(calls.failures).map(({ excused = 0 }) => excused));

/** We open another session to go on measuring, but several real clients never do. */
export function lostSessions(
  measured: Measured,
  thresholds: Threshold[],
  load: Load,
): Finding | undefined {
  const { lostSessions: lost, clients, notices } = measured.snapshot;
  if (lost.sessions === 0) return undefined;
  const isAllowed = thresholds.some((threshold) => {
    const { metric, scope, operator } = threshold;
    const countsThem =
      metric.kind === "errors" && metric.of === "session-lost" && operator[0] === "<";
    if (!countsThem || scope) return limitsOutages(threshold);
    return holds(threshold, observe(threshold, measured).value ?? 0);
  });
  const times = lost.sessions > lost.clients ? `, ${counted(lost.sessions, "time")} in all` : "";
  const said = `${formatCount(lost.clients)} of ${counted(clients, "client")} lost their session${times}`;
  const fates = load.as
    ? describeFates(fatesAfter({ isSessionLost: true }, playedBy(load)))
    : `We opened new ones, but not every client does. ${describeFates(fatesAfter({ isSessionLost: true }, profilesWith(load.profiles)))}`;
  const [status, summary]: [Finding["status"], string] = isAllowed
    ? ["warn", `${said}, which a threshold allows.`]
    : notices.suspended
      ? ["not-tested", `${said}, but a stall of our own may have let it expire.`]
      : ["fail", `${said}. ${fates}`];
  return {
    ...{ id: "lost-sessions", status, summary },
    evidence: { count: lost.sessions, clients: lost.clients },
    fix: 'Keep sessions where every instance can read them, or serve without any. `mcp-soak check` shows whether a balancer misroutes them or they expire. To accept the loss, assert "errors.session-lost < N" or "outage < 10s".',
  };
}
