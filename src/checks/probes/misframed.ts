import { reproduction } from "../advice/curl.ts";
import { type Harness, type Probe, UNENDED_EVENT } from "../harness/harness.ts";
import { type Judgement, partsOf } from "../harness/judgement.ts";
import { framingFault } from "../judges/framing.ts";

/** The first of a probe's responses that frames its messages wrongly. */
export function misframedIn(harness: Harness, probe: Probe): Judgement | undefined {
  for (const recording of probe.recordings) {
    const { status, headers, text, end, isWhole } = recording;
    const mediaType = headers.get("content-type")?.split(";")[0]?.trim().toLowerCase() ?? "";
    const isFinal = end !== undefined && (!end.failure || end.failure === UNENDED_EVENT);
    const fault = status === 200 && isWhole && framingFault({ mediaType, text, isFinal });
    if (fault)
      return { ...fault, fix: partsOf([fault.fix, reproduction(harness, probe, recording)]) };
  }
  return undefined;
}
