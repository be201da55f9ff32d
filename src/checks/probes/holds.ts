import { formatMs } from "../../core/units.ts";
import type { Recording } from "../../http/recording.ts";
import { fail, type Judgement, warn } from "../check.ts";
import { fixFor, suspectsFor } from "../fixes.ts";
import type { Cut, Hold } from "../judges/cuts.ts";
import type { Lab } from "../lab.ts";

/** A stream's state at `atMs`, counting from `startMs`. */
export function holdOf(
  stream: Recording | undefined,
  isBusy: boolean,
  fate: Hold["fate"],
  atMs: number,
  startMs = stream?.startMs ?? atMs,
): Hold {
  // A proxy's error page, or bytes that it lets go as it cuts, are not the stream's traffic.
  const lastReadMs =
    fate === "cut" ? stream?.reads.findLast((read) => read.atMs < atMs - 20)?.atMs : undefined;
  const lastMs = Math.max(
    startMs,
    (fate === "cut" && stream?.isWhole ? lastReadMs : stream?.lastByteMs) ?? 0,
  );
  const longestSilenceMs = Math.min(stream?.longestSilenceMs ?? 0, lastMs - startMs);
  return {
    isBusy,
    fate,
    ageMs: atMs - startMs,
    silenceMs: Math.max(0, atMs - lastMs),
    longestSilenceMs,
  };
}

/** The server asks to be polled: it set a retry time and ended the response cleanly. */
export const endedOnPurpose = ({ end, text }: Recording): boolean =>
  end !== undefined && end.failure === undefined && /^retry: ?\d/m.test(text) && /^id:/m.test(text);

/** `what` is the subject of the sentence, such as "A quiet stream". */
export function cutJudgement(
  lab: Lab,
  what: string,
  cut: Cut,
  note: string,
  curl: string | undefined,
): Judgement {
  const { limit, isUpperBound, isRepeated } = cut;
  const cutAfterMs = Math.round(cut.cutAfterMs);
  const after = formatMs(cutAfterMs);
  const happened = isUpperBound
    ? `stayed open but no longer delivered after ${after}`
    : `was cut after ${after}`;
  const sentence = {
    idle: `${what} ${happened} of silence, while a busy one lasted: an idle limit.`,
    total: `${what} ${happened} in spite of traffic: a limit on its total length.`,
    unknown: `${what} ${happened} of silence. There was no busy one to show whether the limit is idle or total.`,
  }[limit];
  const evidence = { cutAfterMs, limit };
  if (!isRepeated) {
    return warn(
      `${sentence} It happened only once, which may be a deploy.${note}`,
      evidence,
      "Check again to see whether it repeats.",
    );
  }
  const suspects = isUpperBound ? "" : suspectsFor(cutAfterMs);
  return fail(
    sentence + note + suspects,
    evidence,
    fixFor(lab, limit === "total" ? "total" : "idle", curl),
  );
}
