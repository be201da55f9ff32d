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
  warn,
} from "./check.ts";
import { type Cut, cutOf, isLost, settleFates, wereCutTogether } from "./judges/cuts.ts";
import { judgeSurvival } from "./judges/idle.ts";
import { proveDelivery } from "./probes/delivery.ts";
import { canBeBusy, type HeldStream, holdStream } from "./probes/held-streams.ts";
import { AT_ONCE_MS, endedOnPurpose, staggerMs } from "./probes/holds.ts";
import { busyLongCall } from "./probes/long-calls.ts";
import { type Round, unlessRestarted } from "./restart.ts";
import type { Subject } from "./subject.ts";
import type { Way } from "./ways.ts";

export const holds = true;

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

const survival = ({ lab, isBuiltIn }: Subject, streams: HeldStream[]): Judgement =>
  judgeSurvival({
    holdMs: lab.plan.holdMs,
    isProven: streams.every(({ hold }) => hold.fate === "delivers"),
    keepAliveMs: streams[0]?.keepAliveMs,
    wasBare: isBuiltIn,
  });
