import type { Failure } from "../../core/failure.ts";
import type { Recording } from "../../http/recording.ts";
import { BARE, type CheckContext, type ProbeClient } from "../harness/context.ts";
import type { ToolUse } from "../harness/plan.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { type Lifetime, overdueMs } from "../judges/cuts.ts";
import { AT_ONCE_MS, endedOnPurpose, lifetimeOf } from "./lifetimes.ts";
import { callTool } from "./tool-call.ts";

export interface LongCall {
  /** Undefined where the call failed for a reason that says nothing about limits. */
  lifetime?: Lifetime;
  failure?: Failure | undefined;
  client?: ProbeClient;
  recording?: Recording | undefined;
}

/** A quiet call goes first, so that a server which takes calls in turn finishes that one. */
const HEAD_START_MS = 250;

/** How much longer than the hold a long call may run: its arguments are only a guess. */
const OVERRUN = { times: 1.1, plusMs: 3000 };

/** A little longer than the hold, whatever `--timeout` says. A quiet call may be overdue only after that. */
function patienceMs(holdMs: number, tracksProgress: boolean): number {
  const busyMs = holdMs * OVERRUN.times + OVERRUN.plusMs;
  return tracksProgress ? busyMs : overdueMs(busyMs);
}

export async function longCall(
  context: CheckContext,
  variant: ProtocolVariant,
  use: ToolUse,
  tracksProgress: boolean,
  isRetry = false,
): Promise<LongCall> {
  const headers = context.isBuiltIn ? BARE : {};
  const connectingMs = performance.now();
  const { value: client, failure } = await context.connect(variant, {
    headers,
    timeoutMs: patienceMs(context.harness.plan.holdMs, tracksProgress),
  });
  if (failure !== undefined) return { failure };
  // On a slow path, a refusal takes about as long as the handshake did.
  const atOnceMs = AT_ONCE_MS + 2 * (performance.now() - connectingMs);
  const { call, recording } = await callTool(context, client, use, { tracksProgress });
  if (call.failure !== undefined && call.endMs - call.releasedMs < atOnceMs)
    return call.failure.kind === "stream-cut" && !isRetry
      ? longCall(context, variant, use, tracksProgress, true)
      : { failure: call.failure };

  // A limit counts from the start of the stream, which on legacy SSE is older than the call.
  const startMs = recording?.startMs ?? call.releasedMs;
  const held = (fate: Lifetime["fate"], atMs: number) => ({
    lifetime: lifetimeOf(recording, fate, atMs, startMs),
    client,
    recording,
  });
  const { kind, status = 0 } = call.failure ?? {};
  const wasResumed = client.notices.resumed !== undefined;
  if (wasResumed && recording?.end && !endedOnPurpose(recording))
    return held("cut", recording.end.atMs);
  if (kind === undefined) return held("delivers", call.endMs);
  if (kind === "timeout") return held("unproven", call.endMs);
  if (kind === "stream-cut" || (kind === "http" && (status >= 500 || status === 408)))
    return held("cut", call.endMs);
  return { failure: call.failure };
}

const started = new WeakMap<ProtocolVariant, Promise<LongCall>[]>();

/** The long call with progress. It is made once a round, and also shows `idle-stream` how a busy stream fares. */
export function busyLongCall(
  context: CheckContext,
  variant: ProtocolVariant,
  use: ToolUse,
  round: number,
): Promise<LongCall> {
  const calls = started.get(variant) ?? [];
  started.set(variant, calls);
  calls[round] ??= context.harness
    .until(HEAD_START_MS)
    .then(() => longCall(context, variant, use, true));
  return calls[round];
}
