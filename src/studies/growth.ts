import type { Finding } from "../core/finding.ts";
import { counted, formatBytes, formatCount, formatMs } from "../core/units.ts";
import type { Point, Resource } from "../metrics/series.ts";
import { PROCESS_COUNT, STDIO_SERVERS } from "./readings.ts";
import {
  BLOCKS,
  BLOCKS_APART,
  GROSS_MULTIPLE,
  inBlocks,
  roseLate,
  steps,
  trendOf,
} from "./trend.ts";

type Unit = Resource["gauges"][0]["unit"];

const HOUR_MS = 3600e3;
const MB = 2 ** 20;
/** Each process's heap finds its size in about this much, however sound the program. */
const SETTLING_BYTES = 40 * MB;
/** How much of the load may go unread, at its end and anywhere else. A slow reply is no gap. */
const GAP = { endShare: 0.05, share: 0.1, leastMs: 3000 };
const LAST_READINGS = 3;

export interface Growth {
  kind: "growing" | "late" | "released" | "levelled" | "flat";
  from: number;
  to: number;
  perHour: number;
  detectablePerHour: number;
  /** The lowest reading after the load, where there was a cool-down. */
  afterwards: number | undefined;
}

const duringLoad = (points: Point[], loadEndMs: number) =>
  points.filter(([atMs]) => atMs >= 0 && atMs <= loadEndMs);
const valuesOf = (points: Point[]) => points.map(([, value]) => value);

/** The first long stretch of the load without a reading, in words. */
function unreadStretch(points: Point[], loadEndMs: number): string | undefined {
  const readMs = duringLoad(points, loadEndMs)
    .map(([atMs]) => atMs)
    .sort((a, b) => a - b);
  let fromMs = 0;
  for (const [index, toMs] of [...readMs, loadEndMs].entries()) {
    const isEnd = index === readMs.length;
    if (toMs - fromMs > Math.max(GAP.leastMs, loadEndMs * (isEnd ? GAP.endShare : GAP.share)))
      return `from ${fromMs === 0 ? "the start" : formatMs(fromMs)} to ${isEnd ? "the end of the load" : formatMs(toMs)}`;
    fromMs = toMs;
  }
  return undefined;
}

/** The gauges that are judged for growth. */
export const gaugesOf = ({ gauges }: Resource, unit: Unit): Resource["gauges"] =>
  gauges.filter((gauge) => gauge.unit === unit && gauge.name !== PROCESS_COUNT);

/** The fewest that ran after the warm-up, so that leaked processes earn no allowance. */
function processCountOf({ gauges }: Resource, loadEndMs: number): number {
  const points = gauges.find(({ name }) => name === PROCESS_COUNT)?.processes.flat() ?? [];
  const blocks = inBlocks(duringLoad(points, loadEndMs));
  // The last block may see stdio servers leave with their clients.
  return blocks ? Math.min(...valuesOf(blocks.slice(0, -1).flat())) : 1;
}

