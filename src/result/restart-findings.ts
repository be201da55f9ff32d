import type { KnownRestart } from "../causes/failure-pattern.ts";
import { describeFates, fatesAfter } from "../clients/recovery.ts";
import type { Finding } from "../core/finding.ts";
import { sum } from "../core/numbers.ts";
import { counted, formatCount, formatMs } from "../core/units.ts";
import { type Breaks, newBreaks } from "../metrics/breaks.ts";
import { type Outage, QUIET_MS } from "../metrics/outages.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import { callsIn, type Window } from "../metrics/timeline.ts";
import { type Restart, restartsIn } from "./restarts.ts";

/** More would not fit a sentence. */
const MAX_NAMED = 4;

/** In standard errors. It is short, since a restart that is cleared by mistake is the worse fault. */
const USUAL_REACH = 2;

const ADVICE = {
  drain:
    "Take an instance out of the balancer, and let its calls end, before you stop it. Have its successor ready first.",
  sessions:
    "Draining does not save a session: keep sessions where every instance can read them, or serve without any.",
};

/** What users met in each restart. The verdict on it is left to the thresholds, `availability` and `lost-sessions`. */
export function restartFindings(snapshot: Snapshot, areLossesExplained = false): Finding[] {
  const restarts = restartsIn(snapshot);
  return restarts.flatMap((restart, index) => {
    const { atMs, outage, left } = restart;
    const { callsCut = 0, callsUnreached = 0 } = outage?.breaks ?? {};
    if (areLossesExplained && left.length + callsCut + callsUnreached === 0) return [];
    const { evidence, ...said } = outage
      ? harm(outage, atMs, snapshot)
      : quietChange(restart, restarts, snapshot);
    return {
      id: idAt(index),
      ...said,
      summary: `${heading(restart)} ${said.summary}`,
      evidence: { atMs: Math.round(atMs), instances: left.map(({ name }) => name), ...evidence },
    };
  });
}

const idAt = (index: number) => `restart-${index + 1}`;

/** Those that did harm, so that the failures in them are not explained a second time. */
export const knownRestarts = (snapshot: Snapshot): KnownRestart[] =>
  restartsIn(snapshot).flatMap(({ atMs, outage }, index) => {
    const cutAtOnce = outage?.breaks?.mostCutAtOnce ?? 0;
    return outage ? { id: idAt(index), fromMs: atMs, toMs: outage.endMs, cutAtOnce } : [];
  });

function heading({ atMs, left, outage }: Restart): string {
  const at = formatMs(Math.max(0, atMs));
  if (left.length === 0) {
    const { callsCut = 0, callsUnreached = 0 } = outage?.breaks ?? {};
    return `A likely restart at ${at}${callsCut + callsUnreached > 0 ? "" : ", unless sessions expired"}.`;
  }
  const names = left.slice(0, MAX_NAMED).map(({ name }) => name);
  const more = left.length > names.length ? ` and ${left.length - names.length} more` : "";
  return `A restart at ${at} stopped the instance${names.length > 1 ? "s" : ""} ${names.join(", ")}${more}.`;
}

