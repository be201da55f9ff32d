import { range } from "../../core/numbers.ts";
import { within } from "../../core/waiting.ts";
import type { Recording } from "../../http/recording.ts";
import { untilRouted } from "../../mcp/detect.ts";
import { ping } from "../../mcp/listen.ts";
import type { Hold } from "../judges/cuts.ts";
import { BARE, type Subject } from "../subject.ts";
import type { Way } from "../ways.ts";
import type { HeldStream } from "./held-streams.ts";
import { type Listener, openListener } from "./listener.ts";
import { makeChange } from "./tool-call.ts";

const PROOF_MS = 2500;
const NOTIFY_TRIES = 6;
const CONTROLS = 4;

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
  if (wasDue || stream.end) return { ...hold, fate: "silent" };
  return way.hasSession && way.protocol.transport === "streamable-http"
    ? { ...hold, fate: await fateAtEnd(subject, way, listener) }
    : hold;
}

/** With nothing else to send, a server still ends a session's stream along with the session. */
async function fateAtEnd(subject: Subject, way: Way, listener: Listener): Promise<Hold["fate"]> {
  const arrived = await endArrives(subject, listener);
  if (arrived !== false) return arrived ? "delivers" : "unproven";
  // New streams show whether this server does. Uneven pings catch a balancer that sends the DELETE elsewhere.
  const controls = range(CONTROLS).map(async (pings) => {
    const { value: control } = await openListener(subject, way);
    if (control === undefined) return false;
    for (const _ of range(pings)) await within(PROOF_MS, ping(control));
    return endArrives(subject, control);
  });
  return (await Promise.all(controls)).every(Boolean) ? "silent" : "unproven";
}

/** Ends the session, and says whether its stream then ended cleanly. Undefined where it could not be ended. */
async function endArrives({ lab }: Subject, listener: Listener): Promise<boolean | undefined> {
  const { stream } = listener;
  if (stream === undefined || stream.end) return undefined;
  const { status = 500 } = await lab.fetch(listener, {
    method: "DELETE",
    headers: stream.request.headers,
  });
  if (status >= 300) return undefined;
  await lab.until(PROOF_MS, () => stream.end);
  return hasEndedCleanly(stream);
}

const hasEndedCleanly = ({ status, end }: Recording): boolean =>
  status === 200 && end !== undefined && end.failure === undefined;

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
    await within(PROOF_MS, makeChange(subject, held.listener, notify));
    await subject.lab.until(PROOF_MS / NOTIFY_TRIES, () => isDecided(held));
  }
  return (control?.changesHeard ?? 0) > 0;
}
