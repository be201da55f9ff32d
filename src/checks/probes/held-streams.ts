import { BUILT_IN } from "../../core/built-in.ts";
import type { Recording } from "../../http/recording.ts";
import { untilRouted } from "../../mcp/detect.ts";
import type { Outcome } from "../../mcp/handshake.ts";
import { ping } from "../../mcp/listen.ts";
import { abilitiesOf } from "../../transport/all.ts";
import { BARE, type CheckContext } from "../harness/context.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { keepAliveMsOf, type Lifetime } from "../judges/cuts.ts";
import { beatMs, lifetimeOf } from "./lifetimes.ts";
import { type Listener, openListener, wasRefused } from "./listener.ts";

/** A long-lived stream at the end of its hold. */
export interface HeldStream {
  listener: Listener;
  stream: Recording;
  lifetime: Lifetime;
  keepAliveMs: number | undefined;
  /** Its headers came during the hold. */
  hadBegun: boolean;
}

/** Legacy SSE answers pings on its stream, and the built-in server sends comments on request. */
export const canBeBusy = ({ isBuiltIn }: CheckContext, variant: ProtocolVariant): boolean =>
  isBuiltIn || abilitiesOf(variant.protocol).livesOnOneStream;

/** The value is undefined where this variant has no such stream. */
export async function holdStream(
  context: CheckContext,
  variant: ProtocolVariant,
  isBusy: boolean,
): Promise<Outcome<HeldStream | undefined>> {
  const { harness, isBuiltIn } = context;
  const { holdMs } = harness.plan;
  const heartbeat = isBusy && { [BUILT_IN.heartbeatHeader]: `${beatMs(holdMs)}` };
  const headers = isBuiltIn ? { ...BARE, ...heartbeat } : {};
  const { value: listener, failure } = await openListener(context, variant, { headers });
  if (failure !== undefined) return { failure };
  const stream = listener?.stream;
  if (listener === undefined || stream === undefined) return { value: undefined };

  // On legacy SSE the silence begins only after the handshake.
  const endMs = (stream.lastByteMs ?? stream.startMs) + holdMs;
  const leftMs = () => endMs - performance.now();
  while (leftMs() > 0 && !stream.end && !listener.session.ended && !harness.isClosed) {
    if (isBusy && !isBuiltIn) {
      await harness.unhushed();
      void untilRouted(() => ping(listener));
    }
    await harness.until(Math.min(leftMs(), beatMs(holdMs)), () => stream.end);
  }
  if (wasRefused(listener)) return { value: undefined };
  const lifetime = lifetimeOf(
    stream,
    stream.end ? "cut" : "unproven",
    stream.end?.atMs ?? performance.now(),
  );
  const reads = stream.reads.map(({ atMs, text }) => ({ atMs: atMs - stream.startMs, text }));
  return {
    value: {
      listener,
      stream,
      lifetime,
      keepAliveMs: keepAliveMsOf(reads, lifetime.ageMs),
      hadBegun: stream.status !== undefined,
    },
  };
}