function harm(outage: Outage, atMs: number, { timeline }: Snapshot): Omit<Finding, "id"> {
  const { sessionsLost, recoveredMs, totalMs, isStall, breaks = newBreaks(atMs) } = outage;
  const { callsCut, callsUnreached, reconnects, reconnectedMs = atMs } = breaks;
  const otherCalls = outage.callsLost - callsCut - callsUnreached;
  const servedAgainMs = recoveredMs === null ? null : Math.max(recoveredMs, reconnectedMs) - atMs;
  // A client whose connection broke found the server out of reach, if only for that moment.
  const hasBroken = callsCut + callsUnreached > 0;
  const downMs = Math.max(isStall ? 0 : outage.unservedMs, hasBroken ? 1 : 0);
  const fates = fatesAfter({ isSessionLost: sessionsLost > 0, downMs });
  const losses = [
    `${counted(callsCut, "call")} cut in flight`,
    callsUnreached > 0 && `${formatCount(callsUnreached)} found no server`,
    otherCalls > 0 && `${formatCount(otherCalls)} failed in other ways`,
    `${counted(sessionsLost, "session")} lost`,
  ];
  const { excused } = tally(windowsNear(timeline, atMs, outage.endMs));
  const sentences = [
    `${losses.filter(Boolean).join(", ")}.`,
    excused > 0 &&
      `That leaves out ${counted(excused, "failure")} that a stall of our own may explain.`,
    // Slow calls leave gaps between successes anyway, so this needs a call that found no server.
    totalMs > 0 && callsUnreached > 0 && `No call succeeded for ${formatMs(totalMs)}.`,
    servedAgainMs === null
      ? "Some were never served again."
      : `Served again after ${formatMs(servedAgainMs)}.`,
    storm(breaks),
    sessionsLost > 0 || downMs > 0 ? describeFates(fates) : "No client would have stayed broken.",
  ];
  const fix = [
    (hasBroken || sessionsLost === 0) && ADVICE.drain,
    sessionsLost > 0 && ADVICE.sessions,
  ];
  return {
    status: "warn",
    summary: sentences.filter(Boolean).join(" "),
    evidence: {
      ...{ callsFailed: outage.callsLost, callsCut, sessionsLost, reconnects },
      ...{ servedAgainMs: servedAgainMs && Math.round(servedAgainMs), stayBroken: fates.broken },
    },
    fix: fix.filter(Boolean).join(" "),
  };
}

function storm({ reconnects, firstMs, reconnectedMs = firstMs, slowestReconnectMs }: Breaks) {
  if (reconnects === 0) return undefined;
  const within = formatMs(reconnectedMs - firstMs);
  return `Reconnecting took ${counted(reconnects, "handshake")} within ${within}, the slowest ${formatMs(slowestReconnectMs)}.`;
}

/** Too few failures to make an outage may still be the restart's, so any beyond the usual are owned up to. */
function quietChange(
  restart: Restart,
  all: Restart[],
  { timeline }: Snapshot,
): Omit<Finding, "id"> {
  const around = ({ atMs, outage, left }: Restart) =>
    windowsNear(timeline, atMs, outage?.endMs ?? left.at(-1)?.atMs ?? atMs);
  const { calls, failed: callsFailed, excused } = tally(around(restart));
  const troubled = new Set(all.flatMap(around));
  const calm = tally(timeline.windows.filter((one) => !troubled.has(one)));
  const usual = (calls * calm.failed) / (calm.calls || 1);
  const failed = `${counted(callsFailed, "call")} failed at about that time`;
  const evidence = { callsFailed, sessionsLost: 0, reconnects: 0 };
  if (callsFailed === 0)
    return {
      status: "pass",
      summary: "No call failed and no session was lost, so no client had to reconnect.",
      evidence: { ...evidence, callsCut: 0, servedAgainMs: 0, stayBroken: [] },
    };
  if (usual >= 1 && callsFailed <= usual + USUAL_REACH * Math.sqrt(usual))
    return { status: "pass", summary: `${failed}, which is usual for this run.`, evidence };
  if (excused > 0)
    return {
      status: "warn",
      summary: `${failed}, and a stall of our own may explain some.`,
      evidence,
    };
  return { status: "warn", summary: `${failed}.`, evidence, fix: ADVICE.drain };
}

/** From one instant until soon after another. */
const windowsNear = ({ widthMs, windows }: Snapshot["timeline"], fromMs: number, toMs: number) =>
  windows.slice(Math.max(0, Math.floor(fromMs / widthMs)), Math.ceil((toMs + QUIET_MS) / widthMs));

const tally = (windows: Window[]) => ({
  calls: sum(windows.map(callsIn)),
  failed: sum(windows.map((one) => one.failed)),
  excused: sum(windows.map((one) => one.excused)),
});
