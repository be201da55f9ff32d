import { formatMs } from "../../core/units.ts";
import type { Recording } from "../../http/recording.ts";
import { untilRouted } from "../../mcp/detect.ts";
import { ping, wasAnswered } from "../../mcp/listen.ts";
import { abilitiesOf } from "../../transport/all.ts";
import { fixFor } from "../advice/fixes.ts";
import type { CheckContext } from "../harness/context.ts";
import { fail, type Judgement, pass, THROTTLED, warn } from "../harness/judgement.ts";
import { streamOf } from "../harness/traffic.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { openListener } from "./listener.ts";

/** The official client tries to reopen its stream twice within this time, and then gives up. */
const CLIENT_RETRIES_MS = 3000;
/** Some proxies pass on a disconnect only after the server has written two keep-alives. */
const NOTICED_MS = 35_000;

/** A refusal comes sooner than this. */
const QUIET_MS = 1000;

/** Whether a session's GET stream can be opened again after a drop. */
export async function droppedStream(
  context: CheckContext,
  variant: ProtocolVariant,
): Promise<Judgement | undefined> {
  if (!variant.hasSession || !abilitiesOf(variant.protocol).hasReplyStreams) return undefined;
  const { harness } = context;
  const { value: listener } = await openListener(context, variant);
  if (listener?.stream === undefined || listener.stream.end) return undefined;
  const droppedMs = performance.now();
  listener.stream.cut();

  // A refusal is a whole response, which no proxy holds, so a quiet request counts as accepted.
  const isAccepted = (get: Recording) =>
    get.status === 200 || (!get.status && !get.end && performance.now() - get.startMs > QUIET_MS);
  const latest = () => (streamOf(listener) === listener.stream ? undefined : streamOf(listener));
  const isDecided = (get = latest()) =>
    get && (isAccepted(get) || (get.end && get.status !== 409 && (get.status ?? 500) < 500));
  await harness.until(
    Math.max(CLIENT_RETRIES_MS + QUIET_MS, Math.min(harness.plan.holdMs, NOTICED_MS)),
    () => isDecided(),
  );
  const gets = listener.recordings.filter(
    (one) => one.request.method === "GET" && one !== listener.stream,
  );
  const [accepted, refused] = [
    gets.find(isAccepted),
    gets.findLast(({ end, status }) => end && status !== 200),
  ];
  const tookMs = (accepted?.startMs ?? performance.now()) - droppedMs;
  // A 404 for a session that still answers is misrouting, which is for `instances` to name.
  const wasMisrouted =
    refused?.status === 404 && wasAnswered(await untilRouted(() => ping(listener)));
  await listener.detector.close();

  if (accepted && (!refused || tookMs < CLIENT_RETRIES_MS))
    return pass("A dropped GET stream can be opened again.");
  if (refused === undefined || wasMisrouted) return undefined;
  const { status } = refused;
  if (status === 429) return THROTTLED;
  const evidence = { fault: "stream-not-reopened", status };
  const summary = `After a drop, the GET stream was refused with HTTP ${status}`;
  if (status !== 409 && !accepted) {
    const fix =
      "Keep the session when its stream closes, and accept a new GET for it, with Last-Event-ID or without.";
    const judged = fail(
      `${summary}, so the client misses notifications from then on.`,
      evidence,
      fix,
    );
    return {
      ...judged,
      restsOn: status === 404 ? { kind: "session-lost", reason: summary } : undefined,
    };
  }
  return (accepted || tookMs < NOTICED_MS ? warn : fail)(
    `${summary} for ${accepted ? "" : "at least "}${formatMs(tookMs)}. The official client gives up in about 3 s, and then misses notifications.`,
    evidence,
    fixFor(harness, "abort"),
  );
}
