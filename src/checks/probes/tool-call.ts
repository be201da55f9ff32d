import { valueAt } from "../../core/json.ts";
import type { Recording } from "../../http/recording.ts";
import type { Call, CallListener } from "../../mcp/call.ts";
import { untilRouted } from "../../mcp/detect.ts";
import { headerParamsOf } from "../../mcp/tools.ts";
import { traitsOf } from "../../transport/all.ts";
import type { CheckContext, ProbeClient } from "../harness/context.ts";
import type { ToolUse } from "../harness/plan.ts";
import { streamOf } from "../harness/traffic.ts";

const MAX_PROGRESS = 10_000;
const ISO_TIME = /\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3,9}(Z|[+-]\d\d:\d\d)/;

/** The time that a server's text names, or NaN. */
export const stampIn = (text: unknown): number =>
  Date.parse((typeof text === "string" && ISO_TIME.exec(text)?.[0]) || "");

export interface ToolCall {
  call: Call;
  /** Numbers only, since a server's messages may be of any size. */
  progress: { atMs: number; value: number; stampMs: number }[];
  /** The exchange that carried its events: its POST or, on legacy SSE, the stream. */
  recording: Recording | undefined;
}

let lastToken = 0;

/** `onSent` gets the call's exchange while it is still under way. */
export async function callTool(
  { variants }: CheckContext,
  client: ProbeClient,
  { name, args }: ToolUse,
  { tracksProgress = true, onSent = (_: ToolCall["recording"], _token: number) => {} } = {},
): Promise<ToolCall> {
  const tool = variants.flatMap(({ tools = [] }) => tools).find((one) => one.name === name);
  const spec = {
    method: "tools/call",
    params: { name, arguments: args },
    tracksProgress,
    headerParams: tool && headerParamsOf(tool),
  };
  const progress: ToolCall["progress"] = [];
  const onEvent: CallListener["onEvent"] = (_call, { method, params }, atMs) => {
    if (method === undefined || progress.length === MAX_PROGRESS) return;
    const value = valueAt(params, ["progress"]);
    const stampMs = stampIn(valueAt(params, ["message"]));
    progress.push({ atMs, value: typeof value === "number" ? value : Number.NaN, stampMs });
  };
  let recording: Recording | undefined;
  // A request that was turned away for its session never ran, so it is safe to send again.
  const call = await untilRouted(() => {
    const known = client.recordings.length;
    const answered = client.session.ask(spec, ++lastToken, onEvent);
    recording = traitsOf(client.protocol).livesOnOneStream
      ? streamOf(client)
      : client.recordings[known];
    onSent(recording, lastToken);
    return answered;
  });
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
