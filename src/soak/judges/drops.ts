import type { Finding } from "../../core/finding.ts";
import { median } from "../../core/numbers.ts";
import { counted, formatCount, formatMs } from "../../core/units.ts";
import type { Drop, Streams } from "../../metrics/streams.ts";
import { notAskedFor, untested } from "./untested.ts";

/** More causes than this would not fit a sentence. */
const MAX_CLUSTERS = 4;
/** The longest that a dropped client waits before it opens another stream. */
const REOPENING_MS = 3000;
/** Spreads that differ by less say nothing of a cause, since the drops are read in batches. */
const BLUR_MS = 50;
/** Fewer drops than this share of the streams, with no pattern, are the network's ordinary luck. */
const SCATTERED_SHARE = 0.01;

interface Cluster {
  /** What its drops have in common. */
  by: keyof Drop;
  valueMs: number;
  count: number;
  /** Streams that opened together were dropped once, late in the run, as a timeout or a restart would. */
  isUnsure?: true;
}

/** Timers are late in proportion to their length, while a restart takes the same moment at any time. */
const toleranceMs = (by: keyof Drop, valueMs: number) => (by === "atMs" ? 500 : 300 + valueMs / 50);

/** The most drops that agree on one measure, and how closely. */
function densest(drops: Drop[], by: keyof Drop) {
  const sorted = drops.toSorted((a, b) => a[by] - b[by]);
  let members: Drop[] = [];
  let first = 0;
  for (const [last, drop] of sorted.entries()) {
    while (drop[by] - (sorted[first]?.[by] ?? 0) > toleranceMs(by, drop[by])) first++;
    if (last - first + 1 > members.length) members = sorted.slice(first, last + 1);
  }
  const valueMs = median(members.map((drop) => drop[by]));
  return {
    by,
    members,
    valueMs,
    spreadMs: median(members.map((drop) => Math.abs(drop[by] - valueMs))),
  };
}

/** Drops at one age or silence are a timeout, and drops at one moment a restart. */
export function clustersOf(drops: Drop[], leastCount: number, endMs: number): Cluster[] {
  const clusters: Cluster[] = [];
  let left = drops;
  while (clusters.length < MAX_CLUSTERS && left.length >= leastCount) {
    const [moment, age, silence] = [
      densest(left, "atMs"),
      densest(left, "ageMs"),
      densest(left, "silenceMs"),
    ];
    const timeout = silence.members.length > 1.1 * age.members.length ? silence : age;
    const lead = moment.members.length - timeout.members.length;
    // Streams that opened together fit both. A timeout would have struck again if the run gave it time.
    const hadTime = endMs - moment.valueMs > timeout.valueMs + REOPENING_MS;
    const isTied = Math.abs(lead) <= 0.1 * moment.members.length;
    const isMoment = isTied ? hadTime || moment.spreadMs <= timeout.spreadMs : lead > 0;
    const best = isMoment ? moment : timeout;
    if (best.members.length < Math.max(leastCount, left.length / 20)) break;
    const isUnsure = isTied && !hadTime && Math.abs(moment.spreadMs - timeout.spreadMs) < BLUR_MS;
    const { by, valueMs } = isUnsure ? timeout : best;
    clusters.push({ by, valueMs, count: best.members.length, ...(isUnsure && { isUnsure }) });
    const taken = new Set(best.members);
    left = left.filter((drop) => !taken.has(drop));
  }
  return clusters;
}

/** `wasCutShort`: the run was stopped before its load, perhaps with streams still to open. */
export function droppedStreams(
  streams: Streams | undefined,
  durationMs: number,
  wasCutShort = false,
): Finding {
  const id = "dropped-streams";
  if (streams === undefined)
    return notAskedFor(id, "No quiet streams were held.", "Hold some with --streams N.");
  const { wanted, peakOpen, dropped, drops, open } = streams;
  if (wasCutShort && peakOpen < wanted) {
    const opened = `${formatCount(peakOpen)} of ${counted(wanted, "quiet stream")}`;
    return untested(id, `The run was stopped when ${opened} had opened.`);
  }
  if (peakOpen === 0) return untested(id, "The server opened no long-lived stream.");

  const scale = dropped / Math.max(1, drops.length);
  const clusters = clustersOf(drops, Math.max(2, peakOpen / 10 / scale), durationMs).map(
    (cluster) => ({
      ...cluster,
      count: Math.round(cluster.count * scale),
    }),
  );
  const evidence = {
    wanted,
    peakOpen,
    dropped,
    clusters: clusters.map((one) => ({ cause: one.by === "atMs" ? "restart" : "timeout", ...one })),
  };
  const shortfall =
    peakOpen < wanted
      ? ` Only ${formatCount(peakOpen)} of the ${formatCount(wanted)} were ever open at once.`
      : "";
  if (dropped === 0) {
    const lately = open.slice(Math.floor(0.8 * open.length)).map(([, count]) => count);
    if (!shortfall && lately.length > 0 && Math.max(...lately) < peakOpen / 2) {
      const left = `${formatCount(Math.max(...lately))} of ${formatCount(peakOpen)}`;
      return untested(
        id,
        `The server closed quiet streams cleanly, and only ${left} were open towards the end.`,
      );
    }
    return {
      id,
      status: shortfall ? "fail" : "pass",
      summary: `None of ${counted(peakOpen, "quiet stream")} was dropped in ${formatMs(durationMs)}.${shortfall}`,
      evidence,
    };
  }
  const words = clusters.map(({ by, valueMs, count, isUnsure }) => {
    const what = {
      atMs: `together at ${formatMs(Math.max(0, valueMs))}, as in a restart`,
      ageMs: `at an age of ${formatMs(valueMs)}, a timeout`,
      silenceMs: `after ${formatMs(valueMs)} of silence, an idle timeout`,
    };
    return `${formatCount(count)} ${what[by]}${isUnsure ? " or else a restart, which a longer run would tell apart" : ""}`;
  });
  const isScattered = clusters.length === 0 && dropped <= SCATTERED_SHARE * peakOpen && !shortfall;
  const fix = clusters.some(({ by }) => by !== "atMs")
    ? "`mcp-soak check` shows whether the limit is on silence or on a stream's age, and how to lift it."
    : undefined;
  const summary = `${counted(peakOpen, "quiet stream")} had ${counted(dropped, "drop")}: ${words.join("; ") || "with no pattern"}.${shortfall}`;
  return { id, status: isScattered ? "warn" : "fail", summary, evidence, fix };
}
