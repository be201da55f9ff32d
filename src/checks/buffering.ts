import { formatMs } from "../core/units.ts";
import type { Recording } from "../http/recording.ts";
import { HANDSHAKE_VERSIONS, isModern } from "../mcp/protocol.ts";
import type { Arrivals } from "../result/schema.ts";
import type { ToolUse } from "../scenario/check-plan.ts";
import {
  type Check,
  fail,
  gravest,
  inEveryWay,
  type Judgement,
  notTested,
  pass,
  warn,
} from "./check.ts";
import { reproduction } from "./curl.ts";
import { fixFor } from "./fixes.ts";
import { isHeld, shapeOf } from "./judges/arrivals.ts";
import { causeOf, type Trial } from "./judges/buffering.ts";
import type { Probe, Variation } from "./lab.ts";
import { openListener } from "./probes/listener.ts";
import { timeCall } from "./probes/slow-call.ts";
import { BARE, IDENTITY, type Subject, streamOf, type Way } from "./subject.ts";

/** How long an event that is due at once may take. */
const DUE_MS = 3000;
const MAX_DRAWN = 200;
const NAME_A_TOOL =
  "Name a tool that reports progress for two seconds or more with --slow-tool and --slow-args, or put `mcp-soak serve` behind the same proxy and check that.";
const FLUSH =
  "Have the server write and flush each event as it happens. Look for a handler that blocks its event loop, or middleware that collects the body.";

type Probed = Trial & { probe?: Probe | undefined; recording?: Recording | undefined };
type Attempt = (variation: Variation) => Promise<Probed>;

export const buffering: Check = async (subject) => {
  if (subject.failure?.code === "NO_ENDPOINT") return experiment(subject, endpointEvent(subject));
  return inEveryWay(subject, async (way) => {
    const { slow } = subject.tools;
    if (slow === undefined) return withoutTool(subject, way);
    const [usual, ...others] = await Promise.all([
      experiment(subject, slowCall(subject, way, slow)),
      ...(subject.isBuiltIn && subject.isHttp ? builtInExperiments(subject, way, slow) : []),
    ]);
    const worst = gravest([usual, ...others]);
    return [usual, ...others].find(({ status }) => status === worst?.status);
  });
};

/** The user's own server may send larger events, or none of the headers that protect the SDK's. */
function builtInExperiments(subject: Subject, way: Way, slow: ToolUse): Promise<Judgement>[] {
  const large = { ...slow, args: { ...slow.args, padBytes: 1500 } };
  const bare =
    " This is without the SDK's `X-Accel-Buffering: no` and `no-transform`, which your server may not send.";
  const noting = (note: string) => (judged: Judgement) => ({
    ...judged,
    summary: judged.summary + note,
  });
  return [
    experiment(subject, slowCall(subject, way, slow), BARE).then(noting(bare)),
    experiment(subject, slowCall(subject, way, large), BARE).then(
      noting(` The events were 1.5 KB each.${bare}`),
    ),
  ];
}

async function withoutTool(subject: Subject, way: Way): Promise<Judgement> {
  if (way.protocol.transport === "legacy-sse") return experiment(subject, endpointEvent(subject));
  const judged =
    subject.isHttp && isModern(way.protocol)
      ? await experiment(subject, acknowledgement(subject, way))
      : undefined;
  // One event on a subscription can show holding, but clears nothing for a call's stream.
  return judged?.status === "fail"
    ? judged
    : notTested("No tool that reports progress was named.", NAME_A_TOOL);
}

/** Probes as a client would and, if events are held, again in the ways that tell who holds them. */
async function experiment(
  subject: Subject,
  attempt: Attempt,
  headers: Record<string, string> = {},
): Promise<Judgement> {
  const { lab, isHttp } = subject;
  const usual = await attempt({ headers });
  const { kind, words } = usual.shape;
  const sentence = `${words[0]?.toUpperCase()}${words.slice(1)}${isHttp ? " (HTTP/1.1)" : ""}.`;
  if (kind === "unclear") return notTested(sentence, NAME_A_TOOL);
  if (!isHeld(usual.shape)) {
    const evidence = { arrivals: drawings({ "as sent": usual }) };
    return kind === "live"
      ? pass(sentence, evidence)
      : warn(sentence, evidence, fixFor(lab, "delay"));
  }

  const plain = { headers: { ...headers, ...IDENTITY } };
  const { target, direct: url } = lab.plan;
  const [identity, direct] = await Promise.all([
    isHttp ? attempt(plain) : undefined,
    url && "url" in target ? attempt({ ...plain, target: { ...target, url } }) : undefined,
  ]);
  const { cause, grounds } = causeOf({ usual, identity, direct, isStdio: !isHttp });
  const curl = usual.probe && reproduction(lab, usual.probe, usual.recording);
  const fix =
    cause === "server"
      ? [FLUSH, curl].filter(Boolean).join("\n")
      : fixFor(lab, cause === "compression" ? cause : "buffering", curl);
  const arrivals = drawings({ "as sent": usual, identity, direct });
  return fail(`${sentence} ${grounds}`, { cause, pattern: kind, arrivals }, fix);
}

