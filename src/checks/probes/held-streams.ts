import { BUILT_IN } from "../../core/built-in.ts";
import { within } from "../../core/waiting.ts";
import type { Recording } from "../../http/recording.ts";
import { untilRouted } from "../../mcp/detect.ts";
import type { Outcome } from "../../mcp/handshake.ts";
import { ping } from "../../mcp/listen.ts";
import { type Hold, keepAliveMsOf } from "../judges/cuts.ts";
import { BARE, beatMs, type Subject, type Way } from "../subject.ts";
import { holdOf } from "./holds.ts";
import { type Listener, openListener } from "./listener.ts";

const PROOF_MS = 2500;
const NOTIFY_TRIES = 6;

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
  while (leftMs() > 0 && !stream.end && !listener.session.ended) {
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

const hasNews = ({ stream, hold }: HeldStream): boolean =>
  stream.status === 200 && (stream.lastByteMs ?? 0) > stream.startMs + hold.ageMs;

const isDecided = (held: HeldStream): boolean => hasNews(held) || held.stream.end !== undefined;

/** Some cuts send no FIN, so a stream that looks open must show that it still delivers. */
export async function proveDelivery(subject: Subject, way: Way, held: HeldStream): Promise<Hold> {
  const { listener, stream, hold, keepAliveMs } = held;
  if (hold.fate === "cut") return hold;
  // The pooled connections have been idle too, and must not be what loses a request.
  listener.detector.link.agent?.closeIdle();
  const wasDue = await (way.protocol.transport === "legacy-sse"
    ? awaitPong(held)
    : keepAliveMs === undefined
      ? awaitNotification(subject, way, held)
      : awaitKeepAlive(subject, held, keepAliveMs));
  if (hasNews(held)) return { ...hold, fate: "delivers" };
  return wasDue || stream.end ? { ...hold, fate: "silent" } : hold;
}

// Each of these waits for something to arrive, and says whether it had to.

async function awaitPong({ listener }: HeldStream): Promise<boolean> {
  const call = await within(
    PROOF_MS,
    untilRouted(() => ping(listener)),
  );
  // A ping that was refused has no answer on its way.
  return call?.failure === undefined;
}

async function awaitKeepAlive(
  { lab }: Subject,
  held: HeldStream,
  keepAliveMs: number,
): Promise<boolean> {
  await lab.until(Math.max(0, 1.2 * keepAliveMs - held.hold.silenceMs) + PROOF_MS, () =>
    isDecided(held),
  );
  return true;
}

async function awaitNotification(subject: Subject, way: Way, held: HeldStream): Promise<boolean> {
  const { notify } = subject.tools;
  if (notify === undefined) return false;
  // A new stream shows whether the tool notifies at all. Repeats reach other instances.
  const { value: control } = await openListener(subject, way, {
    headers: subject.isBuiltIn ? BARE : {},
  });
  for (let tries = 0; tries < NOTIFY_TRIES && !isDecided(held); tries++) {
    await within(PROOF_MS, subject.change(held.listener, notify));
    await subject.lab.until(PROOF_MS / NOTIFY_TRIES, () => isDecided(held));
  }
  return (control?.notifications.length ?? 0) > 0;
}
