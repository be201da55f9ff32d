import type { Failure } from "../../core/failure.ts";
import { within } from "../../core/waiting.ts";
import { type OpenSession, untilRouted } from "../../mcp/detect.ts";
import { ping, wasAnswered } from "../../mcp/listen.ts";
import type { CheckContext } from "../harness/context.ts";
import type { ProtocolVariant } from "../harness/variants.ts";

/** Why a client's ping goes unanswered, if it does. One cut may be chance. */
export async function failureToPing(
  { patienceMs }: CheckContext,
  client: OpenSession,
): Promise<Failure | undefined> {
  const send = () =>
    within(
      patienceMs,
      untilRouted(() => ping(client)),
    );
  const first = await send();
  const call = first?.failure?.kind === "stream-cut" ? await send() : first;
  if (call === undefined) return { kind: "timeout", reason: "a ping got no answer" };
  return wasAnswered(call) ? undefined : call.failure;
}

/** Why a new client is not served, if it is not. */
export async function failureToServe(
  context: CheckContext,
  variant: ProtocolVariant,
): Promise<Failure | undefined> {
  const { value: client, failure } = await context.connect(variant, { isImpatient: true });
  if (failure !== undefined) return failure;
  return failureToPing(context, client).finally(() => client.detector.close());
}
