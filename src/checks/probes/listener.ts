import type { Recording } from "../../http/recording.ts";
import type { Call } from "../../mcp/call.ts";
import type { Outcome } from "../../mcp/handshake.ts";
import { ACKNOWLEDGED, listen } from "../../mcp/listen.ts";
import type { Variation } from "../lab.ts";
import type { Subject, Visitor } from "../subject.ts";
import { streamOf } from "../watching.ts";
import type { Way } from "../ways.ts";

const SETTLE_MS = 700;
const LONGEST_MS = 86400e3;
/** A log message or another call's progress shows nothing of a change. */
const CHANGE = /^notifications\/(\w+\/list_changed|resources\/updated)$/;

/** How often each way of opening must be seen before it is believed. */
const TRIES = { open: 1, "not-offered": 1, "lost-at-once": 2, misrouted: 8 };
type Opening = keyof typeof TRIES;

/** A client with its long-lived stream. */
export interface Listener extends Visitor {
  /** Undefined on stdio. */
  stream?: Recording | undefined;
  changesHeard: number;
  /** On 2026-07-28 the stream is a call, which the server first acknowledges and may later end. */
  acknowledgedMs?: number;
  endedSubscription?: Call;
}

/** The value is undefined where this way has no such stream. */
export async function openListener(
  subject: Subject,
  way: Way,
  variation: Variation = {},
): Promise<Outcome<Listener | undefined>> {
  for (let tries = 1; ; tries++) {
    const { value: visitor, failure } = await subject.visit(way, {
      ...variation,
      timeoutMs: LONGEST_MS,
    });
    if (failure !== undefined) return { failure };
    const listener = await startListening(subject, visitor);
    const opening = openingOf(listener, way);
    if (tries >= TRIES[opening] && (opening === "open" || opening === "lost-at-once"))
      return { value: listener };
    await visitor.detector.close();
    if (tries >= TRIES[opening]) return { value: undefined };
  }
}

async function startListening({ lab }: Subject, visitor: Visitor): Promise<Listener> {
  const listener: Listener = { ...visitor, changesHeard: 0 };
  visitor.session.onNotification = ({ method }, atMs) => {
    if (method === ACKNOWLEDGED) listener.acknowledgedMs = atMs;
    else if (typeof method === "string" && CHANGE.test(method)) listener.changesHeard++;
  };
  const known = visitor.recordings.length;
  const subscription = listen(visitor)?.then((call) => {
    listener.endedSubscription = call;
  });
  const stream =
    visitor.protocol.transport === "legacy-sse" ? streamOf(visitor) : visitor.recordings[known];
  listener.stream = stream;

  // Healthy proxies hold a quiet stream's headers, so the wait is short and silence counts as open.
  await lab.until(SETTLE_MS, () =>
    subscription
      ? (listener.endedSubscription ?? listener.acknowledgedMs)
      : !stream || stream.status,
  );
  await lab.until(50, () => listener.endedSubscription);
  return listener;
}

function openingOf(
  { stream, endedSubscription, protocol }: Listener,
  { hasSession }: Way,
): Opening {
  const status = stream?.status ?? 200;
  if (status >= 500) return "lost-at-once";
  if (hasSession && (status === 404 || status === 400)) return "misrouted";
  if (endedSubscription)
    return endedSubscription.failure?.kind === "stream-cut" ? "lost-at-once" : "not-offered";
  if (status !== 200 || (stream === undefined && protocol.transport !== "stdio"))
    return "not-offered";
  return stream?.end ? "lost-at-once" : "open";
}
