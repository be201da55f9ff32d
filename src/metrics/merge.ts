import type { NoticeKind } from "../core/notice.ts";
import { sum } from "../core/numbers.ts";
import { slowestOf } from "./call-details.ts";
import { MAX_EXAMPLES, mergeFailures } from "./failures.ts";
import { type Encoded, Histogram } from "./histogram.ts";
import { delayed, mergeOutages } from "./outages.ts";
import { mergeOverruns } from "./overruns.ts";
import { mergeRecentCalls } from "./recent-calls.ts";
import { byFigure, countCalls, type Snapshot, type StepSnapshot } from "./snapshot.ts";
import { mergeStreams } from "./streams.ts";
import { COHORTS, WINDOWS } from "./timeline.ts";
import { mergeOutcomes } from "./traits.ts";
import { joinTallies } from "./window-watch.ts";

/** Threads and shards run together, and the rounds of a comparison in turn. */
type Arrangement = "together" | "in turn";

const most = (values: number[]) => Math.max(...values);

/** Joins the parts of a run, each at its own place on the clock of the earliest. */
export function mergeSnapshots(given: Snapshot[], arrangement: Arrangement = "together"): Snapshot {
  const startedAt = given.map((part) => part.startedAt).sort()[0] ?? "";
  const offsetsMs = given.map((part) => Date.parse(part.startedAt) - Date.parse(startedAt) || 0);
  const parts = given.map((part, index) => onLaterClock(part, offsetsMs[index] ?? 0));
  const all = <T>(pick: (part: Snapshot) => T) => parts.map(pick);
  const isTogether = arrangement === "together";
  const [ofTime, atOnce] = isTogether ? [most, sum] : [sum, most];
  // A part that had no call to make saw neither an outage nor the end of one.
  const outages = parts.flatMap((part) => (part.steps.some(countCalls) ? [part.outages] : []));
  const tallies = parts.flatMap((part) => part.windowTallies ?? []);
  return {
    startedAt,
    durationMs: ofTime(all((part) => part.durationMs)),
    fillingMs: ofTime(all((part) => part.fillingMs)),
    complete: parts.every((part) => part.complete),
    unfinished: sum(all((part) => part.unfinished)),
    steps: mergeByName(parts.flatMap((part) => part.steps)),
    flows: mergeByName(parts.flatMap((part) => part.flows)),
    instances: mergeByName(parts.flatMap((part) => part.instances)),
    byClient: parts.some((part) => part.byClient)
      ? mergeByName(parts.flatMap((part) => part.byClient ?? []))
      : undefined,
    overruns: mergeOverruns(all((part) => part.overruns)),
    outcomes: parts.every((part) => part.outcomes)
      ? mergeOutcomes(
          parts.map((part, index) => [part.outcomes ?? [], offsetsMs[index] ?? 0]),
          isTogether,
        )
      : undefined,
    handshakes: {
      ok: sum(all((part) => part.handshakes.ok)),
      failures: mergeFailures(all((part) => part.handshakes.failures)),
      durations: mergeEncoded(all((part) => part.handshakes.durations)),
      failedDurations: mergeEncoded(all((part) => part.handshakes.failedDurations)),
      ownDelays: mergeEncoded(all((part) => part.handshakes.ownDelays)),
    },
    clients: atOnce(all((part) => part.clients)),
    traffic: {
      peakConnections: atOnce(all((part) => part.traffic.peakConnections)),
      bytesSent: sum(all((part) => part.traffic.bytesSent)),
      bytesReceived: sum(all((part) => part.traffic.bytesReceived)),
    },
    lockedOutMs: sum(all((part) => part.lockedOutMs)),
    stalledMs: Math.max(...all((part) => part.stalledMs)),
    starvedClients: atOnce(all((part) => part.starvedClients)),
    lostSessions: {
      sessions: sum(all((part) => part.lostSessions.sessions)),
      clients: atOnce(all((part) => part.lostSessions.clients)),
    },
    outages: isTogether ? mergeOutages(outages) : outages.flat(),
    sleptMs: ofTime(all((part) => part.sleptMs)),
    streams: mergeStreams(
      parts.flatMap((part) => part.streams ?? []),
      atOnce,
    ),
    windowTallies: isTogether ? tallies : joinTallies(tallies),
    // Each shard may watch other processes, so a leak may show in only one.
    resources: parts.some((part) => part.resources)
      ? parts.flatMap((part) => part.resources ?? [])
      : undefined,
    timeline: WINDOWS.merge(parts.map((part, index) => [part.timeline, offsetsMs[index] ?? 0])),
    notices: mergeNotices(all((part) => part.notices)),
    recentCalls: mergeRecentCalls(parts.map((part, at) => [part.recentCalls, offsetsMs[at] ?? 0])),
    generator: {
      lag: mergeEncoded(all((part) => part.generator.lag)),
      loopDelay: mergeEncoded(all((part) => part.generator.loopDelay)),
      busyShare: most(all((part) => part.generator.busyShare)),
      cpuMs: sum(all((part) => part.generator.cpuMs)),
      peakInFlight: atOnce(all((part) => part.generator.peakInFlight)),
      longestStallMs: most(all((part) => part.generator.longestStallMs)),
    },
  };
}

