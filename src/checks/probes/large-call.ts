import { randomUUID } from "node:crypto";
import type { Failure } from "../../core/failure.ts";
import type { Recording } from "../../http/recording.ts";
import type { Outcome } from "../../mcp/handshake.ts";
import type { CheckContext, ProbeClient } from "../harness/context.ts";
import type { ProbeOptions } from "../harness/harness.ts";
import type { ToolUse } from "../harness/plan.ts";
import { exchangeOf } from "../harness/traffic.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { replyOf, saying } from "./echo.ts";
import { callTool } from "./tool-call.ts";

/** A slow uplink, there and back: 200 KB a second. */
const SLOWEST_BYTES_PER_MS = 200;

export const SHORTENED: Failure = {
  kind: "protocol",
  reason: "the reply holds only part of the text",
};

export interface LargeCall {
  bytes: number;
  /** Undefined where it got through. */
  failure: Failure | undefined;
  client: ProbeClient;
  recording: Recording | undefined;
}

/** One call from a new client, as a refusal may end a session. A `padded` one is as large, and has a small reply. */
export async function largeCall(
  context: CheckContext,
  variant: ProtocolVariant,
  echo: ToolUse,
  bytes: number,
  { padded = false, ...options }: ProbeOptions & { padded?: boolean } = {},
): Promise<Outcome<LargeCall>> {
  const timeoutMs = context.patienceMs + bytes / SLOWEST_BYTES_PER_MS;
  const { value: client, failure } = await context.connect(variant, { ...options, timeoutMs });
  if (failure !== undefined) return { failure };
  const mark = randomUUID();
  const text = mark.padStart(bytes, "x");
  const { call } = await (padded
    ? callTool(context, client, saying(echo, mark), { meta: { "mcp-soak/padding": text } })
    : callTool(context, client, saying(echo, text)));
  await client.detector.close();
  const isWhole = replyOf(call).includes(mark) && (padded || call.resultChars >= bytes);
  const outcome = call.failure ?? (isWhole ? undefined : SHORTENED);
  return { value: { bytes, failure: outcome, client, recording: exchangeOf(client, call) } };
}
