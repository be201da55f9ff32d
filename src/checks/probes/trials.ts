import { formatMs } from "../../core/units.ts";
import type { Recording } from "../../http/recording.ts";
import { NEWEST_HANDSHAKE } from "../../mcp/protocol.ts";
import { shapeOf } from "../judges/arrivals.ts";
import type { Trial } from "../judges/buffering.ts";
import type { Probe, Variation } from "../lab.ts";
import type { ToolUse } from "../plan.ts";
import type { Subject } from "../subject.ts";
import { streamOf } from "../watching.ts";
import type { Way } from "../ways.ts";
import { openListener } from "./listener.ts";
import { timeCall } from "./slow-call.ts";

/** How long an event that is due at once may take. */
const DUE_MS = 3000;

type Probed = Trial & { probe?: Probe | undefined; recording?: Recording | undefined };

/** One way to see whether events are held, which can be repeated with other headers or elsewhere. */
export type Attempt = (variation: Variation) => Promise<Probed>;

const unclear = (words: string): Probed => ({ shape: { kind: "unclear", words } });

export const slowCall =
  (subject: Subject, way: Way, use: ToolUse): Attempt =>
  async (variation) => {
    const { value, failure } = await timeCall(subject, way, use, variation);
    if (failure?.code === "NO_ENDPOINT")
      return dueAtOnce("the endpoint event", undefined, undefined, undefined);
    if (failure !== undefined)
      return unclear(`the call to "${use.name}" failed: ${subject.describe(failure)}`);
    const { timing, visitor, recording } = value;
    const hadEarlyHeaders = (timing.headersMs ?? Infinity) < (timing.eventsMs[0] ?? 0) / 4;
    return { shape: shapeOf(timing), timing, hadEarlyHeaders, probe: visitor, recording };
  };

export const endpointEvent =
  (subject: Subject): Attempt =>
  async (variation) => {
    // The first contact has already waited for it in vain.
    const isRepeat =
      subject.approach.failure?.code === "NO_ENDPOINT" &&
      Object.keys(variation.headers ?? {}).length === 0;
    const probe = isRepeat ? subject.approach.first : await subject.lab.probe(variation);
    const { failure } = isRepeat
      ? subject.approach
      : await probe.detector.attempt("legacy-sse", NEWEST_HANDSHAKE, DUE_MS);
    if (failure !== undefined && failure.code !== "NO_ENDPOINT")
      return unclear(`the probe failed: ${subject.describe(failure)}`);
    const stream = streamOf(probe);
    return dueAtOnce(
      "the endpoint event",
      probe,
      stream,
      failure ? undefined : stream?.reads[0]?.atMs,
    );
  };

export const acknowledgement =
  (subject: Subject, way: Way): Attempt =>
  async (variation) => {
    const { value: listener } = await openListener(subject, way, variation);
    await subject.lab.until(
      listener ? DUE_MS : 0,
      () => listener?.acknowledgedMs ?? listener?.stream?.end,
    );
    if (listener === undefined || listener.stream?.end)
      return unclear("no subscription stayed open");
    return dueAtOnce(
      "a subscription's acknowledgement",
      listener,
      listener.stream,
      listener.acknowledgedMs,
    );
  };

/** A stream's first event, which a server sends as soon as the stream opens. */
function dueAtOnce(
  name: string,
  probe: Probe | undefined,
  recording: Recording | undefined,
  arrivedMs: number | undefined,
): Probed {
  const since = (atMs: number | undefined) => atMs && atMs - (recording?.startMs ?? atMs);
  const [headersMs, eventMs] = [since(recording?.headersMs), since(arrivedMs)];
  const waitedMs = Math.min(DUE_MS, since(recording?.end?.atMs) ?? DUE_MS);
  const shape: Trial["shape"] =
    eventMs === undefined
      ? {
          kind: "held",
          words: `${name} is due at once, and had not arrived after ${formatMs(waitedMs)}`,
        }
      : {
          kind: "live",
          words: `${name} arrived after ${formatMs(eventMs)} on a stream that stayed open`,
        };
  const timing = {
    headersMs,
    eventsMs: eventMs === undefined ? [] : [eventMs],
    endMs: Math.max(waitedMs, eventMs ?? 0),
    splits: 0,
  };
  return { shape, timing, hadEarlyHeaders: headersMs !== undefined, probe, recording };
}
