import { BUILT_IN } from "../../core/built-in.ts";
import type { Recording } from "../../http/recording.ts";
import { untilRouted } from "../../mcp/detect.ts";
import type { Outcome } from "../../mcp/handshake.ts";
import { ping } from "../../mcp/listen.ts";
import { type Hold, keepAliveMsOf } from "../judges/cuts.ts";
import { BARE, type Subject } from "../subject.ts";
import type { Way } from "../ways.ts";
import { beatMs, holdOf } from "./holds.ts";
import { type Listener, openListener } from "./listener.ts";

/** A long-lived stream at the end of its hold. */
export interface HeldStream {
  listener: Listener;
  stream: Recording;
  hold: Hold;
  keepAliveMs: number | undefined;
}

/** Legacy SSE answers pings on its stream, and the built-in server sends comments on request. */
export const canBeBusy = ({ isBuiltIn }: Subject, way: Way): boolean =>
  isBuiltIn || way.protocol.transport === "legacy-sse";

/** The value is undefined where this way has no such stream. */
export async function holdStream(
  subject: Subject,
  way: Way,
  isBusy: boolean,
): Promise<Outcome<HeldStream | undefined>> {
  const { lab, isBuiltIn } = subject;
  const { holdMs } = lab.plan;
  const heartbeat = isBusy && { [BUILT_IN.heartbeatHeader]: `${beatMs(holdMs)}` };
  const headers = isBuiltIn ? { ...BARE, ...heartbeat } : {};
  const { value: listener, failure } = await openListener(subject, way, { headers });
  if (failure !== undefined) return { failure };
  const stream = listener?.stream;
  if (listener === undefined || stream === undefined) return { value: undefined };

  // On legacy SSE the silence begins only after the handshake.
  const endMs = (stream.lastByteMs ?? stream.startMs) + holdMs;
  const leftMs = () => endMs - performance.now();
  while (leftMs() > 0 && !stream.end && !listener.session.ended && !lab.isClosed) {
    if (isBusy && !isBuiltIn) void untilRouted(() => ping(listener));
    await lab.until(Math.min(leftMs(), beatMs(holdMs)), () => stream.end);
  }
  const hold = holdOf(
    stream,
    stream.end ? "cut" : "unproven",
    stream.end?.atMs ?? performance.now(),
  );
  const reads = stream.reads.map(({ atMs, text }) => ({ atMs: atMs - stream.startMs, text }));
  return { value: { listener, stream, hold, keepAliveMs: keepAliveMsOf(reads, hold.ageMs) } };
}
