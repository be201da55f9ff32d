import type { Call } from "./call.ts";
import type { OpenSession } from "./detect.ts";
import type { Capabilities } from "./handshake.ts";
import { isModern, type Protocol } from "./protocol.ts";
import type { RequestSpec } from "./request.ts";

/** Asks for every change that the server advertises: one that grants nothing ends the stream at once. */
export function subscription(capabilities: Capabilities = {}, uris: string[] = []): RequestSpec {
  const offered = Object.entries(capabilities).filter(([, { listChanged }]) => listChanged);
  return {
    method: "subscriptions/listen",
    params: {
      notifications: {
        ...Object.fromEntries(offered.map(([kind]) => [`${kind}ListChanged`, true])),
        ...(uris.length > 0 && { resourceSubscriptions: uris }),
      },
    },
  };
}

const METHOD_NOT_FOUND = -32601;

export const ACKNOWLEDGED = "notifications/subscriptions/acknowledged";

/**
 * Opens whatever long-lived stream the era has. Its messages go to `session.onNotification`.
 * On 2026-07-28 the stream is a call, which is returned and ends with it.
 */
export function listen(
  { session, protocol, capabilities }: OpenSession,
  uris?: string[],
): Promise<Call> | undefined {
  if (!isModern(protocol)) return void session.transport.listen?.();
  return session.ask(subscription(capabilities, uris));
}

/** Before 2026-07-28, each resource takes a request. A server that has no such method is not asked for the rest. */
export async function subscribeToResources(
  { session, protocol }: OpenSession,
  uris: string[],
): Promise<void> {
  for (const uri of isModern(protocol) ? [] : uris) {
    const { failure } = await session.ask({ method: "resources/subscribe", params: { uri } });
    if (failure?.code === METHOD_NOT_FOUND) return;
  }
}

/** A request that does nothing, in either era. */
export const pingSpec = (protocol: Protocol): RequestSpec => ({
  method: isModern(protocol) ? "server/discover" : "ping",
});

/** Its result is emptied, as checks keep many. */
export async function ping({ session, protocol }: Pick<OpenSession, "session" | "protocol">) {
  const call = await session.ask(pingSpec(protocol));
  call.result &&= {};
  return call;
}

/** Any response proves the path, even an error from a server that has no `ping`. Progress is none. */
export const wasAnswered = ({ result, failure }: Call): boolean =>
  result !== undefined || failure?.kind === "rpc-error";
