import type { Failure } from "../../core/failure.ts";
import { valueAt } from "../../core/json.ts";
import { range } from "../../core/numbers.ts";
import type { Outcome } from "../../mcp/handshake.ts";
import { traitsOf } from "../../transport/all.ts";
import type { CheckContext, ProbeClient } from "../harness/context.ts";
import type { ProbeOptions } from "../harness/harness.ts";
import type { ToolUse } from "../harness/plan.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { countSplits, type Timing } from "../judges/arrivals.ts";
import type { ToolCall } from "./tool-call.ts";
import { callTool, stampIn } from "./tool-call.ts";

type TimedCall = ToolCall & { client: ProbeClient; timing: Timing };

const TRIES = 4;
const STALLED: Failure = { kind: "not-sent", reason: "this machine was too busy to time it" };

/** One call from a new client. It is made again where a chance cut, or a stall of our own, spoilt it. */
export async function timeCall(
  context: CheckContext,
  variant: ProtocolVariant,
  use: ToolUse,
  options: ProbeOptions = {},
): Promise<Outcome<TimedCall>> {
  const { value: client, failure } = await context.connect(variant, options);
  if (failure !== undefined) return { failure };
  let cuts = 0;
  for (const _ of range(TRIES)) {
    const made = await callTool(context, client, use);
    const { failure, releasedMs } = made.call;
    if (failure?.kind === "stream-cut" && cuts++ === 0) continue;
    if (failure !== undefined) return { failure };
    if (!context.harness.stalledSince(releasedMs))
      return { value: { ...made, client, timing: timingOf(made, variant) } };
  }
  return { failure: STALLED };
}

function timingOf({ call, progress, recording }: ToolCall, variant: ProtocolVariant): Timing {
  const sentMs = call.sentMs ?? call.releasedMs;
  const stampsMs = progress.map(({ stampMs }) => stampMs);
  const endStampMs = stampIn(valueAt(call.result, ["content", 0, "text"]));
  const hasOwnHeaders = traitsOf(variant.protocol).hasReplyStreams && call.headersMs !== undefined;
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
