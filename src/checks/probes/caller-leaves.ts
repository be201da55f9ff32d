import { within } from "../../core/waiting.ts";
import type { Recording } from "../../http/recording.ts";
import { isModern } from "../../mcp/protocol.ts";
import { abilitiesOf } from "../../transport/all.ts";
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
import { failureToPing, failureToServe } from "./serving.ts";
import { callTool } from "./tool-call.ts";

/** Long enough for the tool to have begun. */
const GIVE_UP_AFTER_MS = 300;
/** For the server to act on what has just happened. */
const REACTION_MS = 500;
/** Some servers break only when the tool ends and its result has nowhere to go. We wait for that, up to this long. */
const MAX_CALL_MS = 3000;

type GiveUp = (client: ProbeClient, stream: Recording | undefined) => void;

/** Whether a session outlives the cancellation of one of its calls, as when a user presses Stop. */
export function callerCancels(context: CheckContext, variant: ProtocolVariant) {
  const { protocol } = variant;
  // There, closing the response is the cancellation.
  if (isModern(protocol) && abilitiesOf(protocol).hasReplyStreams) return undefined;
  return afterGivingUp(
    context,
    variant,
    // On HTTP the next test waits for that, and this call ends during it.
    !context.isHttp,
    // The official clients leave the call's stream open.
    ({ session }) => {
      const params = { requestId: session.lastRequestId, reason: "The user pressed Stop" };
      void session.note({ method: "notifications/cancelled", params });
    },
    async (caller) => {
      const broken = await failureToPing(context, caller);
      if (broken === undefined) return pass("A session survives the cancellation of a call.");
      if (broken.kind === "rate-limited") return couldNotProbe(context, broken);
      const judged = fail(
        `After a call was cancelled, its session stopped working: ${context.describe(broken)}.`,
        { fault: "breaks-on-cancel" },
        "On `notifications/cancelled`, stop only that call. Catch the cancellation in its handler, so that it cannot end the session's loop.",
      );
      return { ...judged, restsOn: wasTurnedAway(broken) ? broken : undefined };
    },
  );
}

/** Whether the server outlives a caller that vanishes, and leaves it to write to a closed connection. */
export function callerLeaves(context: CheckContext, variant: ProtocolVariant) {
  if (!context.isHttp) return undefined;
  return afterGivingUp(
    context,
    variant,
    true,
    (_, stream) => stream?.exchange?.abort(),
    async () => {
      const broken = await failureToServe(context, variant);
      if (broken === undefined)
        return pass("The server still works after a caller leaves in mid-call.");
      if (wasTurnedAway(broken)) return couldNotProbe(context, broken);
      return fail(
        `After a caller left in mid-call, the server stopped working: ${context.describe(broken)}.`,
        { fault: "breaks-on-leave" },
        "Catch errors from sending progress or a result to a caller that has gone.",
      );
    },
  );
}

async function afterGivingUp(
  context: CheckContext,
  variant: ProtocolVariant,
  waitsForResult: boolean,
  giveUp: GiveUp,
  judge: (caller: ProbeClient) => Promise<Judgement>,
): Promise<Judgement | undefined> {
  const { harness, tools } = context;
  if (tools.slow === undefined) return context.withoutSlowTool;
  const { value: caller, failure } = await context.connect(variant);
  if (failure !== undefined) return couldNotProbe(context, failure);
  const before = await failureToPing(context, caller);
  if (before !== undefined) return couldNotProbe(context, before);
  let stream: Recording | undefined;
  const made = callTool(context, caller, tools.slow, {
    onSent(recording) {
      stream = recording;
    },
  });
  const early = (await within(GIVE_UP_AFTER_MS, made))?.call;
  if (early?.failure) return couldNotProbe(context, early.failure);
  if (early)
    return notTested(
      "The slow tool finished too soon to test a client that leaves in mid-call.",
      "Name a slower one.",
    );
  giveUp(caller, stream);
  const restOfCallMs = Math.min(context.slowCallMs ?? MAX_CALL_MS, MAX_CALL_MS) - GIVE_UP_AFTER_MS;
  await harness.until(REACTION_MS + (waitsForResult ? restOfCallMs : 0));
  return judge(caller);
}
