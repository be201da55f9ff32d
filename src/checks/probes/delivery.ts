import { range } from "../../core/numbers.ts";
import { within } from "../../core/waiting.ts";
import type { Recording } from "../../http/recording.ts";
import { untilRouted } from "../../mcp/detect.ts";
import { ping } from "../../mcp/listen.ts";
import { abilitiesOf } from "../../transport/all.ts";
import { BARE, type CheckContext } from "../harness/context.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import type { Lifetime } from "../judges/cuts.ts";
import type { HeldStream } from "./held-streams.ts";
import { type Listener, openListener } from "./listener.ts";
import { makeChange } from "./tool-call.ts";

/** For something that is due at once to cross any path. */
const PROOF_MS = 2500;
/** Enough changes to reach the instance that has the stream. */
const NOTIFY_TRIES = 6;
/** Enough new streams for one to meet a balancer's other backend. */
const CONTROLS = 4;
/** How late a keep-alive may be, in times its interval. */
const KEEP_ALIVE_SLACK = 1.2;

const hasNews = ({ stream, lifetime }: HeldStream): boolean =>
  stream.status === 200 && (stream.lastByteMs ?? 0) > stream.startMs + lifetime.ageMs;

const isDecided = (held: HeldStream): boolean => hasNews(held) || held.stream.end !== undefined;

/** Some cuts send no FIN, so a stream that looks open must show that it still delivers. */
export async function proveDelivery(
  context: CheckContext,
  variant: ProtocolVariant,
  held: HeldStream,
): Promise<Lifetime> {
  const { listener, stream, lifetime, keepAliveMs } = held;
  if (lifetime.fate === "cut") return lifetime;
  // The pooled connections have been idle too, and must not be what loses a request.
  listener.detector.link.agent?.closeIdle();
  const wasDue = await (abilitiesOf(variant.protocol).livesOnOneStream
    ? awaitPong(held)
    : keepAliveMs === undefined
      ? awaitNotification(context, variant, held)
      : awaitKeepAlive(context, held, keepAliveMs));
  if (hasNews(held)) return { ...lifetime, fate: "delivers" };
  if (wasDue || stream.end) return { ...lifetime, fate: "silent" };
  return variant.hasSession && abilitiesOf(variant.protocol).hasReplyStreams
    ? { ...lifetime, fate: await fateAtEnd(context, variant, listener) }
    : lifetime;
}

/** With nothing else to send, a server still ends a session's stream along with the session. */
async function fateAtEnd(
  context: CheckContext,
  variant: ProtocolVariant,
  listener: Listener,
): Promise<Lifetime["fate"]> {
  const arrived = await endArrives(context, listener);
  if (arrived !== false) return arrived ? "delivers" : "unproven";
  // New streams show whether this server does. Uneven pings catch a balancer that sends the DELETE elsewhere.
  const controls = range(CONTROLS).map(async (pings) => {
    const { value: control } = await openListener(context, variant);
    if (control === undefined) return false;
    for (const _ of range(pings)) await within(PROOF_MS, ping(control));
    return endArrives(context, control);
  });
  return (await Promise.all(controls)).every(Boolean) ? "silent" : "unproven";
}

/** Ends the session, and says whether its stream then ended cleanly. Undefined where it could not be ended. */
async function endArrives(
  { harness }: CheckContext,
  listener: Listener,
): Promise<boolean | undefined> {
  const { stream } = listener;
  if (stream === undefined || stream.end) return undefined;
  const { status = 500 } = await harness.fetch(listener, {
    method: "DELETE",
    headers: stream.request.headers,
  });
  if (status >= 300) return undefined;
  await harness.until(PROOF_MS, () => stream.end);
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
  { harness }: CheckContext,
  held: HeldStream,
  keepAliveMs: number,
): Promise<boolean> {
  await harness.until(
    Math.max(0, KEEP_ALIVE_SLACK * keepAliveMs - held.lifetime.silenceMs) + PROOF_MS,
    () => isDecided(held),
  );
  return true;
}

async function awaitNotification(
  context: CheckContext,
  variant: ProtocolVariant,
  held: HeldStream,
): Promise<boolean> {
  const { notify } = context.tools;
  if (notify === undefined) return false;
  // A new stream shows whether the tool notifies at all. Repeats reach other instances.
  const { value: control } = await openListener(context, variant, {
    headers: context.isBuiltIn ? BARE : {},
  });
  for (let tries = 0; tries < NOTIFY_TRIES && !isDecided(held); tries++) {
    await within(PROOF_MS, makeChange(context, held.listener, notify));
    await context.harness.until(PROOF_MS / NOTIFY_TRIES, () => isDecided(held));
  }
  return (control?.changesHeard ?? 0) > 0;
}
