import type { Failure } from "../../core/failure.ts";
import { adviceFor } from "../../mcp/advice.ts";
import { demandsTask } from "../../mcp/task-support.ts";
import { reproduction } from "../advice/curl.ts";
import { failureToServe } from "../probes/serving.ts";
import type { CheckContext } from "./context.ts";
import type { CheckId } from "./ids.ts";
import { type Fix, isToolRefusal, type Judgement, notTested, seeFinding } from "./judgement.ts";

/** Finds out why a check's probe failed, while the server is still as it was. */
export async function investigate(context: CheckContext, judged: Judgement): Promise<Judgement> {
  const { status, restsOn, summary, evidence } = judged;
  if (status !== "not-tested" || restsOn === undefined) return judged;
  const [cause, fix] = await causeOf(context, restsOn);
  return { ...notTested(`${summary} ${cause}`, fix), evidence, restsOn };
}

async function causeOf(context: CheckContext, failure: Failure): Promise<[string, Fix]> {
  const { harness, variants } = context;
  const { isToolCall, probe, recording } = context.failedRequests.get(failure) ?? {};
  if (failure.kind === "not-sent")
    return ["That is not the server's fault.", "Check again from a machine that has less to do."];
  if (isToolCall && isToolRefusal(failure))
    return [
      "The call arrived, and the tool refused it.",
      demandsTask(failure)
        ? "Name a tool that takes a plain call."
        : "Give the tool arguments that it accepts, or name another.",
    ];
  const curl = probe && reproduction(harness, probe, recording);
  const outage = variants[0] && (await failureToServe(context, variants[0]));
  if (outage)
    return [
      "The server served our first client, and now serves no new one.",
      [adviceFor(outage, harness.plan.target), curl],
    ];
  if (failure.kind === "session-lost")
    return ["The server no longer knew the session.", adviceFor(failure, harness.plan.target)];
  if (!isToolCall)
    return [
      "A new client is served, so it fails only at times.",
      "Check again. `mcp-soak run` shows how often requests fail.",
    ];
  const advice =
    failure.kind === "timeout"
      ? "If the tool is only slow, raise --timeout. Otherwise find where it hangs."
      : "Look for this call in the logs of the server and of its proxy.";
  return ["Pings are answered, so the trouble is with this call.", [advice, curl]];
}

/** Has a judgement point to the check whose fault explains its failed request, if there is one. */
export function deferred(id: CheckId, judged: Judgement, all: Map<CheckId, Judgement>): Judgement {
  const kind = judged.restsOn?.kind;
  const [culprit] =
    [...all].find(([other, { causes }]) => other !== id && kind && causes?.includes(kind)) ?? [];
  return culprit ? seeFinding(culprit, "Another fault kept this from being tested.") : judged;
}
