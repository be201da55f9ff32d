import type { Finding } from "../../core/finding.ts";
import { sum } from "../../core/numbers.ts";
import { formatBytes, formatCount, formatMs } from "../../core/units.ts";
import { gaugeTitle } from "../../metrics/gauge-titles.ts";
import type { Point, Resource, Unit } from "../../metrics/series.ts";
import { PROCESS_COUNT } from "../sources/readings.ts";
import { duringLoad, unreadStretch, withoutCopies } from "./coverage.ts";
import { GROWTH_KINDS, type Growth, growthOf } from "./growth.ts";
import { warmUpMs } from "./trend.ts";
import { notAskedFor, untested } from "./untested.ts";

/** What the load did to the server in an hour. */
interface Pace {
  loadEndMs: number;
  callsPerHour: number;
  /** Undefined where clients kept their sessions. */
  sessionsPerHour: number | undefined;
  /** Clients still come and go, but there is no session to end. */
  isStateless?: boolean | undefined;
}

type NamedGrowth = Growth & { name: string; source: string; resource: Resource };

const UNITS = {
  bytes: { id: "memory-growth", noun: "memory", format: formatBytes },
  count: { id: "handle-growth", noun: "handles", format: formatCount },
};
/** In less time a leak of the size that matters in production stays under the limit. */
const SHORT_MS = 600e3;
/** A process that gains less than this share of the worst one's rise does not have its leak. */
const REPLICA_SHARE = 0.25;
const FIXES = {
  calls:
    "Look at what each call leaves behind in the server: a list or cache with no limit, a listener, an open file or a child process.",
  either:
    "End sessions that have been idle: most clients leave without DELETE. If a run with --abandon 0% grows too, look at what each call or session leaves behind.",
  levelled:
    "That may be a cache that has filled, or a leak that grows in steps. Soak the same server again now that it is warm, or give a --warmup that outlasts the rise.",
};

/** The gauges that are judged for growth. */
const gaugesOf = ({ gauges }: Resource, unit: Unit): Resource["gauges"] =>
  gauges.filter((gauge) => gauge.unit === unit && gauge.name !== PROCESS_COUNT);

/** The worst of all the gauges in one unit. Short of a failure, all of them must have been read. */
export function growthFinding(unit: Unit, resources: Resource[], pace: Pace): Finding {
  const { id } = UNITS[unit];
  const judged = resources.map((resource) => judge(resource, unit, pace.loadEndMs));
  const growths = judged
    .flatMap((one) => one.growths)
    .sort(
      (a, b) =>
        GROWTH_KINDS.indexOf(a.kind) - GROWTH_KINDS.indexOf(b.kind) || b.perHour - a.perHour,
    );
  const [worst] = growths;
  const gap = judged.find((one) => one.gap)?.gap;
  // Not every source has handles.
  if (gap && unit === "count" && resources.every((one) => gaugesOf(one, unit).length === 0))
    return notAskedFor(id, gap);
  const mixed = resources.find(({ isMixed }) => isMixed);
  if (mixed && worst?.kind !== "growing")
    return untested(
      id,
      `Several processes take turns to answer at ${mixed.source}, so a leak in one would not show.`,
      "Give --server-metrics once for each instance, at its own address.",
    );
  if (gap && worst?.kind !== "growing")
    return untested(
      id,
      gap,
      "Check that it can be read throughout, and run for at least half a minute.",
    );
  if (worst) return describe(worst, alongside(worst, growths), unit, pace);
  const fix = "Say where to read it, with --server-metrics URL or --pid N.";
  return notAskedFor(
    id,
    "The server's memory and handles were not read, so a leak would not show.",
    fix,
  );
}

function judge(resource: Resource, unit: Unit, loadEndMs: number) {
  const { source, problem } = resource;
  const why = problem ? `: ${problem}` : "";
  const tooFew = (name: string) => `There are too few readings of ${name} from ${source}${why}.`;
  const processCount = processCountOf(resource, loadEndMs);
  const gauges = gaugesOf(resource, unit).map(({ name, processes }) => {
    const growths = processes
      .flatMap((points) => growthOf(points, loadEndMs, unit, processCount) ?? [])
      .map((growth): NamedGrowth => ({ ...growth, name, source, resource }));
    const stretch = unreadStretch(processes.flat(), loadEndMs);
    const unread = stretch && `There are no readings of ${name} of ${source} ${stretch}${why}.`;
    return { growths, gap: growths.length === 0 ? tooFew(name) : unread };
  });
  return {
    growths: gauges.flatMap(({ growths }) => growths),
    gap: gauges.length === 0 ? tooFew(UNITS[unit].noun) : gauges.find(({ gap }) => gap)?.gap,
  };
}

