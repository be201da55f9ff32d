import { BUILT_IN } from "../core/built-in.ts";
import { median } from "../core/numbers.ts";
import { formatMs } from "../core/units.ts";
import { within } from "../core/waiting.ts";
import type { Recording } from "../http/recording.ts";
import { untilRouted } from "../mcp/detect.ts";
import { ping } from "../mcp/listen.ts";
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
import { reproduction } from "./curl.ts";
import { cutOf, type Hold, isLost, settleFates } from "./judges/cuts.ts";
import { cutJudgement, endedOnPurpose, holdOf } from "./probes/holds.ts";
import { type Listener, openListener } from "./probes/listener.ts";
import { busyLongCall } from "./probes/long-calls.ts";
import { BARE, beatMs, type Subject, type Way } from "./subject.ts";

const PROOF_MS = 2500;
const NOTIFY_TRIES = 6;

interface Held {
  listener: Listener;
  isBusy: boolean;
  /** As it stood when the hold ended. */
  hold: Hold;
  keepAliveMs: number | undefined;
}

export const idleStream: Check = async (subject) => {
  if (!subject.isHttp) return HTTP_ONLY;
  // A notification would break the silence, so none is made until every way's hold is over.
  await subject.after(["notifications"]);
  const { ways, tools } = subject;
  const witnesses = ways.map((way) =>
    tools.long && !canBeBusy(subject, way) ? busyLongCall(subject, way, tools.long) : undefined,
  );
  const held = await Promise.all(ways.map((way) => holdStreams(subject, way)));
  const judged = ways.map(async (way, index) => {
    const streams = held[index];
    if (!Array.isArray(streams)) return streams;
    const holds = await Promise.all(streams.map(prover(subject, way)));
    const witness = holds.some(isLost) ? (await witnesses[index])?.hold : undefined;
    return judge(subject, streams, holds, settleFates(witness ? [witness] : []));
  });
  return acrossWays(
    ways,
    await Promise.all(judged),
    notTested("The server offers no long-lived stream."),
  );
};

/** Legacy SSE answers pings on its stream, and the built-in server sends comments on request. */
const canBeBusy = (subject: Subject, way: Way) =>
  subject.isBuiltIn || way.protocol.transport === "legacy-sse";

/** Two quiet streams, since one cut may be chance, and a busy one to tell idle from total. */
async function holdStreams(subject: Subject, way: Way): Promise<Held[] | Judgement | undefined> {
  const { lab, isBuiltIn } = subject;
  const { holdMs } = lab.plan;
  const hold = async (isBusy: boolean) => {
    const headers = isBuiltIn
      ? { ...BARE, ...(isBusy && { [BUILT_IN.heartbeatHeader]: `${beatMs(holdMs)}` }) }
      : {};
    const { value: listener, failure } = await openListener(subject, way, { headers });
    const stream = listener?.stream;
    if (listener === undefined || stream === undefined)
      return failure && couldNotProbe(subject, failure);
    const leftMs = () => stream.startMs + holdMs - performance.now();
    while (leftMs() > 0 && !stream.end && !listener.session.ended) {
      if (isBusy && !isBuiltIn) void untilRouted(() => ping(listener));
      await lab.until(Math.min(leftMs(), beatMs(holdMs)), () => stream.end);
    }
    const state = holdOf(
      stream,
      isBusy,
      stream.end ? "cut" : "unproven",
      stream.end?.atMs ?? performance.now(),
    );
    return { listener, isBusy, hold: state, keepAliveMs: keepAliveMsOf(stream) } satisfies Held;
  };
  const results = await Promise.all([
    hold(false),
    hold(false),
    ...(canBeBusy(subject, way) ? [hold(true)] : []),
  ]);
  const streams = results.filter((one) => one !== undefined && "listener" in one);
  return streams.length === results.length
    ? streams
    : results.find((one) => one !== undefined && "status" in one);
}

/** The interval of whatever the server sends by itself after the stream's opening. */
function keepAliveMsOf({ reads, startMs, status }: Recording): number | undefined {
  const gapsMs = reads.map(({ atMs }, index) => atMs - (reads[index - 1]?.atMs ?? startMs));
  const beats = gapsMs.filter(
    (gapMs, index) =>
      gapMs > 50 && /^(:|event: ?(ping|heartbeat))|"ping"/m.test(reads[index]?.text ?? ""),
  );
  const isOnlyOpening = beats.length === 1 && (beats[0] ?? 0) < 1000;
  return status !== 200 || beats.length === 0 || isOnlyOpening ? undefined : median(beats);
}

