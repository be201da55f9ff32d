import { isModern } from "../mcp/protocol.ts";
import { listed } from "../mcp/tools.ts";
import type { Arrivals } from "../result/schema.ts";
import { reproduction } from "./advice/curl.ts";
import { fixFor } from "./advice/fixes.ts";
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
import { endsWithEvent, isHeld } from "./judges/arrivals.ts";
import { besideDirect, causeOf, streams, type Trial } from "./judges/buffering.ts";
import type { Variation } from "./lab.ts";
import type { ToolUse } from "./plan.ts";
import { type Attempt, acknowledgement, endpointEvent, slowCall } from "./probes/trials.ts";
import { BARE, type Subject } from "./subject.ts";
import type { Way } from "./ways.ts";
import { IDENTITY } from "./ways.ts";

const MAX_DRAWN = 200;
const NAME_A_TOOL =
  "Name a tool that reports progress for two seconds or more with --slow-tool and --slow-args, or put `mcp-soak serve` behind the same proxy and check that.";

export const check: Check = async (subject) => {
  if (subject.approach.failure?.code === "NO_ENDPOINT")
    return experiment(subject, endpointEvent(subject));
  const otherVersion = await otherHttpVersion(subject);
  return inEveryWay(subject, async (way) => {
    const [usual, other] = await Promise.all([
      inOneVersion(subject, way, {}),
      otherVersion && inOneVersion(subject, way, otherVersion),
    ]);
    // A version that could not be tested is no reason to doubt the one that was asked for.
    if (
      !other ||
      other.status === "not-tested" ||
      (usual?.status === "not-tested" && other.status === "pass")
    )
      return usual;
    const worst = gravest([usual, other]);
    const contrast =
      usual?.status === other.status
        ? ""
        : ` The other version of HTTP gave ${[usual, other].find((one) => one?.status !== worst?.status)?.status}.`;
    return worst && { ...worst, summary: worst.summary + contrast };
  });
};

/** One listener can hold HTTP/1.1 and stream HTTP/2. Only TLS tells a client that both are offered. */
async function otherHttpVersion(subject: Subject): Promise<Variation | undefined> {
  const { target } = subject.lab.plan;
  const [way] = subject.ways;
  if (
    way === undefined ||
    target.kind !== "http" ||
    !(target.http2 || target.url.startsWith("https:"))
  )
    return undefined;
  const variation = { http2: !target.http2 };
  const { failure } = await subject.visit(way, variation);
  return failure === undefined || failure.code === "NO_ENDPOINT" ? variation : undefined;
}

async function inOneVersion(
  subject: Subject,
  way: Way,
  version: Variation,
): Promise<Judgement | undefined> {
  const { slow } = subject.tools;
  if (slow === undefined) return withoutTool(subject, way, version);
  const all = await Promise.all([
    experiment(subject, slowCall(subject, way, slow), version),
    ...(subject.isBuiltIn && subject.isHttp
      ? builtInExperiments(subject, way, slow, { ...version, headers: BARE })
      : []),
  ]);
  return all.find(({ status }) => status === gravest(all)?.status);
}

/** The user's own server may send larger events, or none of the headers that protect the SDK's. */
function builtInExperiments(
  subject: Subject,
  way: Way,
  slow: ToolUse,
  variation: Variation,
): Promise<Judgement>[] {
  const large = { ...slow, args: { ...slow.args, padBytes: 1500 } };
  const bare =
    " This is without the SDK's `X-Accel-Buffering: no` and `no-transform`, which your server may not send.";
  const noting = (note: string) => (judged: Judgement) => ({
    ...judged,
    summary: judged.summary + note,
  });
  return [
    experiment(subject, slowCall(subject, way, slow), variation).then(noting(bare)),
    experiment(subject, slowCall(subject, way, large), variation).then(
      noting(` The events were 1.5 KB each.${bare}`),
    ),
  ];
}

async function withoutTool(subject: Subject, way: Way, version: Variation): Promise<Judgement> {
  if (way.protocol.transport === "legacy-sse")
    return experiment(subject, endpointEvent(subject), version);
  const judged =
    subject.isHttp && isModern(way.protocol)
      ? await experiment(subject, acknowledgement(subject, way), version)
      : undefined;
  // One event on a subscription can show holding, but clears nothing for a call's stream.
  return judged?.status === "fail"
    ? judged
    : notTested("No tool that reports progress was named.", NAME_A_TOOL + offered(subject, way));
}

const offered = ({ lab }: Subject, { tools }: Way): string =>
  tools
    ? ` The server's tools: ${lab.secrets.excerpt(listed(tools.map(({ name }) => name)))}.`
    : "";

/** Probes as a client would and, if events are held, again in the ways that tell who holds them. */
async function experiment(
  subject: Subject,
  attempt: Attempt,
  variation: Variation = {},
): Promise<Judgement> {
  const { lab, isHttp } = subject;
  const { target, direct: url } = lab.plan;
  const version =
    target.kind === "http" ? ` (HTTP/${(variation.http2 ?? target.http2) ? "2" : "1.1"})` : "";
  const first = await attempt(variation);
  const mayLag = url !== undefined && first.timing !== undefined && endsWithEvent(first.timing);
  if (!isHeld(first.shape) && !mayLag) return notHeld(subject, first, version);

  const plain = { ...variation, headers: { ...variation.headers, ...IDENTITY } };
  const [second, uncompressed, direct] = await Promise.all([
    attempt(variation),
    isHttp ? attempt(plain) : undefined,
    url && target.kind === "http"
      ? attempt({ ...plain, http2: false, target: { ...target, url } })
      : undefined,
  ]);
  const [usual, again] = [besideDirect(first, direct), besideDirect(second, direct)];
  if (!isHeld(usual.shape)) return notHeld(subject, usual, version);
  const sentence = sentenceOf(usual, version);
  // One stall, here or there, bunches events too, and would be blamed on compression.
  if (streams(again)) {
    const arrivals = drawings({ "as sent": usual, again });
    const fix = "Check again. If it recurs, only some hops or instances hold events.";
    return warn(`${sentence} A second call streamed.`, { cause: "unknown", arrivals }, fix);
  }

  const identity = uncompressed && besideDirect(uncompressed, direct);
  const { cause, grounds } = causeOf({ usual, identity, direct, isStdio: !isHttp });
  const curl = usual.probe && reproduction(lab, usual.probe, usual.recording);
  const fix = fixFor(
    lab,
    cause === "compression" || cause === "server" ? cause : "buffering",
    curl,
  );
  const arrivals = drawings({ "as sent": usual, identity, direct });
  return fail(`${sentence} ${grounds}`, { cause, pattern: usual.shape.kind, arrivals }, fix);
}

function notHeld(subject: Subject, trial: Trial, version: string): Judgement {
  const sentence = sentenceOf(trial, version);
  if (trial.shape.kind === "unclear") return notTested(sentence, NAME_A_TOOL);
  const evidence = { arrivals: drawings({ "as sent": trial }) };
  return trial.shape.kind === "live"
    ? pass(sentence, evidence)
    : warn(sentence, evidence, fixFor(subject.lab, "delay"));
}

const sentenceOf = ({ shape: { words } }: Trial, version: string): string =>
  `${words[0]?.toUpperCase()}${words.slice(1)}${version}.`;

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
