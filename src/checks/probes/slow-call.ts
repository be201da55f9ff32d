import type { Failure } from "../../core/failure.ts";
import { valueAt } from "../../core/json.ts";
import { range } from "../../core/numbers.ts";
import type { Recording } from "../../http/recording.ts";
import type { Outcome } from "../../mcp/handshake.ts";
import { abilitiesOf } from "../../transport/all.ts";
import type { CheckContext, ProbeClient } from "../harness/context.ts";
import type { ProbeOptions } from "../harness/harness.ts";
import type { ToolUse } from "../harness/plan.ts";
import { carriesProgress, streamOf } from "../harness/traffic.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { countSplits, type Timing } from "../judges/arrivals.ts";
import type { ToolCall } from "./tool-call.ts";
import { callTool, stampIn } from "./tool-call.ts";

export interface TimedCall extends ToolCall {
  client: ProbeClient;
  timing: Timing;
  /** The GET, where that is what carried the progress. */
  sideStream: Recording | undefined;
}

/** After this many calls that we were too busy to time, we give up. */
const TRIES = 4;
/** How far a result may overtake progress that comes on the GET stream. */
const OVERTAKEN_MS = 300;
/** For a proxy to let go of a stream that has ended. */
const FLUSH_MS = 1000;
const STALLED: Failure = { kind: "not-sent", reason: "this machine was too busy to time it" };

/** One call from a new client. It is made again where a chance cut, or a stall of our own, spoilt it. */
export async function timeCall(
  context: CheckContext,
  variant: ProtocolVariant,
  use: ToolUse,
  options: ProbeOptions = {},
): Promise<Outcome<TimedCall>> {
  const { value: client, failure } = await context.connect(variant, { ...options, listens: true });
  if (failure !== undefined) return { failure };
  let cuts = 0;
  for (const _ of range(TRIES)) {
    const made = await callTool(context, client, use);
    const { failure, releasedMs } = made.call;
    if (failure?.kind === "stream-cut" && cuts++ === 0) continue;
    if (failure !== undefined) return { failure };
    if (context.harness.stalledSince(releasedMs)) continue;
    const sideStream = await sideStreamOf(context, client, made);
    return { value: { ...made, client, sideStream, timing: timingOf(made, client, sideStream) } };
  }
  return { failure: STALLED };
}

/** The Python SDK reports progress on the session's GET stream, where a proxy may still be holding all of it. */
async function sideStreamOf(
  { harness }: CheckContext,
  client: ProbeClient,
  { recording, progress }: ToolCall,
): Promise<Recording | undefined> {
  const stream = streamOf(client);
  if (stream === undefined || stream === recording || stream.end || carriesProgress(recording))
    return undefined;
  await harness.until(OVERTAKEN_MS);
  if (progress.length === 0 && stream.request.headers.includes("mcp-session-id")) {
    // The end of the session ends the stream, and so frees what was held.
    await harness.fetch(client, { method: "DELETE", headers: stream.request.headers });
    await harness.until(FLUSH_MS, () => stream.end);
  }
  return progress.length > 0 ? stream : undefined;
}

function timingOf(
  { call, progress, recording }: ToolCall,
  { protocol }: ProbeClient,
  sideStream: Recording | undefined,
): Timing {
  const sentMs = call.sentMs ?? call.releasedMs;
  const stampsMs = progress.map(({ stampMs }) => stampMs);
  const endStampMs = stampIn(valueAt(call.result, ["content", 0, "text"]));
  const headersMs =
    abilitiesOf(protocol).hasReplyStreams && !sideStream ? call.headersMs : undefined;
  const { reads = [] } = sideStream ?? recording ?? {};
  return {
    headersMs: headersMs && headersMs - sentMs,
    eventsMs: progress.map(({ atMs }) => Math.min(atMs, call.endMs) - sentMs),
    endMs: call.endMs - sentMs,
    stampsMs:
      stampsMs.length > 0 && !stampsMs.includes(Number.NaN)
        ? [...stampsMs, endStampMs].filter(Number.isFinite)
        : undefined,
    splits: countSplits(reads.filter(({ atMs }) => atMs >= sentMs)),
  };
}
