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
  kind: "live" | "delayed" | "one-behind" | "blocks" | "held" | "unclear";
  /** A sentence without its capital and its full stop. */
  words: string;
}

const SLOW_ENOUGH_MS = 800;
/** Kernels hold a small write back for up to 200 ms, which is a delay but not buffering. */
const BOUNDED_MS = 300;
const NOTICEABLE_MS = 130;

/** What the arrival times of one call's events show. */
export function shapeOf({ eventsMs, endMs, stampsMs, splits }: Timing): Shape {
  const count = eventsMs.length;
  const [firstMs] = eventsMs;
  const all = counted(count, "progress event");
  const call = `a ${formatMs(endMs)} call`;
  if (firstMs === undefined) return { kind: "unclear", words: `${call} sent no progress` };
  if (endMs < SLOW_ENOUGH_MS) return { kind: "unclear", words: `${call} is too quick to tell` };
  if (endMs - firstMs < Math.min(endMs / 10, BOUNDED_MS)) {
    if (count === 1)
      return { kind: "unclear", words: `the only progress event of ${call} came with its result` };
    return { kind: "held", words: `all ${all} of ${call} arrived together at its end` };
  }

  const bursts = burstsOf(eventsMs, Math.min(20, endMs / count / 4));
  const followers = count - bursts.length;
  // Sent at an even pace, the first event of a burst waited for all but its share of the silence.
  const waitMs = median(
    bursts.flatMap(({ size, silenceMs }) => Array(size - 1).fill(silenceMs * (1 - 1 / size))),
  );
  const isGrouped = followers >= Math.max(2, Math.floor(count * 0.4));
  const isSplit = splits >= Math.max(2, bursts.length / 2);
  if (
    (isGrouped && waitMs > BOUNDED_MS) ||
    (splits > 0 && isGrouped) ||
    (isSplit && followers > 1)
  ) {
    return {
      kind: "blocks",
      words: `the ${all} of ${call} arrived in ${counted(bursts.length, "block")}`,
    };
  }
  if (isSplit) {
    return {
      kind: "one-behind",
      words: `each of the ${all} of ${call} was completed only when the next was sent`,
    };
  }

  const lateMs = stampsMs ? latenessMs([...eventsMs, endMs], stampsMs) : 0;
  if (lateMs > BOUNDED_MS) {
    return {
      kind: "one-behind",
      words: `the ${all} of ${call} arrived ${formatMs(lateMs)} late, one behind`,
    };
  }
  const delayMs = Math.max(lateMs, isGrouped ? waitMs : 0);
  if (delayMs > NOTICEABLE_MS) {
    return {
      kind: "delayed",
      words: `the ${all} of ${call} were delayed by about ${formatMs(delayMs)}`,
    };
  }
  return {
    kind: "live",
    words: `the ${all} of ${call} arrived as it ran, the first after ${formatMs(firstMs)}`,
  };
}

/** One sign of events that run one behind, though many a tool does this by itself. */
export const endsWithEvent = ({ eventsMs, endMs }: Timing): boolean =>
  endMs - (eventsMs.at(-1) ?? 0) < 50;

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
    (reads[index + 1]?.atMs ?? atMs) - atMs > 40 ? index + 1 : [],
  );
  const bursts = [...pauses, reads.length].map((end, at) =>
    reads
      .slice(pauses[at - 1] ?? 0, end)
      .map(({ text }) => text)
      .join(""),
  );
  const endsInside = (text: string) =>
    !/(\n\n|\r\r|\n\r\n|^\s*|(^|[\r\n]):[^\r\n]*\r?\n)$/.test(text.slice(-1000));
  return bursts
    .slice(0, -1)
    .filter(
      (text, at) =>
        endsInside(text) && (at + 2 === bursts.length || endsInside(bursts[at + 1] ?? "")),
    ).length;
}
