import type { JsonObject } from "../../core/json.ts";
import type { Recording } from "../../http/recording.ts";
import type { Call } from "../../mcp/call.ts";
import type { Outcome } from "../../mcp/handshake.ts";
import { ACKNOWLEDGED, listen } from "../../mcp/listen.ts";
import type { Variation } from "../lab.ts";
import { type Subject, streamOf, type Visitor, type Way } from "../subject.ts";

const SETTLE_MS = 700;
const TRIES = 8;
const LONGEST_MS = 86400e3;

/** A client with its long-lived stream open. */
export interface Listener extends Visitor {
  /** Undefined on stdio. */
  stream: Recording | undefined;
  acknowledgedMs: number | undefined;
  notifications: JsonObject[];
  /** The server ended a subscription as the protocol allows. */
  wasDismissed: boolean;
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
    const listener: Listener = {
      ...visitor,
      stream: undefined,
      acknowledgedMs: undefined,
      notifications: [],
      wasDismissed: false,
    };
    visitor.session.onNotification = (message, atMs) => {
      if (message.method === ACKNOWLEDGED) listener.acknowledgedMs = atMs;
      else if (listener.notifications.length < 100) listener.notifications.push(message);
    };
    const known = visitor.recordings.length;
    let ended: Call | undefined;
    const subscription = listen(visitor)?.then((call) => {
      ended = call;
      listener.wasDismissed = call.failure === undefined;
    });
    const stream =
      way.protocol.transport === "legacy-sse" ? streamOf(visitor) : visitor.recordings[known];
    listener.stream = stream;
    if (subject.isHttp && stream === undefined) return { value: undefined };

    // Healthy proxies hold a quiet stream's headers, so silence counts as open.
    await subject.lab.until(SETTLE_MS, () =>
      subscription ? ended || listener.acknowledgedMs : !stream || stream.status,
    );
    await subject.lab.until(50, () => ended);
    const status = stream?.status ?? 200;
    const isMisrouted = way.hasSession && (status === 404 || status === 400);
    const isLostAtOnce = ended
      ? ended.failure?.kind === "stream-cut"
      : status === 200 && stream?.end !== undefined;
    const isOpen = status === 200 && ended === undefined;
    if (tries === (isMisrouted ? TRIES : 2) || !(isMisrouted || isLostAtOnce) || tries >= TRIES) {
      return { value: isOpen || isLostAtOnce || status >= 500 ? listener : undefined };
    }
    await visitor.detector.close();
  }
}
