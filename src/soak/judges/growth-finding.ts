import type { Finding } from "../../core/finding.ts";
import { formatBytes, formatCount } from "../../core/units.ts";
import type { Resource, Unit } from "../../metrics/series.ts";
import { PROCESS_COUNT, STDIO_SERVERS } from "../sources/readings.ts";
import { duringLoad, unreadStretch } from "./coverage.ts";
import { type Growth, growthOf } from "./growth.ts";
import { inBlocks, roseLate, untested } from "./trend.ts";

/** What the load did to the server in an hour. */
interface Pace {
  loadEndMs: number;
  callsPerHour: number;
  /** Undefined where clients kept their sessions. */
  sessionsPerHour: number | undefined;
}

type NamedGrowth = Growth & { name: string; source: string };

const UNITS = {
  bytes: { id: "memory-growth", noun: "memory", format: formatBytes },
  count: { id: "handle-growth", noun: "handles", format: formatCount },
};
const GRAVITY: Growth["kind"][] = ["growing", "late", "released", "levelled", "flat"];
const SHORT_MS = 600e3;
const FIX =
  "End sessions that have been idle: most clients leave without DELETE. If a run with --abandon 0% grows too, look at what each call or session leaves behind.";
const STDIO_FIX =
  "Look at what each call leaves behind in the server: a list or cache with no limit, a listener, an open file or a child process.";

/** The gauges that are judged for growth. */
export const gaugesOf = ({ gauges }: Resource, unit: Unit): Resource["gauges"] =>
  gauges.filter((gauge) => gauge.unit === unit && gauge.name !== PROCESS_COUNT);

/** The worst of all the gauges in one unit. Short of a failure, all of them must have been read. */
export function growthFinding(unit: Unit, resources: Resource[], pace: Pace): Finding {
  const { id } = UNITS[unit];
  const judged = resources.map((resource) => judge(resource, unit, pace.loadEndMs));
  const [worst] = judged
    .flatMap(({ growths }) => growths)
    .sort((a, b) => GRAVITY.indexOf(a.kind) - GRAVITY.indexOf(b.kind) || b.perHour - a.perHour);
  const gap = judged.find((one) => one.gap)?.gap;
  if (gap && worst?.kind !== "growing")
    return untested(
      id,
      gap,
      "Check that it can be read throughout, and run for at least half a minute.",
    );
  if (worst) return describe(worst, unit, pace);
  const fix = "Say where to read it, with --server-metrics URL or --pid N.";
  return untested(id, "Nothing was given to read the server's resources from.", fix);
}

function judge(resource: Resource, unit: Unit, loadEndMs: number) {
  const { source, problem } = resource;
  const why = problem ? `: ${problem}` : "";
  const tooFew = (name: string) => `There are too few readings of ${name} from ${source}${why}.`;
  const processCount = processCountOf(resource, loadEndMs);
  const gauges = gaugesOf(resource, unit).map(({ name, processes }) => {
    const growths = processes
      .flatMap((points) => growthOf(points, loadEndMs, unit, processCount) ?? [])
      .map((growth): NamedGrowth => ({ ...growth, name, source }));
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
  // The last block may see stdio servers leave with their clients.
  const judged = inBlocks(duringLoad(points, loadEndMs))?.slice(0, -1).flat();
  return judged ? Math.min(...judged.map(([, count]) => count)) : 1;
}

function describe(growth: NamedGrowth, unit: Unit, pace: Pace): Finding {
  const { id, format } = UNITS[unit];
  const { kind, name, source, from, to, perHour, detectablePerHour, afterCoolDown } = growth;
  const [perThousandCalls, perThousandSessions] = [pace.callsPerHour, pace.sessionsPerHour].map(
    (count) => (count ? (1000 * perHour) / count : undefined),
  );
  const evidence = {
    ...{ from, to, perHour, perThousandCalls, perThousandSessions },
    ...{ detectablePerHour, afterCoolDown },
  };
  const went = `${name} of ${source} went from ${format(from)} to ${format(to)}`;
  if (kind === "late") return roseLate(id, went, evidence);
  if (kind === "flat" || kind === "levelled") {
    const how = kind === "levelled" ? " and levelled off, as a cache does" : "";
    const summary = `${went}${how}. Growth of ${format(detectablePerHour)} an hour would have shown.`;
    if (pace.loadEndMs >= SHORT_MS) return { id, status: "pass", summary, evidence };
    const fix = "A run this short rules out only a gross leak. Run for an hour or more.";
    return { id, status: "warn", summary, evidence, fix };
  }

  const rates = [
    `${format(perHour)} an hour`,
    perThousandCalls && `${format(perThousandCalls)} per 1,000 calls`,
    perThousandSessions && `${format(perThousandSessions)} per 1,000 sessions`,
  ];
  const cooled =
    afterCoolDown === undefined
      ? ""
      : ` It ${kind === "released" ? "came back to" : "did not come back, and stayed above"} ${format(afterCoolDown)} in the cool-down.`;
  const summary = `${went} and was still growing: ${rates.filter(Boolean).join(", ")}.${cooled}`;
  const fix = source === STDIO_SERVERS ? STDIO_FIX : FIX;
  return { id, status: kind === "released" ? "warn" : "fail", summary, evidence, fix };
}