/** Some cuts send no FIN, so a stream that looks open must show that it still delivers. */
function prover(subject: Subject, way: Way): (held: Held) => Promise<Hold> {
  const { lab, tools } = subject;
  let control: ReturnType<typeof openListener> | undefined;
  return async ({ listener, hold, keepAliveMs, isBusy }) => {
    const { stream } = listener;
    if (hold.fate === "cut" || stream === undefined) return hold;
    const sinceMs = stream.startMs + hold.ageMs;
    const hasNews = () => (stream.lastByteMs ?? 0) > sinceMs;
    const awaitNews = (limitMs: number) => lab.until(limitMs, () => hasNews() || stream.end);
    const outcome = (fate: Hold["fate"]): Hold => ({
      ...hold,
      fate: hasNews() && stream.status === 200 ? "delivers" : stream.end ? "silent" : fate,
    });

    if (way.protocol.transport === "legacy-sse") {
      // The pooled connection has been idle too, and must not be what loses the ping.
      listener.detector.link.agent?.closeIdle();
      const answered = await within(
        PROOF_MS,
        untilRouted(() => ping(listener)),
      );
      return outcome(answered?.failure?.kind === "session-lost" ? "unproven" : "silent");
    }
    if (keepAliveMs !== undefined || isBusy) {
      await awaitNews(Math.max(0, 1.2 * (keepAliveMs ?? 0) - hold.silenceMs) + PROOF_MS);
      return outcome("silent");
    }
    if (tools.notify === undefined) return hold;
    // A new stream shows whether the tool notifies at all. Repeats reach other instances.
    control ??= openListener(subject, way, { timeoutMs: PROOF_MS });
    const { value: fresh } = await control;
    listener.detector.link.agent?.closeIdle();
    for (let tries = 0; tries < NOTIFY_TRIES && !hasNews() && !stream.end; tries++) {
      await within(PROOF_MS, subject.call(listener, tools.notify));
      if (tries === 0 && fresh) await within(PROOF_MS, subject.call(fresh, tools.notify));
      await awaitNews(PROOF_MS / NOTIFY_TRIES);
    }
    return outcome(fresh?.notifications.length ? "silent" : "unproven");
  };
}

function judge(
  { lab, isBuiltIn }: Subject,
  streams: Held[],
  holds: Hold[],
  witnesses: Hold[],
): Judgement {
  const cut = cutOf(holds, witnesses);
  if (cut !== undefined) {
    const lost = streams
      .filter((_, index) => holds[index] && isLost(holds[index]))
      .map(({ listener }) => listener);
    if (
      lost.every(({ wasDismissed, stream }) => wasDismissed || (stream && endedOnPurpose(stream)))
    ) {
      const cutAfterMs = Math.round(cut.cutAfterMs);
      return warn(
        `The stream ended after ${formatMs(cutAfterMs)} in a way that asks clients to open it again.`,
        { cutAfterMs, limit: cut.limit },
      );
    }
    const note =
      isBuiltIn && cut.limit !== "total"
        ? " This is without the SDK's keep-alives, which your server may not send."
        : "";
    const what = cut.limit === "total" ? "A long-lived stream" : "A quiet stream";
    return cutJudgement(
      lab,
      what,
      cut,
      note,
      lost[0] && reproduction(lab, lost[0], lost[0].stream),
    );
  }

  const survivedMs = lab.plan.holdMs;
  const survived = `survived ${formatMs(survivedMs)}; longer untested`;
  const keepAliveMs = streams[0]?.keepAliveMs;
  const sendThem =
    "Send an SSE comment every 15 s or so. Node clients give up after 300 s of silence, and most proxies sooner.";
  if (holds.some(({ fate }) => fate === "unproven")) {
    const summary = `A quiet stream stayed open for ${formatMs(survivedMs)} with no keep-alive, so nothing showed that it still delivers.`;
    return warn(
      summary,
      {},
      `${sendThem} A longer --hold may see one, and --notify-tool proves delivery.`,
    );
  }
  if (keepAliveMs !== undefined) {
    return pass(`With keep-alives every ${formatMs(keepAliveMs)}, a stream ${survived}.`, {
      survivedMs,
      keepAliveMs: Math.round(keepAliveMs),
    });
  }
  if (isBuiltIn) return pass(`Even without keep-alives, a stream ${survived}.`, { survivedMs });
  return warn(
    `A quiet stream ${survived}. It carried no keep-alive in that time.`,
    { survivedMs },
    sendThem,
  );
}