/** The fewest that ran after the warm-up, so that leaked processes earn no allowance. */
function processCountOf({ gauges }: Resource, loadEndMs: number): number {
  const points = gauges.find(({ name }) => name === PROCESS_COUNT)?.processes.flat() ?? [];
  // The last readings may see stdio servers leave with their clients.
  const settled = duringLoad(points, loadEndMs - warmUpMs(loadEndMs)).filter(
    ([atMs]) => atMs >= warmUpMs(loadEndMs),
  );
  return settled.length > 0 ? Math.min(...settled.map(([, count]) => count)) : 1;
}

/** Replicas share the calls, so a call's cost is what all of them gained at the time. */
function alongside(worst: NamedGrowth, growths: NamedGrowth[]): NamedGrowth[] {
  const resources = withoutCopies(growths.map(({ resource }) => resource));
  return growths.filter(
    (one) =>
      one !== worst &&
      one.name === worst.name &&
      resources.includes(one.resource) &&
      one.perHour > REPLICA_SHARE * worst.perHour &&
      one.from[0] < worst.to[0] &&
      one.to[0] > worst.from[0],
  );
}

function describe(growth: NamedGrowth, others: NamedGrowth[], unit: Unit, pace: Pace): Finding {
  const { id, format } = UNITS[unit];
  const { kind, name, source, from, to, perHour, limit, most, afterCoolDown } = growth;
  const allPerHour = sum([growth, ...others].map((one) => one.perHour));
  const [perThousandCalls, perThousandSessions] = [pace.callsPerHour, pace.sessionsPerHour].map(
    (count) => (count ? (1000 * allPerHour) / count : undefined),
  );
  const detectablePerHour = (2 * limit * 3600e3) / pace.loadEndMs;
  const evidence = {
    ...{ from: from[1], to: to[1], perHour, perThousandCalls, perThousandSessions },
    ...{ detectablePerHour, afterCoolDown },
  };
  const shown = ([atMs, value]: Point) => `${format(value)} at ${formatMs(atMs)}`;
  const went = `${gaugeTitle(name)} of ${source} went from ${shown(from)} to ${shown(to)}`;
  const finding = (status: Finding["status"], rest: string, fix?: string): Finding => ({
    ...{ id, status, summary: went + rest, evidence, ...(fix && { fix }) },
  });
  const stayed = afterCoolDown === undefined ? "" : " It did not come back in the cool-down.";
  switch (kind) {
    case "flat": {
      const seen = `. Growth of ${format(detectablePerHour)} an hour would have shown.`;
      return pace.loadEndMs >= SHORT_MS
        ? finding("pass", seen)
        : finding(
            "warn",
            seen,
            "A run this short rules out only a gross leak. Run for an hour or more.",
          );
    }
    case "released":
      return finding("warn", `, and came back to ${format(afterCoolDown ?? 0)} in the cool-down.`);
    case "unclear":
      return finding(
        "not-tested",
        `, amid noise that could hide a rise of ${format(most)}.`,
        "Run for longer.",
      );
    case "late":
      return finding(
        "not-tested",
        `, too late to tell whether it lasts.${stayed}`,
        "Run for longer.",
      );
    case "levelled":
      return finding("not-tested", `, and then stayed level.${stayed}`, FIXES.levelled);
    case "growing": {
      const byCalls = `${format(perThousandCalls ?? 0)} per 1,000 calls`;
      const visits = pace.isStateless ? "clients" : "sessions";
      const cause = perThousandSessions
        ? `That is ${byCalls} or ${format(perThousandSessions)} per 1,000 ${visits}: to see which of the two leaks, run again with another --session-flows.`
        : `No session came or went, so calls or time alone cause it: ${byCalls}.`;
      const together =
        others.length > 0
          ? ` ${others.length + 1} processes grew, by ${format(allPerHour)} an hour in all.`
          : "";
      const rest = `, and was still growing by ${format(perHour)} an hour.${together} ${cause}${stayed}`;
      const mayBeSessions = perThousandSessions && !pace.isStateless;
      return finding("fail", rest, mayBeSessions ? FIXES.either : FIXES.calls);
    }
  }
}
