import type { Failure } from "../../core/failure.ts";
import { within } from "../../core/waiting.ts";
import type { Recording } from "../../http/recording.ts";
import { untilRouted } from "../../mcp/detect.ts";
import { ping, wasAnswered } from "../../mcp/listen.ts";
import type { CheckContext, ProbeClient } from "../harness/context.ts";
import {
  couldNotProbe,
  fail,
  type Judgement,
  notTested,
  pass,
  wasTurnedAway,
} from "../harness/judgement.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { callTool } from "./tool-call.ts";

const LEAVE_AFTER_MS = 300;
const PING_MS = 5000;
const AFTERMATH_MS = 1200;

/** Whether the server outlives a caller that vanishes in mid-call. */
export async function callerLeaves(
  context: CheckContext,
  variant: ProtocolVariant,
): Promise<Judgement | undefined> {
  const { harness, tools } = context;
  if (tools.slow === undefined) return undefined;
  const { value: client, failure } = await context.connect(variant);
  if (failure !== undefined) return couldNotProbe(context, failure);
  const before = await failureToServe(context, variant, client);
  if (before !== undefined) return couldNotProbe(context, before);
  let stream: Recording | undefined;
  const made = callTool(context, client, tools.slow, {
    onSent(recording) {
      stream = recording;
    },
  });
  const early = (await within(LEAVE_AFTER_MS, made))?.call;
  if (early?.failure) return couldNotProbe(context, early.failure);
  if (early)
    return notTested(
      "The slow tool ended before it could be left in mid-call.",
      "Name a slower one.",
    );
  // On HTTP the caller vanishes, and the server is left to write to a closed connection.
  if (stream === undefined) client.session.cancelCalls();
  else stream.exchange?.abort();
  await harness.until(AFTERMATH_MS);

  const broken = await failureToServe(context, variant, client);
  if (broken === undefined)
    return pass("The server still works after a caller leaves in mid-call.");
  if (wasTurnedAway(broken)) return couldNotProbe(context, broken);
  const fix = "Catch errors from sending progress or a result to a caller that has gone.";
  return fail(
    `After a caller left in mid-call, the server stopped working: ${context.describe(broken)}.`,
    { fault: "breaks-on-leave" },
    fix,
  );
}

/** Why a ping goes unanswered. On stdio only the caller's own process can show it. */
async function failureToServe(
  context: CheckContext,
  variant: ProtocolVariant,
  caller: ProbeClient,
): Promise<Failure | undefined> {
  const next = context.isHttp
    ? await context.connect(variant, { timeoutMs: PING_MS })
    : { value: caller };
  if (next.value === undefined) return next.failure;
  const send = () => untilRouted(() => ping(next.value));
  const first = await send();
  const call = first.failure?.kind === "stream-cut" ? await send() : first;
  return wasAnswered(call) ? undefined : call.failure;
}
