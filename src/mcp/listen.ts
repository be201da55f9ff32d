import type { Call } from "./call.ts";
import type { OpenSession } from "./detect.ts";
import type { Capabilities } from "./handshake.ts";
import { isModern } from "./protocol.ts";
import type { RequestSpec } from "./request.ts";

/** Asks for every change that the server advertises: one that grants nothing ends the stream at once. */
export function subscription(capabilities: Capabilities = {}): RequestSpec {
  const offered = Object.entries(capabilities).filter(([, { listChanged }]) => listChanged);
  return {
    method: "subscriptions/listen",
    params: {
      notifications: Object.fromEntries(offered.map(([kind]) => [`${kind}ListChanged`, true])),
    },
  };
}

export const ACKNOWLEDGED = "notifications/subscriptions/acknowledged";

/**
 * Opens whatever long-lived stream the era has. Its messages go to `session.onNotification`.
 * On 2026-07-28 the stream is a call, which is returned and ends with it.
 */
export function listen({
  session,
  protocol,
  capabilities,
}: OpenSession): Promise<Call> | undefined {
  if (!isModern(protocol)) return void session.transport.listen?.();
  return session.ask(subscription(capabilities));
}

/** A request that does nothing, in either era. Its result is emptied, as checks keep many. */
export async function ping({ session, protocol }: Pick<OpenSession, "session" | "protocol">) {
  const call = await session.ask({ method: isModern(protocol) ? "server/discover" : "ping" });
  call.result &&= {};
  return call;
}

/** Any response proves the path, even an error from a server that has no `ping`. Progress is none. */
export const wasAnswered = ({ result, failure }: Call): boolean =>
  result !== undefined || failure?.kind === "rpc-error";
