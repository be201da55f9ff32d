// That two steps are slow together shows nothing, since any slowdown does that. Here are three signs
// that one is the cause. Each gives a strength: luck shows as much once in e to that power.
import { sum } from "../core/numbers.ts";
import {
  ascending,
  carriedOver,
  countBelow,
  dot,
  inFlightAt,
  offMean,
  type StepCalls,
  unforetold,
} from "./step-calls.ts";

/** The search for the best bound multiplies its parameter by this, at most this often. */
const BOUND_SEARCH = { from: 0.02, factor: 1.4, tries: 20 };
/** Replies take a moment to reach us, so each end of a call's own time is left out. */
const EDGE = { share: 0.15, leastMs: 5 };
/** A stretch is silent if it has under this share of the replies that are its due. */
const SILENT_SHARE = 0.2;
/** A general slowdown can give a looser fit than this, and so can a few coincidences, which are left out. */
const FIT = { leastCorrelation: 0.5, leftOut: 2 };
/** A few calls can fit exactly by luck, so no fit counts as closer than this. */
const CLOSEST_FIT = 0.95;

export const effectOf = (cause: StepCalls, victim: StepCalls): number =>
  Math.max(jumpsAfter(cause, victim), fitTo(cause, victim), silenceDuring(cause, victim));

/**
 * The victim's latency jumps, from one call to the next, just when a call of the cause has begun
 * between them. When a call begins is our doing, so no trouble of the server's can line these up.
 */
function jumpsAfter(cause: StepCalls, { timed, jumps }: StepCalls): number {
  const { marks, reachMs, callsPerMs, medianMs } = cause;
  const scores = { begun: 0, running: 0 };
  let next = 0;
  const expected = timed.map(({ atMs }, at) => {
    const sinceMs = Math.max(timed[at - 1]?.atMs ?? atMs, atMs - reachMs);
    for (let mark = marks[next]; mark && mark[0] < atMs; mark = marks[++next]) {
      if (mark[0] < sinceMs) continue;
      const score = mark[1] * (jumps[at] as number);
      scores.begun += score;
      if (mark[0] + (mark[2] ?? medianMs) > atMs) scores.running += score;
    }
    return callsPerMs * (atMs - sinceMs);
  });
  // A step that only comes before the cause in a flow has begun as well, but has ended.
  const score = Math.min(scores.begun, scores.running);
  // Chernoff's bound for calls that begin at random. Unlike a bell curve, one coincidence does not move it.
  let [best, tilt] = [0, BOUND_SEARCH.from];
  for (let tries = 0; tries < BOUND_SEARCH.tries; tries++, tilt *= BOUND_SEARCH.factor) {
    const byLuck = expected.reduce(
      (total, calls, at) => total + calls * Math.expm1(tilt * (jumps[at] as number)),
      0,
    );
    if (!(tilt * score - byLuck > best)) break;
    best = tilt * score - byLuck;
  }
  return best;
}

/**
 * From call to call, the victim's latency closely follows how many of the cause's are in flight.
 * Those that outlast their usual time do not count, since any slowdown makes more of them.
 */
function fitTo(cause: StepCalls, victim: StepCalls): number {
  const counts = inFlightAt(cause, victim, cause.medianMs).map(Math.sqrt);
  const latencies = victim.timed.map(({ latencyMs }) => Math.sqrt(latencyMs));
  const carried = Math.max(carriedOver(counts), carriedOver(latencies));
  const [xs, ys] = [unforetold(counts, carried), unforetold(latencies, carried)];
  for (let left = 0; left < FIT.leftOut; left++) {
    const products = xs.map((x, at) => x * (ys[at] as number));
    const at = products.indexOf(Math.max(...products));
    for (const values of [xs, ys]) values.splice(at, 1);
  }
  const [x, y] = [offMean(xs), offMean(ys)];
  const correlation = Math.min(dot(x, y) / Math.sqrt(dot(x, x) * dot(y, y)), CLOSEST_FIT);
  return correlation > FIT.leastCorrelation
    ? (1 - x.length / 2) * Math.log(1 - correlation ** 2)
    : 0;
}

/**
 * The victim has calls waiting, and none is answered while a call of the cause does its own work,
 * which is the last of its time. This shows a blocked server even when it is never free.
 */
function silenceDuring(cause: StepCalls, { timed, spanMs }: StepCalls): number {
  const edgeMs = Math.max(EDGE.leastMs, EDGE.share * cause.ownMs);
  if (cause.ownMs <= 2 * edgeMs) return 0;
  const workedMs = timeWithin(
    ascending(cause.timed.map(({ atMs, latencyMs }) => atMs + latencyMs - edgeMs)),
    cause.ownMs - 2 * edgeMs,
  );
  let [answered, waitedMs] = [0, 0];
  for (const { atMs, latencyMs } of timed) {
    const untilEndMs = workedMs(atMs + latencyMs);
    waitedMs += untilEndMs - workedMs(atMs);
    if (workedMs(atMs + latencyMs + 1) > untilEndMs) answered++;
  }
  const due = Math.min(
    waitedMs / sum(timed.map(({ latencyMs }) => latencyMs)),
    workedMs(Infinity) / spanMs,
    1 - 2 * EDGE.share,
  );
  const seen = answered / timed.length;
  if (!(seen < SILENT_SHARE * due)) return 0;
  const surprise = (share: number, of: number) => (share > 0 ? share * Math.log(share / of) : 0);
  return timed.length * (surprise(seen, due) + surprise(1 - seen, 1 - due));
}

/** For stretches of one length that end at these times: how much time before an instant lies in any of them. */
function timeWithin(endsMs: Float64Array, lengthMs: number): (atMs: number) => number {
  const addedMs = endsMs.map((ms, at) => Math.min(lengthMs, ms - (endsMs[at - 1] ?? -Infinity)));
  const beforeMs = [0];
  for (const [at, ms] of addedMs.entries()) beforeMs.push((beforeMs[at] as number) + ms);
  return (atMs) => {
    const at = countBelow(endsMs, atMs);
    const partMs = at < endsMs.length ? (addedMs[at] ?? 0) - ((endsMs[at] ?? 0) - atMs) : 0;
    return (beforeMs[at] as number) + Math.max(0, partMs);
  };
}
