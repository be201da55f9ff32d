import type { Finding } from "../core/finding.ts";
import { median } from "../core/numbers.ts";
import { formatBytes, formatCount, formatMs, formatShare } from "../core/units.ts";
import { gaugeTitle } from "../metrics/gauge-titles.ts";
import type { Gauge } from "../metrics/series.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import { troubleIn } from "./trouble.ts";

/** Fewer readings of a gauge say nothing. */
const LEAST_READINGS = 3;
/** A resource is full at this share of its limit: queues grow steeply from there on. */
const FULL_SHARE = 0.9;
/** A healthy event loop on a busy machine lags far less. */
const LAG_MS = 100;
/** A gauge is stuck if this share of its readings have one value. */
const STUCK_SHARE = 0.8;

const FIXES = {
  CPU: "Profile the server under this load, or give it more processes or cores.",
  lag: "Find the synchronous work with a profiler, and move it to a thread.",
  limit: "Raise that limit, or make each call use less of it.",
  none: "Look elsewhere. Slow calls may be waiting for a pool, a lock, a database or a rate limit: name its metric with --gauge.",
  unread: "Check that the source can be read under load, and run for at least five seconds.",
};

/** A part of a run: the readings for which `includes` holds. */
export interface Stretch {
  snapshot: Snapshot;
  includes(atMs: number): boolean;
}

export const wholeOf = (snapshot: Snapshot): Stretch => ({
  snapshot,
  includes: (atMs) => atMs >= 0 && atMs <= snapshot.durationMs,
});

/** For a run that failed or slowed, what was saturated then. */
export function bottleneckOfRun(snapshot: Snapshot, hasFailed: boolean): Finding[] {
  if (!snapshot.resources?.length) return [];
  const whole = wholeOf(snapshot);
  const isTroubled = troubleIn(snapshot, hasFailed);
  if (isTroubled === undefined) {
    const before = { snapshot, includes: (atMs: number) => atMs < 0 };
    return hasFailed ? [bottleneck("During the run", whole, before)] : [];
  }
  const during = { snapshot, includes: (ms: number) => whole.includes(ms) && isTroubled(ms) };
  const calm = { snapshot, includes: (ms: number) => ms <= snapshot.durationMs && !isTroubled(ms) };
  return [bottleneck("While calls were slow or failing", during, calm)];
}

/** What was at its limit in `strained`. `calm` shows the same server at ease. `when` opens the sentence. */
export function bottleneck(when: string, strained: Stretch, calm?: Stretch): Finding {
  const { resources = [] } = strained.snapshot;
  const titles = resources.flatMap(({ gauges }) => gauges.map(({ name }) => gaugeTitle(name)));
  const isAmbiguous = ({ name }: Gauge) =>
    titles.filter((one) => one === gaugeTitle(name)).length > 1;
  const gauges = resources.flatMap(({ source, gauges }, at) =>
    gauges.map((gauge) => {
      const earlier = calm?.snapshot.resources?.[at]?.gauges.find((one) => one.name === gauge.name);
      const values = valuesIn(gauge, strained);
      const title = gaugeTitle(gauge.name) + (isAmbiguous(gauge) ? ` of ${source}` : "");
      const state = stateOf(gauge, values, valuesIn(earlier, calm), strained.snapshot);
      return { ...gauge, ...state, source, title, value: median(values), readings: values.length };
    }),
  );
  const read = gauges.filter(({ readings }) => readings >= LEAST_READINGS);
  const saturated = read.filter(({ isSaturated }) => isSaturated);
  const others = read.filter((one) => one.isJudged && !one.isSaturated);
  const unread = resources.flatMap(({ source, problem }) => {
    const missing = gauges.filter((one) => one.source === source && !read.includes(one));
    if (!read.some((one) => one.source === source))
      return `There were too few readings of ${source}${problem ? `: ${problem}` : ""}.`;
    return missing.map(({ title }) => `There were too few readings of ${title}.`);
  });
  // Shards may all have read one source.
  const list = (some: typeof read) =>
    [...new Map(some.map(({ title, words }) => [title, `${title} ${words}`])).values()].join(", ");
  const [first] = saturated;
  const answer = first
    ? `${when}, this was saturated: ${list(saturated)}.`
    : read.length > 0 &&
      `${when}, nothing that we ${unread.length > 0 ? "could read" : "watched"} was saturated.`;
  const brief = ({ name, source, value, limit }: (typeof read)[0]) => ({
    name,
    source,
    value,
    limit,
  });
  return {
    id: "bottleneck",
    status: "warn",
    summary: [answer, ...unread, others.length > 0 && `Not saturated: ${list(others)}.`]
      .filter(Boolean)
      .join(" "),
    evidence: { saturated: saturated.map(brief), others: others.map(brief) },
    fix: first ? fixFor(first) : unread.length > 0 ? FIXES.unread : FIXES.none,
  };
}