/** How one process's readings moved during the load. Undefined where they are too few. */
export function growthOf(
  points: Point[],
  loadEndMs: number,
  unit: Unit,
  processCount = 1,
): Growth | undefined {
  const blocks = inBlocks(duringLoad(points, loadEndMs));
  if (blocks === undefined) return undefined;
  // Garbage collection makes saw teeth, and only their lowest points are memory in use.
  const floors = blocks.map((block) => Math.min(...block.map(([, value]) => value)));
  const spanMs =
    (((blocks.at(-1)?.at(-1)?.[0] ?? 0) - (blocks[0]?.[0]?.[0] ?? 0)) * BLOCKS_APART) / BLOCKS;
  // Teeth longer than a block show as a fall, and a rise must then beat a whole tooth.
  const tooth = -Math.min(0, ...steps(floors));
  const least = (from: number) =>
    Math.max(
      1.5 * tooth,
      unit === "bytes"
        ? Math.max(processCount * SETTLING_BYTES, 0.1 * from)
        : Math.max(10, 0.2 * from),
    );
  const { from, to, detectable, isRising, isInDoubt } = trendOf(floors, least);

  const lateRise = (floors.at(-1) ?? 0) - (floors.at(-5) ?? 0);
  const hasLevelled = lateRise / 4 < (0.3 * (to - from)) / BLOCKS_APART;
  const cooling = points.filter(([atMs]) => atMs > loadEndMs).map(([, value]) => value);
  const afterwards = cooling.length > 1 ? Math.min(...cooling) : undefined;
  const wasReleased = afterwards !== undefined && afterwards < from + (to - from) / 4;
  // The floors miss a jump in the last blocks. It must clear every earlier peak, which no saw tooth does.
  const end = Math.min(...valuesOf(blocks.flat().slice(-LAST_READINGS)));
  const peak = Math.max(...valuesOf(blocks.slice(0, -2).flat()));
  const hasJumped = Math.min(end, afterwards ?? end) - peak > 2 * least(to);

  let kind: Growth["kind"] = "flat";
  if (isRising && !hasLevelled) kind = wasReleased ? "released" : "growing";
  else if (hasJumped) kind = "late";
  else if (isRising || isInDoubt) {
    if (hasLevelled && lateRise < GROSS_MULTIPLE * least(from)) kind = "levelled";
    else kind = "late";
  }
  return {
    kind,
    from,
    to: kind === "late" && hasJumped ? end : to,
    perHour: ((to - from) * HOUR_MS) / spanMs,
    detectablePerHour: (detectable * HOUR_MS) / spanMs,
    afterwards,
  };
}

/** What the load did to the server in an hour. */
export interface Pace {
  loadEndMs: number;
  callsPerHour: number;
  /** Undefined where clients kept their sessions. */
  sessionsPerHour: number | undefined;
}

const GRAVITY: Growth["kind"][] = ["growing", "late", "released", "levelled", "flat"];
const FIX =
  "End sessions that have been idle: most clients leave without DELETE. If a run with --abandon 0% grows too, look at what each call or session leaves behind.";
const STDIO_FIX =
  "Look at what each call leaves behind in the server: a list or cache with no limit, a listener, an open file or a child process.";