const drawings = (trials: Record<string, Trial | undefined>): Arrivals[] =>
  Object.entries(trials).flatMap(([label, trial]) => {
    if (trial?.timing === undefined) return [];
    const { headersMs, eventsMs, endMs } = trial.timing;
    const drawn = eventsMs.filter(
      (_, index) => index % Math.ceil(eventsMs.length / MAX_DRAWN) === 0,
    );
    return {
      label,
      headersMs: headersMs && Math.round(headersMs),
      eventsMs: drawn.map(Math.round),
      endMs: Math.round(endMs),
    };
  });

const unclear = (words: string): Probed => ({ shape: { kind: "unclear", words } });

const slowCall =
  (subject: Subject, way: Way, use: ToolUse): Attempt =>
  async (variation) => {
    const { value, failure } = await timeCall(subject, way, use, variation);
    if (failure?.code === "NO_ENDPOINT")
      return dueAtOnce("the endpoint event", undefined, undefined, undefined);
    if (failure !== undefined)
      return unclear(`the call to "${use.name}" failed: ${subject.describe(failure)}`);
    const { timing, visitor, recording } = value;
    const hadEarlyHeaders = (timing.headersMs ?? Infinity) < (timing.eventsMs[0] ?? 0) / 4;
    return { shape: shapeOf(timing), timing, hadEarlyHeaders, probe: visitor, recording };
  };

const endpointEvent =
  (subject: Subject): Attempt =>
  async (variation) => {
    // The first contact has already waited for it in vain.
    const isRepeat =
      subject.failure?.code === "NO_ENDPOINT" && Object.keys(variation.headers ?? {}).length === 0;
    const probe = isRepeat ? subject.first : await subject.lab.probe(variation);
    const { failure } = isRepeat
      ? subject
      : await probe.detector.attempt("legacy-sse", HANDSHAKE_VERSIONS[0], DUE_MS);
    if (failure !== undefined && failure.code !== "NO_ENDPOINT")
      return unclear(`the probe failed: ${subject.describe(failure)}`);
    const stream = streamOf(probe);
    return dueAtOnce(
      "the endpoint event",
      probe,
      stream,
      failure ? undefined : stream?.reads[0]?.atMs,
    );
  };

const acknowledgement =
  (subject: Subject, way: Way): Attempt =>
  async (variation) => {
    const { value: listener } = await openListener(subject, way, variation);
    await subject.lab.until(
      listener ? DUE_MS : 0,
      () => listener?.acknowledgedMs ?? listener?.stream?.end,
    );
    if (listener === undefined || listener.stream?.end)
      return unclear("no subscription stayed open");
    return dueAtOnce(
      "a subscription's acknowledgement",
      listener,
      listener.stream,
      listener.acknowledgedMs,
    );
  };

/** A stream's first event, which a server sends as soon as the stream opens. */
function dueAtOnce(
  name: string,
  probe: Probe | undefined,
  recording: Recording | undefined,
  arrivedMs: number | undefined,
): Probed {
  const since = (atMs: number | undefined) => atMs && atMs - (recording?.startMs ?? atMs);
  const [headersMs, eventMs] = [since(recording?.headersMs), since(arrivedMs)];
  const shape: Trial["shape"] =
    eventMs === undefined
      ? {
          kind: "held",
          words: `${name} is due at once, and had not arrived after ${formatMs(DUE_MS)}`,
        }
      : {
          kind: "live",
          words: `${name} arrived after ${formatMs(eventMs)} on a stream that stayed open`,
        };
  const timing = {
    headersMs,
    eventsMs: eventMs === undefined ? [] : [eventMs],
    endMs: Math.max(DUE_MS, eventMs ?? 0),
    splits: 0,
  };
  return { shape, timing, hadEarlyHeaders: headersMs !== undefined, probe, recording };
}
