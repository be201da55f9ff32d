import { formatMs } from "../core/units.ts";
import { reproduction } from "./advice/curl.ts";
import { cutFinding, mishapOf } from "./advice/cut-finding.ts";
import type { Check, CheckContext } from "./harness/context.ts";
import {
  acrossVariants,
  couldNotProbe,
  HTTP_ONLY,
  type Judgement,
  notTested,
  warn,
} from "./harness/judgement.ts";
import { type Round, unlessRestarted, weigh } from "./harness/second-hold.ts";
import type { ProtocolVariant } from "./harness/variants.ts";
import { type Cut, cutOf, isLost, type Lifetime, settleFates } from "./judges/cuts.ts";
import { judgeSurvival } from "./judges/idle.ts";
import { proveDelivery } from "./probes/delivery.ts";
import { canBeBusy, type HeldStream, holdStream } from "./probes/held-streams.ts";
import { AT_ONCE_MS, endedOnPurpose, staggerMs } from "./probes/lifetimes.ts";
import { busyLongCall } from "./probes/long-calls.ts";

export const waitsForHold = true;

export const check: Check = async (context) => {
  if (!context.isHttp) return HTTP_ONLY;
  // A notification would break the silence, so those come before every variant's hold, or after.
  await context.after((id) => id === "notifications");
  const allLost: Lifetime[] = [];
  return unlessRestarted(context, (round) => holdAll(context, round, allLost));
};

async function holdAll(context: CheckContext, round: number, allLost: Lifetime[]): Promise<Round> {
  const held = await Promise.all(
    context.variants.map((variant) => holdStreams(context, variant, round)),
  );
  await context.harness.unhushed();
  let mayBeRestart = false;
  const judged = held.map(async ({ variant, streams, failure, witness }) => {
    if (failure !== undefined) return couldNotProbe(context, failure);
    if (streams.length === 0) return undefined;
    const proven = await Promise.all(
      streams.map(async (one) => ({
        ...one,
        lifetime: await proveDelivery(context, variant, one),
      })),
    );
    const lost = proven.filter(({ lifetime }) => isLost(lifetime));
    const busy = lost.length > 0 ? (await witness)?.lifetime : undefined;
    const cut = cutOf(
      proven.map(({ lifetime }) => lifetime),
      settleFates(busy ? [busy] : []),
    );
    if (cut === undefined) return survival(context, proven);
    const meant = notALimit(lost, cut);
    if (meant !== undefined) return meant;
    const weighed = weigh(
      cut,
      lost.map(({ lifetime }) => lifetime),
      allLost,
    );
    mayBeRestart ||= weighed.mayBeRestart;
    const curl = lost[0] && reproduction(context.harness, lost[0].listener, lost[0].stream);
    return cutFinding(context, "stream", weighed.cut, curl, mishapOf(variant.protocol, "stream"));
  });
  const notOffered = notTested("The server offers no long-lived stream.");
  return {
    judgement: acrossVariants(context.variants, await Promise.all(judged), notOffered),
    mayBeRestart,
  };
}

/** Two quiet streams, since one cut may be chance, and a busy stream or call to tell idle from total. */
async function holdStreams(context: CheckContext, variant: ProtocolVariant, round: number) {
  const { long } = context.tools;
  const hasBusyStream = canBeBusy(context, variant);
  const witness = long && !hasBusyStream ? busyLongCall(context, variant, long, round) : undefined;
  const { harness } = context;
  const held = await Promise.all([
    holdStream(context, variant, false),
    harness.until(staggerMs(harness.plan.holdMs)).then(() => holdStream(context, variant, false)),
    ...(hasBusyStream ? [holdStream(context, variant, true)] : []),
  ]);
  const failure = held.find((one) => one.failure)?.failure;
  return { variant, streams: held.flatMap(({ value }) => value ?? []), failure, witness };
}

/** Streams that the server ends on purpose, or at once. */
function notALimit(lost: HeldStream[], cut: Cut): Judgement | undefined {
  const [first] = lost;
  const evidence = { cutAfterMs: Math.round(cut.cutAfterMs), limit: cut.limit };
  const after = formatMs(evidence.cutAfterMs);
  const wasDismissed = ({ listener: { endedSubscription }, stream }: HeldStream) =>
    (endedSubscription && !endedSubscription.failure) || endedOnPurpose(stream);
  if (lost.every(wasDismissed))
    return warn(
      `The stream ended after ${after} in a way that asks clients to open it again.`,
      evidence,
    );
  if (lost.every(({ lifetime }) => lifetime.ageMs < AT_ONCE_MS)) {
    return warn(
      `The stream ends as soon as it opens, with HTTP ${first?.stream.status ?? "unanswered"}, so no notification can arrive.`,
      evidence,
      "Keep the stream open, or answer 405 to say that there is none.",
    );
  }
  return undefined;
}

function survival({ harness, isBuiltIn }: CheckContext, streams: HeldStream[]): Judgement {
  const { holdMs } = harness.plan;
  // Its headers may have come with its end, when the session was deleted.
  const unborn = streams.find(
    ({ stream, hadBegun }) => !hadBegun && stream.lastByteMs === undefined,
  );
  if (unborn)
    return warn(
      `A stream never began: in ${formatMs(holdMs)} not even its headers came.`,
      { fault: "never-began" },
      [
        "Write an SSE comment as soon as a stream opens, and have no proxy buffer it. If there is nothing to send, answer 405.",
        reproduction(harness, unborn.listener, unborn.stream),
      ],
    );
  return judgeSurvival({
    holdMs,
    isProven: streams.every(({ lifetime }) => lifetime.fate === "delivers"),
    keepAliveMs: streams[0]?.keepAliveMs,
    wasBare: isBuiltIn,
  });
}
