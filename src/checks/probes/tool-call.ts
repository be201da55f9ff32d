import { type JsonObject, valueAt } from "../../core/json.ts";
import type { Recording } from "../../http/recording.ts";
import type { Call } from "../../mcp/call.ts";
import { untilRouted } from "../../mcp/detect.ts";
import type { RequestSpec } from "../../mcp/request.ts";
import { headerParamsOf } from "../../mcp/tools.ts";
import { abilitiesOf } from "../../transport/all.ts";
import type { CheckContext, ProbeClient } from "../harness/context.ts";
import type { ToolUse } from "../harness/plan.ts";
import { streamOf } from "../harness/traffic.ts";

/** Plenty to show a pattern, and a bound on memory. */
const MAX_PROGRESS = 10_000;
const ISO_TIME = /\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3,9}(Z|[+-]\d\d:\d\d)/;

/** The time that a server's text names, or NaN. */
export const stampIn = (text: unknown): number =>
  Date.parse((typeof text === "string" && ISO_TIME.exec(text)?.[0]) || "");

export interface ToolCall {
  call: Call;
  /** Numbers only, since a server's messages may be of any size. It grows if progress comes after the result. */
  progress: { atMs: number; value: number; stampMs: number }[];
  /** The exchange that carried its result: its POST or, on legacy SSE, the stream. */
  recording: Recording | undefined;
}

interface CallOptions {
  tracksProgress?: boolean;
  meta?: JsonObject;
  /** Gets the call's exchange while it is still under way. */
  onSent?(recording: Recording | undefined, progressToken: number): void;
}

let lastToken = 0;

export function specOf({ variants }: CheckContext, { name, args }: ToolUse): RequestSpec {
  const tool = variants.flatMap(({ tools = [] }) => tools).find((one) => one.name === name);
  const params = { name, arguments: args };
  return { method: "tools/call", params, headerParams: tool && headerParamsOf(tool) };
}

export async function callTool(
  context: CheckContext,
  client: ProbeClient,
  use: ToolUse,
  { tracksProgress = true, meta, onSent }: CallOptions = {},
): Promise<ToolCall> {
  const plain = specOf(context, use);
  const spec = { ...plain, tracksProgress, params: { ...plain.params, _meta: meta } };
  const progress: ToolCall["progress"] = [];
  const noteProgress = ({ method, params }: JsonObject, atMs: number) => {
    if (method === undefined || progress.length === MAX_PROGRESS) return;
    const value = valueAt(params, ["progress"]);
    const stampMs = stampIn(valueAt(params, ["message"]));
    progress.push({ atMs, value: typeof value === "number" ? value : Number.NaN, stampMs });
  };
  const { session } = client;
  let recording: Recording | undefined;
  // A request that was turned away for its session never ran, so it is safe to send again.
  const call = await untilRouted(() => {
    const known = client.recordings.length;
    const answered = session.ask(spec, ++lastToken, (_, event, atMs) => noteProgress(event, atMs));
    recording = abilitiesOf(client.protocol).livesOnOneStream
      ? streamOf(client)
      : client.recordings[known];
    onSent?.(recording, lastToken);
    return answered;
  });
  // Progress on another stream than the result's can be overtaken by it.
  const others = session.onNotification;
  session.onNotification = (message, atMs) =>
    valueAt(message, ["params", "progressToken"]) === call.progressToken
      ? noteProgress(message, atMs)
      : others?.(message, atMs);
  if (use === context.tools.slow && !call.failure)
    context.slowCallMs = call.endMs - call.releasedMs;
  if (call.failure !== undefined) {
    const name = `The call to "${use.name}"`;
    context.failedRequests.set(call.failure, { name, isToolCall: true, probe: client, recording });
  }
  return { call, progress, recording };
}

/** Calls the tool that makes a change. */
export async function makeChange(
  context: CheckContext,
  client: ProbeClient,
  use: ToolUse,
): Promise<ToolCall> {
  await context.comparing;
  return callTool(context, client, use);
}
