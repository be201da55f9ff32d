import { median } from "../../core/numbers.ts";
import { counted, formatMs } from "../../core/units.ts";

/** One slow call as the client saw it. Times are milliseconds after it was sent. */
export interface Timing {
  headersMs: number | undefined;
  /** Each progress event's arrival. */
  eventsMs: number[];
  endMs: number;
  /** When the server says it sent each event, on its own clock. */
  stampsMs?: number[] | undefined;
  /** Arrivals that left an event unfinished until the next one, with silence in between. */
  splits: number;
}

export interface Shape {
  /** `bursts` are whole events in groups, which may be a proxy's doing or the tool's own rhythm. */
  kind: "live" | "delayed" | "bursts" | "one-behind" | "blocks" | "held" | "unclear";
  /** A sentence without its capital and its full stop. */
  words: string;
}

/** In a shorter call, jitter looks like buffering. */
const SLOW_ENOUGH_MS = 800;
/** Kernels hold a small write back for up to 200 ms, which is a delay but not buffering. */
const BOUNDED_MS = 300;
/** Above the jitter of a busy machine, and under that 200 ms. */
const NOTICEABLE_MS = 130;
/** Events that all come in this last share of a call came with its result. */
const END_SHARE = 0.1;
/** Events this close arrived together, unless the tool's own pace is nearly as quick. */
const TOGETHER_MS = 20;
const TOGETHER_SHARE_OF_PACE = 0.25;
/** Events come in groups if this share of them closely follow another. Pairs make it a half. */
const GROUPED_SHARE = 0.4;
/** An event this close to the result may have waited for it. */
const WITH_RESULT_MS = 50;
/** Longer than the pause between the packets of one write. */
const PAUSE_MS = 40;
/** Enough of a read's end to hold a whole comment line. */
const TAIL_CHARS = 1000;

/** What the arrival times of one call's events show. */
export function shapeOf({ eventsMs, endMs, stampsMs, splits }: Timing): Shape {
  const count = eventsMs.length;
  const [firstMs] = eventsMs;
  const call = `a ${formatMs(endMs)} call`;
  const all = `the ${counted(count, "progress event")} of ${call}`;
  if (firstMs === undefined) return { kind: "unclear", words: `${call} sent no progress` };
  if (endMs < SLOW_ENOUGH_MS) return { kind: "unclear", words: `${call} is too quick to tell` };
  if (endMs - firstMs < Math.min(END_SHARE * endMs, BOUNDED_MS)) {
    if (count === 1)
      return { kind: "unclear", words: `the only progress event of ${call} came with its result` };
    return { kind: "held", words: `${all} arrived together at its end` };
  }

  const bursts = burstsOf(
    eventsMs,
    Math.min(TOGETHER_MS, (TOGETHER_SHARE_OF_PACE * endMs) / count),
  );
  const followers = count - bursts.length;
  // Sent at an even pace, the first event of a burst waited for all but its share of the silence.
  const waitMs = median(
    bursts.flatMap(({ size, silenceMs }) => Array(size - 1).fill(silenceMs * (1 - 1 / size))),
  );
  const isGrouped = followers >= Math.max(2, Math.floor(count * GROUPED_SHARE));
  const isSplit = splits >= Math.max(2, bursts.length / 2);
  const isRestAtEnd =
    bursts.length === 2 && bursts[0]?.size === 1 && endsWithEvent({ eventsMs, endMs });
  const inBlocks = `${all} arrived in ${counted(bursts.length, "block")}`;
  // No tool stops in the middle of an event. A full buffer does.
  if ((splits > 0 && isGrouped) || (isSplit && followers > 1))
    return { kind: "blocks", words: inBlocks };
  if (isSplit)
    return {
      kind: "one-behind",
      words: `each of ${all} was completed only when the next was sent`,
    };

  const lateMs = stampsMs && latenessMs([...eventsMs, endMs], stampsMs);
  if (lateMs !== undefined && lateMs > BOUNDED_MS)
    return isGrouped
      ? { kind: "blocks", words: inBlocks }
      : {
          kind: "one-behind",
          words: `${all} arrived ${formatMs(lateMs)} late, each only when the next was sent`,
        };
  // "Finished 1" and "starting 2" come in pairs, after a lone "starting 1" that no buffer held.
  const isOwnRhythm = bursts[0]?.size === 1 && bursts.every(({ size }) => size <= 2);
  const delayMs = lateMs ?? (isGrouped && !isOwnRhythm ? waitMs : 0);
  if (delayMs > BOUNDED_MS) return { kind: isRestAtEnd ? "blocks" : "bursts", words: inBlocks };
  if (delayMs > NOTICEABLE_MS)
    return { kind: "delayed", words: `${all} were delayed by about ${formatMs(delayMs)}` };
  return { kind: "live", words: `${all} arrived as it ran, the first after ${formatMs(firstMs)}` };
}

/** One sign of events that run one behind, though many a tool does this by itself. */
export const endsWithEvent = ({ eventsMs, endMs }: Pick<Timing, "eventsMs" | "endMs">): boolean =>
  endMs - (eventsMs.at(-1) ?? 0) < WITH_RESULT_MS;

export const isBuffered = ({ kind }: Shape): boolean =>
  kind === "held" || kind === "blocks" || kind === "one-behind";

function burstsOf(eventsMs: number[], togetherMs: number): { size: number; silenceMs: number }[] {
  const bursts: { size: number; silenceMs: number }[] = [];
  for (const [index, atMs] of eventsMs.entries()) {
    const silenceMs = atMs - (eventsMs[index - 1] ?? 0);
    const last = bursts.at(-1);
    if (last !== undefined && silenceMs < togetherMs) last.size++;
    else bursts.push({ size: 1, silenceMs });
  }
  return bursts;
}

/** The typical transit time over the quickest one, in which any difference between clocks cancels. */
function latenessMs(arrivalsMs: number[], stampsMs: number[]): number {
  const transitsMs = stampsMs.map((stampMs, index) => (arrivalsMs[index] ?? 0) - stampMs);
  return median(transitsMs) - Math.min(...transitsMs);
}

/** How often bytes stopped inside an event, and resumed after a pause with more than its rest. */
export function countSplits(reads: { atMs: number; text: string }[]): number {
  const pauses = reads.flatMap(({ atMs }, index) =>
    (reads[index + 1]?.atMs ?? atMs) - atMs > PAUSE_MS ? index + 1 : [],
  );
  const bursts = [...pauses, reads.length].map((end, at) =>
    reads
      .slice(pauses[at - 1] ?? 0, end)
      .map(({ text }) => text)
      .join(""),
  );
  const endsInside = (text: string) =>
    !/(\n\n|\r\r|\n\r\n|^\s*|(^|[\r\n]):[^\r\n]*\r?\n)$/.test(text.slice(-TAIL_CHARS));
  return bursts
    .slice(0, -1)
    .filter(
      (text, at) =>
        endsInside(text) && (at + 2 === bursts.length || endsInside(bursts[at + 1] ?? "")),
    ).length;
}
