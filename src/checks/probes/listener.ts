import { within } from "../../core/waiting.ts";
import type { Recording } from "../../http/recording.ts";
import type { Call } from "../../mcp/call.ts";
import type { Outcome } from "../../mcp/handshake.ts";
import { ACKNOWLEDGED, listen, subscribeToResources } from "../../mcp/listen.ts";
import { abilitiesOf } from "../../transport/all.ts";
import type { CheckContext, ProbeClient } from "../harness/context.ts";
import type { ProbeOptions } from "../harness/harness.ts";
import { streamOf } from "../harness/traffic.ts";
import type { ProtocolVariant } from "../harness/variants.ts";

/** For a stream's first sign of life. */
const SETTLE_MS = 700;
/** For a subscription, which is a call that should not time out. */
export const LONGEST_MS = 86400e3;
/** A server that grants nothing ends the subscription just after it acknowledges it. */
const REFUSAL_MS = 50;
/** A log message or another call's progress shows nothing of a change. */
const CHANGE = /^notifications\/(\w+\/list_changed|resources\/updated)$/;

/** How often each way of opening must be seen before it is believed. */
const TRIES = { open: 1, "not-offered": 1, "lost-at-once": 2, misrouted: 8 };
type Opening = keyof typeof TRIES;

/** A client with its long-lived stream. */
export interface Listener extends ProbeClient {
  /** Undefined on stdio. */
  stream?: Recording | undefined;
  changesHeard: number;
  /** On 2026-07-28 the stream is a call, which the server first acknowledges and may later end. */
  acknowledgedMs?: number;
  endedSubscription?: Call;
}

/** The value is undefined where this variant has no such stream. */
export async function openListener(
  context: CheckContext,
  variant: ProtocolVariant,
  { uris = [], ...options }: ProbeOptions & { uris?: string[] } = {},
): Promise<Outcome<Listener | undefined>> {
  for (let tries = 1; ; tries++) {
    const { value: client, failure } = await context.connect(variant, {
      ...options,
      timeoutMs: LONGEST_MS,
    });
    if (failure !== undefined) return { failure };
    await within(context.patienceMs, subscribeToResources(client, uris));
    const listener = await startListening(context, client, uris);
    const opening = openingOf(listener, variant);
    if (tries >= TRIES[opening] && (opening === "open" || opening === "lost-at-once"))
      return { value: listener };
    await client.detector.close();
    if (tries >= TRIES[opening]) return { value: undefined };
  }
}

async function startListening(
  { harness }: CheckContext,
  client: ProbeClient,
  uris: string[],
): Promise<Listener> {
  const listener: Listener = { ...client, changesHeard: 0 };
  client.session.onNotification = ({ method }, atMs) => {
    if (method === ACKNOWLEDGED) listener.acknowledgedMs = atMs;
    else if (typeof method === "string" && CHANGE.test(method)) listener.changesHeard++;
  };
  const known = client.recordings.length;
  const subscription = listen(client, uris)?.then((call) => {
    listener.endedSubscription = call;
  });
  const stream = abilitiesOf(client.protocol).livesOnOneStream
    ? streamOf(client)
    : client.recordings[known];
  listener.stream = stream;

  // Healthy proxies hold a quiet stream's headers, so the wait is short and silence counts as open.
  await harness.until(SETTLE_MS, () =>
    subscription
      ? (listener.endedSubscription ?? listener.acknowledgedMs)
      : !stream || stream.status,
  );
  await harness.until(REFUSAL_MS, () => listener.endedSubscription);
  return listener;
}

/**
 * The answer was no stream. It may come after the wait for an opening, as from a server that is far
 * away or busy, so ask again before you hold a stream's end against it.
 */
export function wasRefused({ stream, endedSubscription, acknowledgedMs }: Listener): boolean {
  const status = stream?.status;
  // These are how a proxy ends a quiet stream whose headers it held.
  if (status === undefined || status >= 500 || status === 408) return false;
  const isRejected = endedSubscription?.failure?.kind === "rpc-error" && !acknowledgedMs;
  // A page in the place of a stream is for `interop` to report.
  const isPage = !stream?.headers.get("content-type")?.includes("text/event-stream");
  return status !== 200 || isPage || isRejected;
}

function openingOf(listener: Listener, { hasSession }: ProtocolVariant): Opening {
  const { stream, endedSubscription, protocol } = listener;
  const status = stream?.status ?? 200;
  if (status >= 500) return "lost-at-once";
  if (hasSession && (status === 404 || status === 400)) return "misrouted";
  if (endedSubscription)
    return endedSubscription.failure?.kind === "stream-cut" ? "lost-at-once" : "not-offered";
  if (wasRefused(listener) || (stream === undefined && abilitiesOf(protocol).hasHeaders))
    return "not-offered";
  return stream?.end ? "lost-at-once" : "open";
}
