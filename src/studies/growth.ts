import type { Finding } from "../core/finding.ts";
import { counted, formatBytes, formatCount, formatMs } from "../core/units.ts";
import type { Point, Resource } from "../metrics/series.ts";
import { BLOCKS, BLOCKS_APART, inBlocks, steps, trendOf } from "./trend.ts";

type Unit = Resource["gauges"][0]["unit"];

const HOUR_MS = 3600e3;
const MB = 2 ** 20;
/** A runtime's heap finds its size in about this much, however sound the program. */
const SETTLING_BYTES = 40 * MB;

export interface Growth {
  kind: "growing" | "released" | "levelled" | "flat";
  from: number;
  to: number;
  perHour: number;
  detectablePerHour: number;
  /** The lowest reading after the load, where there was a cool-down. */
  afterwards: number | undefined;
}

/** How one process's readings moved during the load. Undefined where they are too few. */
export function growthOf(points: Point[], loadEndMs: number, unit: Unit): Growth | undefined {
  const blocks = inBlocks(points.filter(([atMs]) => atMs >= 0 && atMs <= loadEndMs));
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
      unit === "bytes" ? Math.max(SETTLING_BYTES, 0.1 * from) : Math.max(10, 0.2 * from),
    );
  const { from, to, detectable, isRising } = trendOf(floors, least);

  const lateRise = (floors.at(-1) ?? 0) - (floors.at(-5) ?? 0);
  const hasLevelled = lateRise / 4 < (0.3 * (to - from)) / BLOCKS_APART;
  const cooling = points.filter(([atMs]) => atMs > loadEndMs).map(([, value]) => value);
  const afterwards = cooling.length > 1 ? Math.min(...cooling) : undefined;
  const wasReleased = afterwards !== undefined && afterwards < from + (to - from) / 4;
  const kind = !isRising ? "flat" : hasLevelled ? "levelled" : wasReleased ? "released" : "growing";
  return {
    kind,
    from,
    to,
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

const GRAVITY: Growth["kind"][] = ["growing", "released", "levelled", "flat"];
const FIX =
  "End sessions that have been idle: most clients leave without DELETE. If a run with --abandon 0% grows too, look at what each call or session leaves behind.";

export function growthFinding(unit: Unit, resources: Resource[], pace: Pace): Finding {
  const id = unit === "bytes" ? "memory-growth" : "handle-growth";
  const judged = resources.map(({ source, gauges, problem }) => {
    const own = gauges.filter((gauge) => gauge.unit === unit);
    const growths = own.map(({ name, processes }) => ({
      name,
      found: processes.flatMap((points) => growthOf(points, pace.loadEndMs, unit) ?? []),
    }));
    const unread = growths.length === 0 || growths.some(({ found }) => found.length === 0);
    const what =
      growths.find(({ found }) => found.length === 0)?.name ??
      (unit === "bytes" ? "memory" : "handles");
    return {
      growths: growths.flatMap(({ name, found }) =>
        found.map((growth) => ({ ...growth, label: `${name} of ${source}` })),
      ),
      gap:
        unread &&
        `There are too few readings of ${what} from one process of ${source}${problem ? `: ${problem}` : ""}.`,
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
        : "Check that it can be read, and run for at least half a minute.";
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
  return { id, status: kind === "released" ? "warn" : "fail", summary, evidence, fix: FIX };
}

export function restartsFinding(resources: Resource[]): Finding {
  const id = "restarts";
  const restartsMs = resources.flatMap((one) => one.restartsMs ?? []).sort((a, b) => a - b);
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
  if (resources.length > 0 && resources.every((one) => one.restartsMs))
    return {
      id,
      status: "pass",
      summary: "The same processes ran throughout.",
      evidence: { restartsMs },
    };
  const fix = "Give --pid, or --server-metrics with process_start_time_seconds.";
  return {
    id,
    status: "not-tested",
    summary: "Nothing showed which process was running.",
    evidence: {},
    fix,
  };
}
