import { formatMs } from "../core/units.ts";
import { reproduction } from "./advice/curl.ts";
import { cutFinding } from "./advice/cut-finding.ts";
import {
  acrossWays,
  type Check,
  couldNotProbe,
  HTTP_ONLY,
  type Judgement,
  notTested,
  pass,
  warn,
} from "./check.ts";
import { type Cut, cutOf, isLost, settleFates, wereCutTogether } from "./judges/cuts.ts";
import { proveDelivery } from "./probes/delivery.ts";
import { canBeBusy, type HeldStream, holdStream } from "./probes/held-streams.ts";
import { AT_ONCE_MS, endedOnPurpose, staggerMs } from "./probes/holds.ts";
import { busyLongCall } from "./probes/long-calls.ts";
import { type Round, unlessRestarted } from "./restart.ts";
import type { Subject } from "./subject.ts";
import type { Way } from "./ways.ts";

const SEND_KEEP_ALIVES =
  "Send an SSE comment every 15 s or so. Node clients give up after 300 s of silence, and most proxies sooner.";

export const check: Check = async (subject) => {
  if (!subject.isHttp) return HTTP_ONLY;
  // A notification would break the silence, so those come before every way's hold, or after.
  await subject.after((id) => id === "notifications");
  return unlessRestarted(subject, (round) => holdAll(subject, round));
};

async function holdAll(subject: Subject, round: number): Promise<Round> {
  const held = await Promise.all(subject.ways.map((way) => holdStreams(subject, way, round)));
  const judged = held.map(async ({ way, streams, failure, witness }) => {
    if (failure !== undefined) return couldNotProbe(subject, failure);
    if (streams.length === 0) return undefined;
    const proven = await Promise.all(
      streams.map(async (one) => ({ ...one, hold: await proveDelivery(subject, way, one) })),
    );
    const lost = proven.filter(({ hold }) => isLost(hold));
    const busy = lost.length > 0 ? (await witness)?.hold : undefined;
    const cut = cutOf(
      proven.map(({ hold }) => hold),
      settleFates(busy ? [busy] : []),
    );
    return cut ? loss(subject, lost, cut) : survival(subject, proven);
  });
  const notOffered = notTested("The server offers no long-lived stream.");
  return {
    judgement: acrossWays(subject.ways, await Promise.all(judged), notOffered),
    mayBeRestart: held.some(({ streams }) => wereCutTogether(streams.map(({ hold }) => hold))),
  };
}

/** Two quiet streams, since one cut may be chance, and a busy stream or call to tell idle from total. */
async function holdStreams(subject: Subject, way: Way, round: number) {
  const { long } = subject.tools;
  const hasBusyStream = canBeBusy(subject, way);
  const witness = long && !hasBusyStream ? busyLongCall(subject, way, long, round) : undefined;
  const { lab } = subject;
  const held = await Promise.all([
    holdStream(subject, way, false),
    lab.until(staggerMs(lab.plan.holdMs)).then(() => holdStream(subject, way, false)),
    ...(hasBusyStream ? [holdStream(subject, way, true)] : []),
  ]);
  const failure = held.find((one) => one.failure)?.failure;
  return { way, streams: held.flatMap(({ value }) => value ?? []), failure, witness };
}

function loss(subject: Subject, lost: HeldStream[], cut: Cut): Judgement {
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
  if (lost.every(({ hold }) => hold.ageMs < AT_ONCE_MS)) {
    return warn(
      `The stream ends as soon as it opens, with HTTP ${first?.stream.status ?? "unanswered"}, so no notification can arrive.`,
      evidence,
      "Keep the stream open, or answer 405 to say that there is none.",
    );
  }
  return cutFinding(
    subject,
    "stream",
    cut,
    first && reproduction(subject.lab, first.listener, first.stream),
  );
}

function survival({ lab, isBuiltIn }: Subject, streams: HeldStream[]): Judgement {
  const survivedMs = lab.plan.holdMs;
  const survived = `survived ${formatMs(survivedMs)}; longer untested`;
  const keepAliveMs = streams[0]?.keepAliveMs;
  if (streams.some(({ hold }) => hold.fate === "unproven")) {
    return warn(
      `A quiet stream stayed open for ${formatMs(survivedMs)} with no keep-alive, so nothing showed that it still delivers.`,
      {},
      `${SEND_KEEP_ALIVES} A longer --hold may see one, and --notify-tool proves delivery where \`buffering\` passes.`,
    );
  }
  if (keepAliveMs !== undefined) {
    const evidence = { survivedMs, keepAliveMs: Math.round(keepAliveMs) };
    return pass(`With keep-alives every ${formatMs(keepAliveMs)}, a stream ${survived}.`, evidence);
  }
  if (isBuiltIn) return pass(`Even without keep-alives, a stream ${survived}.`, { survivedMs });
  return warn(
    `A quiet stream ${survived}. It carried no keep-alive in that time.`,
    { survivedMs },
    SEND_KEEP_ALIVES,
  );
}
