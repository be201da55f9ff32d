import type { Failure } from "../core/failure.ts";
import { formatMs } from "../core/units.ts";
import { within } from "../core/waiting.ts";
import type { Recording } from "../http/recording.ts";
import { untilRouted } from "../mcp/detect.ts";
import { ping, wasAnswered } from "../mcp/listen.ts";
import { fixFor } from "./advice/fixes.ts";
import {
  acrossWays,
  type Check,
  couldNotProbe,
  fail,
  gravest,
  type Judgement,
  notTested,
  pass,
  THROTTLED,
  warn,
  wasTurnedAway,
} from "./check.ts";
import { openListener } from "./probes/listener.ts";
import { callTool } from "./probes/tool-call.ts";
import type { Subject, Visitor } from "./subject.ts";
import { exchangeOf, streamOf } from "./watching.ts";
import type { Way } from "./ways.ts";

/** The official client tries to reopen its stream twice within this time, and then gives up. */
const CLIENT_RETRIES_MS = 3000;
/** Some proxies pass on a disconnect only after the server has written two keep-alives. */
const NOTICED_MS = 35_000;
const LEAVE_AFTER_MS = 300;
const PING_MS = 5000;
const AFTERMATH_MS = 1200;

export const check: Check = async (subject) => {
  const { ways } = subject;
  const early = await Promise.all(
    ways.map((way) => Promise.all([unknownSession(subject, way), droppedStream(subject, way)])),
  );
  // This one may bring the server down, which would spoil every other check.
  await subject.after((id) => id !== "recovery");
  const judged = ways.map(async (way, index) =>
    gravest([...(early[index] ?? []), await callerLeaves(subject, way)]),
  );
  const inapplicable = notTested(
    "There is no session to lose, and no slow tool was named.",
    "Name one with --slow-tool, to leave it in mid-call.",
  );
  return acrossWays(ways, await Promise.all(judged), inapplicable);
};

async function unknownSession(subject: Subject, way: Way): Promise<Judgement | undefined> {
  if (!way.hasSession) return undefined;
  const { lab } = subject;
  const { value: visitor, failure } = await subject.visit(way, { timeoutMs: PING_MS });
  if (failure !== undefined) return couldNotProbe(subject, failure);
  const known = await untilRouted(() => ping(visitor));
  const request = exchangeOf(visitor, known)?.request;
  await visitor.detector.close();
  // Silence for an unknown session means nothing where a known one gets none either.
  if (known.failure?.kind === "timeout") return couldNotProbe(subject, known.failure);
  if (request === undefined) return undefined;

  // Where the server would not end the session, or may not have noticed yet, a changed id stands in.
  const isLegacy = way.protocol.transport === "legacy-sse";
  const wasEnded =
    !isLegacy &&
    visitor.recordings.some(
      ({ request, status = 500 }) => request.method === "DELETE" && status < 300,
    );
  const changed = (id: string) =>
    wasEnded ? id : id.replace(/[0-9a-z](?=[^0-9a-z]*$)/i, (last) => (last === "0" ? "1" : "0"));
  const headers = request.headers.map((value, at) =>
    request.headers[at - 1] === "mcp-session-id" ? changed(value) : value,
  );
  const { status } = await lab.fetch(await subject.probe(), {
    ...request,
    headers,
    path: isLegacy ? changed(request.path) : request.path,
  });
  if (status === 429) return THROTTLED;
  if (status === 404) return pass("An unknown session gets 404.");
  const summary = `An unknown session gets ${status === undefined ? "no answer" : `HTTP ${status}`}, not 404.`;
  const fix =
    "Answer 404: it is the only sign on which a client starts a new session after a restart.";
  // Legacy SSE has no rule for this, and a server that accepts any id locks nobody out.
  return (isLegacy || (status ?? 500) < 300 ? warn : fail)(
    summary,
    { fault: "unknown-session", status },
    fix,
  );
}

async function droppedStream(subject: Subject, way: Way): Promise<Judgement | undefined> {
  if (!way.hasSession || way.protocol.transport !== "streamable-http") return undefined;
  const { lab } = subject;
  const { value: listener } = await openListener(subject, way);
  if (listener?.stream === undefined || listener.stream.end) return undefined;
  const droppedMs = performance.now();
  listener.stream.cut();

  // A refusal is a whole response, which no proxy holds, so a quiet request counts as accepted.
  const isAccepted = (get: Recording) =>
    get.status === 200 || (!get.status && !get.end && performance.now() - get.startMs > 1000);
  const latest = () => (streamOf(listener) === listener.stream ? undefined : streamOf(listener));
  const isDecided = (get = latest()) =>
    get && (isAccepted(get) || (get.end && get.status !== 409 && (get.status ?? 500) < 500));
  await lab.until(Math.max(CLIENT_RETRIES_MS + 1000, Math.min(lab.plan.holdMs, NOTICED_MS)), () =>
    isDecided(),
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
    return fail(`${summary}, so the client misses notifications from then on.`, evidence, fix);
  }
  return (accepted || tookMs < NOTICED_MS ? warn : fail)(
    `${summary} for ${accepted ? "" : "at least "}${formatMs(tookMs)}. The official client gives up in about 3 s, and then misses notifications.`,
    evidence,
    fixFor(lab, "abort"),
  );
}

async function callerLeaves(subject: Subject, way: Way): Promise<Judgement | undefined> {
  const { lab, tools } = subject;
  if (tools.slow === undefined) return undefined;
  const { value: visitor, failure } = await subject.visit(way);
  if (failure !== undefined) return couldNotProbe(subject, failure);
  const before = await failureToServe(subject, way, visitor);
  if (before !== undefined) return couldNotProbe(subject, before);
  let stream: Recording | undefined;
  const made = callTool(subject, visitor, tools.slow, {
    onSent(recording) {
      stream = recording;
    },
  });
  const early = (await within(LEAVE_AFTER_MS, made))?.call;
  if (early?.failure) return couldNotProbe(subject, early.failure);
  if (early)
    return notTested(
      "The slow tool ended before it could be left in mid-call.",
      "Name a slower one.",
    );
  // On HTTP the caller vanishes, and the server is left to write to a closed connection.
  if (stream === undefined) visitor.session.cancelCalls();
  else stream.exchange?.abort();
  await lab.until(AFTERMATH_MS);

  const broken = await failureToServe(subject, way, visitor);
  if (broken === undefined)
    return pass("The server still works after a caller leaves in mid-call.");
  if (wasTurnedAway(broken)) return couldNotProbe(subject, broken);
  const fix = "Catch errors from sending progress or a result to a caller that has gone.";
  return fail(
    `After a caller left in mid-call, the server stopped working: ${subject.describe(broken)}.`,
    { fault: "breaks-on-leave" },
    fix,
  );
}

/** Why a ping goes unanswered. On stdio only the caller's own process can show it. */
async function failureToServe(
  subject: Subject,
  way: Way,
  caller: Visitor,
): Promise<Failure | undefined> {
  const next = subject.isHttp
    ? await subject.visit(way, { timeoutMs: PING_MS })
    : { value: caller };
  if (next.value === undefined) return next.failure;
  const send = () => untilRouted(() => ping(next.value));
  const first = await send();
  const call = first.failure?.kind === "stream-cut" ? await send() : first;
  return wasAnswered(call) ? undefined : call.failure;
}