const fixFor = ({ unit }: Gauge): string =>
  unit === "cores" ? FIXES.CPU : unit === "ms" ? FIXES.lag : FIXES.limit;

/** Of several processes behind one address, the busiest stands for all. */
function valuesIn(gauge: Gauge | undefined, stretch: Stretch | undefined): number[] {
  const all = (gauge?.processes ?? []).map((points) =>
    points.flatMap(([atMs, value]) => (stretch?.includes(atMs) ? value : [])),
  );
  const enough = all.filter(({ length }) => length >= LEAST_READINGS);
  return enough.sort((a, b) => median(b) - median(a))[0] ?? all.flat();
}

function stateOf(gauge: Gauge, values: number[], calm: number[], snapshot: Snapshot) {
  const { unit, limit, isUsers = false } = gauge;
  const show = FORMATS[unit];
  const value = median(values);
  const fullAt = unit === "ms" ? LAG_MS : limit && FULL_SHARE * limit;
  if (fullAt) {
    const isOneCore = unit === "cores" && limit === 1;
    const ofLimit = limit ? ` of ${show(limit)}` : "";
    const words = isOneCore ? `${formatShare(value)} busy` : `at ${show(value)}${ofLimit}`;
    return { isJudged: true, isSaturated: value >= fullAt, words };
  }
  const isSaturated = isUsers && isStuck(gauge, values, calm, snapshot);
  const before = calm.length > 0 && median(calm) !== value ? ` (${show(median(calm))} before)` : "";
  return {
    isJudged: isUsers || unit === "cores",
    isSaturated,
    words: `${isSaturated ? "stuck " : ""}at ${show(value)}${isUsers ? before : " with no known limit"}`,
  };
}

/**
 * The user's gauge names no limit. It shows one by staying at 0, or at its highest while more calls
 * than that are in flight. Unlike a full cache or a setting, it is elsewhere when the load is light or over.
 */
function isStuck({ processes }: Gauge, values: number[], calm: number[], snapshot: Snapshot) {
  const value = median(values);
  if (values.filter((one) => one === value).length < STUCK_SHARE * values.length) return false;
  const points = processes.flat();
  const [, afterwards = value] = points.findLast(([atMs]) => atMs > snapshot.durationMs) ?? [];
  const wasElsewhere =
    calm.filter((one) => one !== value).length >=
    Math.max(LEAST_READINGS, STUCK_SHARE * calm.length);
  const eased = [
    wasElsewhere ? median(calm) : value,
    // A count of sessions falls at the end as well.
    value === snapshot.clients ? value : afterwards,
  ];
  // A gauge that is mostly 0 may be 1 by chance.
  if (value === 0) return eased.some((one) => one > 1);
  const isHighest = [...values, ...calm].every((one) => one <= value);
  return isHighest && value < snapshot.generator.peakInFlight && eased.some((one) => one < value);
}

const FORMATS: Record<Gauge["unit"], (value: number) => string> = {
  bytes: formatBytes,
  count: (value) => (Math.abs(value) < 10 ? `${Number(value.toPrecision(2))}` : formatCount(value)),
  cores: (cores) => `${Number(cores.toFixed(2))} cores`,
  ms: formatMs,
};
