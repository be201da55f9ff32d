import { sum } from "../core/numbers.ts";
import { LEAST_CUT_AT_ONCE } from "../metrics/bursts.ts";
import { joined, type Outage, QUIET_MS } from "../metrics/outages.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import { type Change, turnover } from "./turnover.ts";

/** Trouble that lasts for more of the run than this is how the target always is. */
const CHRONIC_SHARE = 0.9;
/** One session can end for reasons of its own, unless it was the only one. */
const LEAST_SESSIONS = 2;

/** One restart, or several in quick succession. It has an outage, instances that left, or both. */
export interface Restart {
  atMs: number;
  outage?: Outage;
  left: Change[];
}

/** A restart shows as instances that gave way to others, or as connections and sessions that broke together. */
export function restartsIn(snapshot: Snapshot): Restart[] {
  const { left, came } = turnover(snapshot);
  const outages = withLateLosses(snapshot.outages);
  const outageAt = ({ atMs }: Change) =>
    outages.find(
      (one) => !isOneSteps(one) && atMs > one.startMs - QUIET_MS && atMs < one.endMs + QUIET_MS,
    );
  const looksLikeOne = restartTest(snapshot);

  const restarts = outages.flatMap((outage): Restart[] => {
    const gone = left.filter((one) => outageAt(one) === outage);
    const isRestart = (gone.length > 0 && came.length > 0) || looksLikeOne(outage);
    const atMs = outage.breaks?.firstMs ?? gone[0]?.atMs ?? outage.startMs;
    return isRestart ? [{ atMs, outage, left: gone }] : [];
  });
  // With no newcomer, the balancer may only have stopped choosing it.
  const quiet = came.length > 0 ? left.filter((one) => !outageAt(one)) : [];
  let last: Restart | undefined;
  for (const one of quiet) {
    if (last && one.atMs - (last.left.at(-1)?.atMs ?? 0) < QUIET_MS) last.left.push(one);
    else {
      last = { atMs: one.atMs, left: [one] };
      restarts.push(last);
    }
  }
  return restarts.sort((a, b) => a.atMs - b.atMs);
}

/** One step suffered while others were served and nothing broke, which is not how a restart shows. */
const isOneSteps = ({ step, breaks, totalMs, sessionsLost }: Outage): boolean =>
  step !== undefined && breaks === undefined && totalMs + sessionsLost === 0;

function restartTest({ outages, steps, clients, durationMs, notices }: Snapshot) {
  const wereCutAtOnce = ({ breaks }: Outage) => (breaks?.mostCutAtOnce ?? 0) >= LEAST_CUT_AT_ONCE;
  // Where calls are cut all the time, some are cut at once by chance.
  const areCutsRare =
    2 * sum(outages.filter(wereCutAtOnce).map(({ breaks }) => breaks?.callsCut ?? 0)) >
    sum(steps.map(({ failures }) => failures["stream-cut"]?.count ?? 0));
  return (outage: Outage): boolean => {
    const { breaks, startMs, endMs, recoveredMs, sessionsLost, handshakesLost } = outage;
    // Only a server that is there again can say that it does not know a session.
    const cameBack = recoveredMs !== null || (sessionsLost > 0 && handshakesLost === 0);
    if (!breaks || !cameBack || endMs - startMs > CHRONIC_SHARE * durationMs) return false;
    const lostTogether = sessionsLost >= Math.min(LEAST_SESSIONS, clients) && !notices.suspended;
    return (
      (lostTogether && breaks.aliveMs !== undefined) ||
      breaks.callsUnreached > 0 ||
      (wereCutAtOnce(outage) && areCutsRare)
    );
  };
}

/** A user learns of a lost session only at the next call, so one that was idle since an outage was lost in that. */
function withLateLosses(outages: Outage[]): Outage[] {
  const groups: [Outage, ...Outage[]][] = [];
  for (const outage of outages) {
    const { aliveMs = Infinity, callsCut = 0, callsUnreached = 0 } = outage.breaks ?? {};
    const earlier = groups.findLast(([first]) => first.breaks && aliveMs < first.endMs);
    if (earlier && callsCut + callsUnreached === 0) earlier.push(outage);
    else groups.push([outage]);
  }
  return groups.map(joined);
}
