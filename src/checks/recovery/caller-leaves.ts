import type { Failure } from "../../core/failure.ts";
import { within } from "../../core/waiting.ts";
import type { Recording } from "../../http/recording.ts";
import { untilRouted } from "../../mcp/detect.ts";
import { ping, wasAnswered } from "../../mcp/listen.ts";
import { couldNotProbe, fail, type Judgement, notTested, pass, wasTurnedAway } from "../check.ts";
import { callTool } from "../probes/tool-call.ts";
import type { Subject, Visitor } from "../subject.ts";
import type { Way } from "../ways.ts";

const LEAVE_AFTER_MS = 300;
const PING_MS = 5000;
const AFTERMATH_MS = 1200;

/** Whether the server outlives a caller that vanishes in mid-call. */
export async function callerLeaves(subject: Subject, way: Way): Promise<Judgement | undefined> {
  const { lab, tools } = subject;
  if (tools.slow === undefined) return undefined;
  const { value: visitor, failure } = await subject.visit(way);
  if (failure !== undefined) return couldNotProbe(subject, failure);
  const before = await failureToServe(subject, way, visitor);
  if (before !== undefined) return couldNotProbe(subject, before);
  let stream: Recording | undefined;
  const made = callTool(subject, visitor, tools.slow, {
    onSent(recording) {
      stream = recording;
    },
  });
  const early = (await within(LEAVE_AFTER_MS, made))?.call;
  if (early?.failure) return couldNotProbe(subject, early.failure);
  if (early)
    return notTested(
      "The slow tool ended before it could be left in mid-call.",
      "Name a slower one.",
    );
  // On HTTP the caller vanishes, and the server is left to write to a closed connection.
  if (stream === undefined) visitor.session.cancelCalls();
  else stream.exchange?.abort();
  await lab.until(AFTERMATH_MS);

  const broken = await failureToServe(subject, way, visitor);
  if (broken === undefined)
    return pass("The server still works after a caller leaves in mid-call.");
  if (wasTurnedAway(broken)) return couldNotProbe(subject, broken);
  const fix = "Catch errors from sending progress or a result to a caller that has gone.";
  return fail(
    `After a caller left in mid-call, the server stopped working: ${subject.describe(broken)}.`,
    { fault: "breaks-on-leave" },
    fix,
  );
}

/** Why a ping goes unanswered. On stdio only the caller's own process can show it. */
async function failureToServe(
  subject: Subject,
  way: Way,
  caller: Visitor,
): Promise<Failure | undefined> {
  const next = subject.isHttp
    ? await subject.visit(way, { timeoutMs: PING_MS })
    : { value: caller };
  if (next.value === undefined) return next.failure;
  const send = () => untilRouted(() => ping(next.value));
  const first = await send();
  const call = first.failure?.kind === "stream-cut" ? await send() : first;
  return wasAnswered(call) ? undefined : call.failure;
}