export function growthFinding(unit: Unit, resources: Resource[], pace: Pace): Finding {
  const id = unit === "bytes" ? "memory-growth" : "handle-growth";
  const judged = resources.map((resource) => {
    const { source, problem } = resource;
    const own = gaugesOf(resource, unit);
    const processCount = processCountOf(resource, pace.loadEndMs);
    const growths = own.map(({ name, processes }) => ({
      name,
      found: processes.flatMap(
        (points) => growthOf(points, pace.loadEndMs, unit, processCount) ?? [],
      ),
      stretch: unreadStretch(processes.flat(), pace.loadEndMs),
    }));
    const unread = growths.length === 0 || growths.some(({ found }) => found.length === 0);
    const what =
      growths.find(({ found }) => found.length === 0)?.name ??
      (unit === "bytes" ? "memory" : "handles");
    const patchy = growths.find(({ stretch }) => stretch);
    const why = problem ? `: ${problem}` : "";
    return {
      growths: growths.flatMap(({ name, found }) =>
        found.map((growth) => ({ ...growth, source, label: `${name} of ${source}` })),
      ),
      gap: unread
        ? `There are too few readings of ${what} from ${source}${why}.`
        : patchy && `There are no readings of ${patchy.name} of ${source} ${patchy.stretch}${why}.`,
    };
  });
  const [worst] = judged
    .flatMap(({ growths }) => growths)
    .sort((a, b) => GRAVITY.indexOf(a.kind) - GRAVITY.indexOf(b.kind) || b.perHour - a.perHour);
  const gap = judged.find((one) => one.gap)?.gap;
  if (worst === undefined || (gap && worst.kind !== "growing")) {
    const fix =
      resources.length === 0
        ? "Say where to read it, with --server-metrics URL or --pid N."
        : "Check that it can be read throughout, and run for at least half a minute.";
    return {
      id,
      status: "not-tested",
      summary: gap || "Nothing was given to read the server's resources from.",
      evidence: {},
      fix,
    };
  }

  const { kind, label, from, to, perHour, detectablePerHour, afterwards } = worst;
  const format = unit === "bytes" ? formatBytes : formatCount;
  const perThousand = (perHourOf: number | undefined) =>
    perHourOf ? (1000 * perHour) / perHourOf : undefined;
  const [perThousandCalls, perThousandSessions] = [
    perThousand(pace.callsPerHour),
    perThousand(pace.sessionsPerHour),
  ];
  const evidence = {
    from,
    to,
    perHour,
    perThousandCalls,
    perThousandSessions,
    detectablePerHour,
    afterCoolDown: afterwards,
  };
  const went = `${label} went from ${format(from)} to ${format(to)}`;
  if (kind === "late") return roseLate(id, went, evidence);
  if (kind === "flat")
    return {
      id,
      status: "pass",
      summary: `${went}. Growth of ${format(detectablePerHour)} an hour would have shown.`,
      evidence,
    };
  if (kind === "levelled")
    return {
      id,
      status: "pass",
      summary: `${went} and levelled off, as a cache does. Growth of ${format(detectablePerHour)} an hour would have shown.`,
      evidence,
    };

  const rates = [
    `${format(perHour)} an hour`,
    perThousandCalls && `${format(perThousandCalls)} per 1,000 calls`,
    perThousandSessions && `${format(perThousandSessions)} per 1,000 sessions`,
  ];
  const cooled =
    afterwards === undefined
      ? ""
      : ` It ${kind === "released" ? "came back to" : "did not come back, and stayed above"} ${format(afterwards)} in the cool-down.`;
  const summary = `${went} and was still growing: ${rates.filter(Boolean).join(", ")}.${cooled}`;
  const fix = worst.source === STDIO_SERVERS ? STDIO_FIX : FIX;
  return { id, status: kind === "released" ? "warn" : "fail", summary, evidence, fix };
}

export function restartsFinding(resources: Resource[], loadEndMs: number): Finding {
  const id = "restarts";
  // Shards that read one URL all see its restarts, which count once.
  const restartsMs = resources
    .toSorted((a, b) => (b.restartsMs?.length ?? 0) - (a.restartsMs?.length ?? 0))
    .filter(
      ({ source }, at, all) =>
        !/^https?:/.test(source) || all.findIndex((one) => one.source === source) === at,
    )
    .flatMap((one) => one.restartsMs ?? [])
    .sort((a, b) => a - b);
  if (restartsMs.length > 0) {
    const when = restartsMs
      .slice(0, 5)
      .map((ms) => formatMs(Math.max(0, ms)))
      .join(", ");
    const summary = `A server process ended or was replaced ${counted(restartsMs.length, "time")}, at ${when}${restartsMs.length > 5 ? " and later" : ""}.`;
    return {
      id,
      status: "fail",
      summary,
      evidence: { restartsMs },
      fix: "Unless this was a deploy, look in the server's log for a crash or an out-of-memory kill.",
    };
  }
  if (resources.length > 0 && resources.every((one) => one.restartsMs)) {
    for (const { source, gauges } of resources) {
      const stretch = unreadStretch(
        gauges.flatMap(({ processes }) => processes.flat()),
        loadEndMs,
      );
      if (stretch)
        return {
          id,
          status: "not-tested",
          summary: `There are no readings of ${source} ${stretch}.`,
          evidence: {},
          fix: "Check that it can be read throughout.",
        };
    }
    return {
      id,
      status: "pass",
      summary: "The same processes ran throughout.",
      evidence: { restartsMs },
    };
  }
  const fix = "Give --pid, or --server-metrics with process_start_time_seconds.";
  return {
    id,
    status: "not-tested",
    summary: "Nothing showed which process was running.",
    evidence: {},
    fix,
  };
}
