import type { Failure } from "../../core/failure.ts";
import { formatMs } from "../../core/units.ts";
import type { Recording } from "../../http/recording.ts";
import { NEWEST_HANDSHAKE } from "../../mcp/protocol.ts";
import type { CheckContext } from "../harness/context.ts";
import type { Probe, ProbeOptions } from "../harness/harness.ts";
import type { ToolUse } from "../harness/plan.ts";
import { streamOf } from "../harness/traffic.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { shapeOf } from "../judges/arrivals.ts";
import type { Observation } from "../judges/buffering.ts";
import { openListener } from "./listener.ts";
import { timeCall } from "./slow-call.ts";

/** How long an event that is due at once may take. */
const DUE_MS = 3000;

export interface Probed extends Observation {
  probe?: Probe | undefined;
  recording?: Recording | undefined;
  sideStream?: Recording | undefined;
  /** Why there was nothing to observe. */
  failure?: Failure;
}

/** Headers that came in this first share of the wait for an event were not held with it. */
const EARLY_SHARE = 0.25;

/** One way to see whether events are held, which can be repeated with other headers or elsewhere. */
export type StreamTest = (options: ProbeOptions) => Promise<Probed>;

const unclear = (words: string): Probed => ({ shape: { kind: "unclear", words } });

export const slowCall =
  (context: CheckContext, variant: ProtocolVariant, use: ToolUse): StreamTest =>
  async (options) => {
    const { value, failure } = await timeCall(context, variant, use, options);
    if (failure?.code === "NO_ENDPOINT")
      return dueAtOnce("the endpoint event", undefined, undefined, undefined);
    if (failure !== undefined) return { ...unclear(failure.reason), failure };
    const { timing, client, recording, sideStream } = value;
    const hadEarlyHeaders =
      (timing.headersMs ?? Infinity) < EARLY_SHARE * (timing.eventsMs[0] ?? 0);
    return {
      shape: shapeOf(timing),
      timing,
      hadEarlyHeaders,
      probe: client,
      recording,
      sideStream,
    };
  };

export const endpointEvent =
  (context: CheckContext): StreamTest =>
  async (options) => {
    // The first contact has already waited for it in vain.
    const isRepeat =
      context.detection.failure?.code === "NO_ENDPOINT" &&
      Object.keys(options.headers ?? {}).length === 0;
    const probe = isRepeat ? context.detection.first : await context.harness.probe(options);
    const { failure } = isRepeat
      ? context.detection
      : await probe.detector.open("legacy-sse", NEWEST_HANDSHAKE, DUE_MS);
    if (failure !== undefined && failure.code !== "NO_ENDPOINT")
      return { ...unclear(failure.reason), failure };
    const stream = streamOf(probe);
    return dueAtOnce(
      "the endpoint event",
      probe,
      stream,
      failure ? undefined : stream?.reads[0]?.atMs,
    );
  };

export const acknowledgement =
  (context: CheckContext, variant: ProtocolVariant): StreamTest =>
  async (options) => {
    const { value: listener } = await openListener(context, variant, options);
    await context.harness.until(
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
  const shape: Observation["shape"] =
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
