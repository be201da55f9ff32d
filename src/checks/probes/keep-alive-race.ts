import { formatMs } from "../../core/units.ts";
import type { HttpRequest } from "../../http/handler.ts";
import type { Recording } from "../../http/recording.ts";
import { fixFor } from "../advice/fixes.ts";
import type { CheckContext } from "../harness/context.ts";
import { fail, type Judgement, warn } from "../harness/judgement.ts";

/** When Node and uvicorn close an idle connection, unless told otherwise. */
export const USUAL_CLOSE_MS = 5000;
/** Just after the close, while the balancer has yet to hear of it. */
const AIM_MS = USUAL_CLOSE_MS + 20;
/** A request that is sent this much later has missed the moment. */
const LATE_MS = 100;
/** On a new connection: one each for TCP, TLS and the request. */
const TRIPS_PER_REQUEST = 3;
/** Other requests may break the silence, or ours may be late. After this many pauses we stop trying. */
const MAX_PAUSES = 3;
/** For the request that ends a pause to be sent before the other checks resume. */
const HEAD_START_MS = 300;
/** These send requests for as long as they run, so the pause comes after them. */
const NEVER_QUIET: string[] = [
  "buffering",
  "instances",
  "isolation",
  "limits",
  "notifications",
  "resume",
  "framing",
];

const isLost = ({ status = 502 }: Recording): boolean => status === 502 || status === 503;

/** Whether a balancer reuses its connection to the server at the moment when the server closes it. */
export async function keepAliveRace(
  context: CheckContext,
  request: HttpRequest,
): Promise<Judgement | undefined> {
  const { harness } = context;
  await context.after((id) => NEVER_QUIET.includes(id));
  // New connections, so that it is not our own that races.
  const probe = await context.probe({ freshConnections: true });
  const losses: Recording[] = [];
  for (let pauses = 0; pauses < MAX_PAUSES && losses.length < 2; pauses++) {
    harness.hush(AIM_MS + HEAD_START_MS);
    const askedMs = performance.now();
    const warm = await harness.fetch(probe, request);
    // Where it fails with no pause, the pause is not to blame.
    if (warm.end === undefined || isLost(warm)) return undefined;
    const quietSinceMs = warm.end.atMs;
    // The server's quiet also spans the way back of this response, and the way there of the next request.
    const roundTripMs = Math.min(
      ...harness.recordings.map(({ startMs, headersMs = Infinity }) => headersMs - startMs),
    );
    const travelMs = Math.min(quietSinceMs - askedMs, TRIPS_PER_REQUEST * roundTripMs);
    await harness.until(quietSinceMs + AIM_MS - travelMs - performance.now());
    const wasQuiet = harness.recordings.every(
      (one) => one === warm || Math.max(one.startMs, one.end?.atMs ?? 0) <= quietSinceMs,
    );
    const answer = await harness.fetch(probe, request);
    if (isLost(answer)) losses.push(answer);
    else if (wasQuiet && answer.startMs - quietSinceMs < AIM_MS + LATE_MS) break;
  }
  const [loss] = losses;
  if (loss === undefined) return undefined;
  const isRepeated = losses.length > 1;
  return (isRepeated ? fail : warn)(
    `A request after ${formatMs(USUAL_CLOSE_MS)} of quiet got ${loss.status ? `HTTP ${loss.status}` : "no answer"}, ${isRepeated ? "twice" : "once"}. A balancer that reuses a connection just as the server closes it does that.`,
    { fault: "keep-alive-race", status: loss.status },
    fixFor(harness, "keepAliveRace"),
  );
}
