import type { Mishap } from "../../clients/recovery.ts";
import { formatMs } from "../../core/units.ts";
import { isModern, type Protocol } from "../../mcp/protocol.ts";
import { abilitiesOf } from "../../transport/all.ts";
import type { CheckContext } from "../harness/context.ts";
import { type Fix, fail, type Judgement, SESSION_LOST, warn } from "../harness/judgement.ts";
import type { Cut } from "../judges/cuts.ts";
import { fixFor, suspectsFor } from "./fixes.ts";

/** Words a cut. `noun` is what was cut, such as "stream". */
export function cutFinding(
  { harness, isBuiltIn }: CheckContext,
  noun: string,
  cut: Cut,
  curl: Fix,
  mishap: Mishap | undefined,
): Judgement {
  const { limit, isUpperBound, isRepeated } = cut;
  const cutAfterMs = Math.round(cut.cutAfterMs);
  const happened = `${isUpperBound ? "stayed open but no longer delivered" : "was cut"} after ${formatMs(cutAfterMs)}`;
  const sentence = {
    idle: `A quiet ${noun} ${happened} of silence, while a busy one lasted: an idle limit.`,
    total: `A ${noun} ${happened} although it was busy: a limit on its total length.`,
    unknown: `A quiet ${noun} ${happened}. That is a limit on silence or on total length: no busy ${noun} was there to show which.`,
  }[limit];
  const evidence = { cutAfterMs, limit };
  if (!isRepeated) {
    const summary = `Only one ${noun} ${happened}, which may be chance.`;
    return warn(
      summary,
      { ...evidence, limit: "unknown" },
      "Check again to see whether it repeats.",
    );
  }
  const bare =
    isBuiltIn && limit !== "total"
      ? " The built-in server sent no keep-alives for this test, since your own server may not."
      : "";
  const suspects = isUpperBound ? "" : suspectsFor(cutAfterMs);
  const fix = fixFor(harness, limit === "total" ? "total" : "idle", curl);
  return { ...fail(sentence + bare + suspects, evidence, fix), causes: ["stream-cut"], mishap };
}

/** A legacy session ends with its stream. What clients do on 2026-07-28 is not known. */
export function mishapOf(protocol: Protocol, cut: NonNullable<Mishap["cut"]>): Mishap | undefined {
  if (isModern(protocol)) return undefined;
  return abilitiesOf(protocol).livesOnOneStream ? SESSION_LOST : { cut };
}
