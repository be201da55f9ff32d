import type { Failure } from "../../core/failure.ts";
import { valueAt } from "../../core/json.ts";
import { range } from "../../core/numbers.ts";
import type { Outcome } from "../../mcp/handshake.ts";
import { countSplits, type Timing } from "../judges/arrivals.ts";
import type { Variation } from "../lab.ts";
import type { ToolUse } from "../plan.ts";
import type { Subject, Visitor } from "../subject.ts";
import type { Way } from "../ways.ts";
import type { ToolCall } from "./tool-call.ts";
import { callTool, stampIn } from "./tool-call.ts";

type TimedCall = ToolCall & { visitor: Visitor; timing: Timing };

const TRIES = 4;
const STALLED: Failure = { kind: "not-sent", reason: "this machine was too busy to time it" };

/** One call from a new client. It is made again where a chance cut, or a stall of our own, spoilt it. */
export async function timeCall(
  subject: Subject,
  way: Way,
  use: ToolUse,
  variation: Variation = {},
): Promise<Outcome<TimedCall>> {
  const { value: visitor, failure } = await subject.visit(way, variation);
  if (failure !== undefined) return { failure };
  let cuts = 0;
  for (const _ of range(TRIES)) {
    const made = await callTool(subject, visitor, use);
    const { failure, releasedMs } = made.call;
    if (failure?.kind === "stream-cut" && cuts++ === 0) continue;
    if (failure !== undefined) return { failure };
    if (!subject.lab.stalledSince(releasedMs))
      return { value: { ...made, visitor, timing: timingOf(made, way) } };
  }
  return { failure: STALLED };
}

function timingOf({ call, progress, recording }: ToolCall, way: Way): Timing {
  const sentMs = call.sentMs ?? call.releasedMs;
  const stampsMs = progress.map(({ stampMs }) => stampMs);
  const endStampMs = stampIn(valueAt(call.result, ["content", 0, "text"]));
  const hasOwnHeaders =
    way.protocol.transport === "streamable-http" && call.headersMs !== undefined;
  return {
    headersMs: hasOwnHeaders ? (call.headersMs ?? 0) - sentMs : undefined,
    eventsMs: progress.map(({ atMs }) => atMs - sentMs),
    endMs: call.endMs - sentMs,
    stampsMs:
      stampsMs.length > 0 && !stampsMs.includes(Number.NaN)
        ? [...stampsMs, endStampMs].filter(Number.isFinite)
        : undefined,
    splits: countSplits(recording?.reads.filter(({ atMs }) => atMs >= sentMs) ?? []),
  };
}