/** A part's events on a clock that began `byMs` before its own. */
function onLaterClock(part: Snapshot, byMs: number): Snapshot {
  const { outages, steps, instances, streams } = part;
  return {
    ...part,
    outages: outages.map((one) => delayed(one, byMs)),
    steps: steps.map((step) => ({
      ...step,
      cohorts: step.cohorts && COHORTS.merge([[step.cohorts, byMs]]),
    })),
    instances: instances.map(({ answered, ...instance }) => ({
      ...instance,
      answered: answered && { firstMs: answered.firstMs + byMs, lastMs: answered.lastMs + byMs },
    })),
    streams: streams && {
      ...streams,
      drops: streams.drops.map((drop) => ({ ...drop, atMs: drop.atMs + byMs })),
      open: streams.open.map(([atMs, count]) => [atMs + byMs, count]),
    },
  };
}

export const mergeSteps = (name: string, steps: StepSnapshot[]): StepSnapshot => ({
  name,
  ok: sum(steps.map((step) => step.ok)),
  cancelled: sum(steps.map((step) => step.cancelled)),
  okInside: sum(steps.map((step) => step.okInside)),
  okOnTime: sum(steps.map((step) => step.okOnTime)),
  failures: mergeFailures(steps.map((step) => step.failures)),
  figures: byFigure((figure) => mergeEncoded(steps.map((step) => step.figures[figure]))),
  failedFigures: byFigure((figure) =>
    mergeEncoded(steps.map((step) => step.failedFigures[figure])),
  ),
  slowest: steps.some((step) => step.slowest)
    ? slowestOf(steps.flatMap((step) => step.slowest ?? []))
    : undefined,
  ownDelays: mergeEncoded(steps.map((step) => step.ownDelays)),
  sizes: mergeEncoded(steps.map((step) => step.sizes ?? null)) ?? undefined,
  tasksAccepted: mergeEncoded(steps.map((step) => step.tasksAccepted ?? null)) ?? undefined,
  taskPolls: mergeEncoded(steps.map((step) => step.taskPolls ?? null)) ?? undefined,
  held: mergeEncoded(steps.map((step) => step.held ?? null)) ?? undefined,
  cohorts: steps.every((step) => step.cohorts)
    ? COHORTS.merge(steps.map(({ cohorts = COHORTS.create() }) => [cohorts, 0]))
    : undefined,
  answered: spanOf(steps.flatMap((step) => step.answered ?? [])),
});

const spanOf = (spans: NonNullable<StepSnapshot["answered"]>[]): StepSnapshot["answered"] =>
  spans[0] && {
    firstMs: Math.min(...spans.map((one) => one.firstMs)),
    lastMs: most(spans.map((one) => one.lastMs)),
  };

const mergeByName = (steps: StepSnapshot[]): StepSnapshot[] =>
  [...new Set(steps.map((step) => step.name))].map((name) =>
    mergeSteps(
      name,
      steps.filter((step) => step.name === name),
    ),
  );

function mergeNotices(parts: Snapshot["notices"][]): Snapshot["notices"] {
  const kinds = new Set(parts.flatMap((part) => Object.keys(part) as NoticeKind[]));
  return Object.fromEntries(
    [...kinds].map((kind) => {
      const all = parts.flatMap((part) => part[kind] ?? []);
      const examples = all.flatMap((one) => one.examples).slice(0, MAX_EXAMPLES);
      return [kind, { count: sum(all.map((one) => one.count)), examples }];
    }),
  );
}

function mergeEncoded(parts: Encoded[]): Encoded {
  const filled = parts.filter((part) => part !== null);
  return filled.length > 1 ? Histogram.of(...filled).encode() : (filled[0] ?? null);
}
