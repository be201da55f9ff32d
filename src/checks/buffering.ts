import { isModern } from "../mcp/protocol.ts";
import { listed } from "../mcp/tools.ts";
import type { Arrivals } from "../result/schema.ts";
import { traitsOf } from "../transport/all.ts";
import { reproduction } from "./advice/curl.ts";
import { fixFor } from "./advice/fixes.ts";
import { BARE, type CheckContext } from "./harness/context.ts";
import type { ProbeOptions } from "./harness/harness.ts";
import {
  type Check,
  fail,
  gravest,
  inEveryVariant,
  type Judgement,
  notTested,
  pass,
  warn,
} from "./harness/judgement.ts";
import type { ToolUse } from "./harness/plan.ts";
import type { ProtocolVariant } from "./harness/variants.ts";
import { IDENTITY } from "./harness/variants.ts";
import { endsWithEvent, isBuffered } from "./judges/arrivals.ts";
import { besideDirect, causeOf, type Observation, streams } from "./judges/buffering.ts";
import {
  acknowledgement,
  endpointEvent,
  type StreamTest,
  slowCall,
} from "./probes/stream-tests.ts";

const MAX_DRAWN = 200;
const NAME_A_TOOL =
  "Name a tool that reports progress for two seconds or more with --slow-tool and --slow-args, or put `mcp-soak serve` behind the same proxy and check that.";

export const check: Check = async (context) => {
  if (context.detection.failure?.code === "NO_ENDPOINT")
    return experiment(context, endpointEvent(context));
  const otherVersion = await otherHttpVersion(context);
  return inEveryVariant(context, async (variant) => {
    const [usual, other] = await Promise.all([
      inOneVersion(context, variant, {}),
      otherVersion && inOneVersion(context, variant, otherVersion),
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
async function otherHttpVersion(context: CheckContext): Promise<ProbeOptions | undefined> {
  const { target } = context.harness.plan;
  const [variant] = context.variants;
  if (
    variant === undefined ||
    target.kind !== "http" ||
    !(target.http2 || target.url.startsWith("https:"))
  )
    return undefined;
  const options = { http2: !target.http2 };
  const { failure } = await context.connect(variant, options);
  return failure === undefined || failure.code === "NO_ENDPOINT" ? options : undefined;
}

async function inOneVersion(
  context: CheckContext,
  variant: ProtocolVariant,
  version: ProbeOptions,
): Promise<Judgement | undefined> {
  const { slow } = context.tools;
  if (slow === undefined) return withoutTool(context, variant, version);
  const all = await Promise.all([
    experiment(context, slowCall(context, variant, slow), version),
    ...(context.isBuiltIn && context.isHttp
      ? builtInExperiments(context, variant, slow, { ...version, headers: BARE })
      : []),
  ]);
  return all.find(({ status }) => status === gravest(all)?.status);
}

/** The user's own server may send larger events, or none of the headers that protect the SDK's. */
function builtInExperiments(
  context: CheckContext,
  variant: ProtocolVariant,
  slow: ToolUse,
  options: ProbeOptions,
): Promise<Judgement>[] {
  const large = { ...slow, args: { ...slow.args, padBytes: 1500 } };
  const bare =
    " This is without the SDK's `X-Accel-Buffering: no` and `no-transform`, which your server may not send.";
  const noting = (note: string) => (judged: Judgement) => ({
    ...judged,
    summary: judged.summary + note,
  });
  return [
    experiment(context, slowCall(context, variant, slow), options).then(noting(bare)),
    experiment(context, slowCall(context, variant, large), options).then(
      noting(` The events were 1.5 KB each.${bare}`),
    ),
  ];
}

async function withoutTool(
  context: CheckContext,
  variant: ProtocolVariant,
  version: ProbeOptions,
): Promise<Judgement> {
  if (traitsOf(variant.protocol).livesOnOneStream)
    return experiment(context, endpointEvent(context), version);
  const judged =
    context.isHttp && isModern(variant.protocol)
      ? await experiment(context, acknowledgement(context, variant), version)
      : undefined;
  // One event on a subscription can show holding, but clears nothing for a call's stream.
  return judged?.status === "fail"
    ? judged
    : notTested(
        "No tool that reports progress was named.",
        NAME_A_TOOL + offered(context, variant),
      );
}

const offered = ({ harness }: CheckContext, { tools }: ProtocolVariant): string =>
  tools
    ? ` The server's tools: ${harness.secrets.excerpt(listed(tools.map(({ name }) => name)))}.`
    : "";

/** Probes as a client would and, if events are held, again in the ways that tell who holds them. */
async function experiment(
  context: CheckContext,
  attempt: StreamTest,
  options: ProbeOptions = {},
): Promise<Judgement> {
  const { harness, isHttp } = context;
  const { target, direct: url } = harness.plan;
  const version =
    target.kind === "http" ? ` (HTTP/${(options.http2 ?? target.http2) ? "2" : "1.1"})` : "";
  const first = await attempt(options);
  const mayLag = url !== undefined && first.timing !== undefined && endsWithEvent(first.timing);
  if (!isBuffered(first.shape) && !mayLag) return notBuffered(context, first, version);

  const plain = { ...options, headers: { ...options.headers, ...IDENTITY } };
  const [second, uncompressed, direct] = await Promise.all([
    attempt(options),
    isHttp ? attempt(plain) : undefined,
    url && target.kind === "http"
      ? attempt({ ...plain, http2: false, target: { ...target, url } })
      : undefined,
  ]);
  const [usual, again] = [besideDirect(first, direct), besideDirect(second, direct)];
  if (!isBuffered(usual.shape)) return notBuffered(context, usual, version);
  const sentence = sentenceOf(usual, version);
  // One stall, here or there, bunches events too, and would be blamed on compression.
  if (streams(again)) {
    const arrivals = drawings({ "as sent": usual, again });
    const fix = "Check again. If it recurs, only some hops or instances hold events.";
    return warn(`${sentence} A second call streamed.`, { cause: "unknown", arrivals }, fix);
  }

  const identity = uncompressed && besideDirect(uncompressed, direct);
  const { cause, grounds } = causeOf({ usual, identity, direct, isStdio: !isHttp });
  const curl = usual.probe && reproduction(harness, usual.probe, usual.recording);
  const fix = fixFor(
    harness,
    cause === "compression" || cause === "server" ? cause : "buffering",
    curl,
  );
  const arrivals = drawings({ "as sent": usual, identity, direct });
  return fail(`${sentence} ${grounds}`, { cause, pattern: usual.shape.kind, arrivals }, fix);
}

function notBuffered(context: CheckContext, observation: Observation, version: string): Judgement {
  const sentence = sentenceOf(observation, version);
  if (observation.shape.kind === "unclear") return notTested(sentence, NAME_A_TOOL);
  const evidence = { arrivals: drawings({ "as sent": observation }) };
  return observation.shape.kind === "live"
    ? pass(sentence, evidence)
    : warn(sentence, evidence, fixFor(context.harness, "delay"));
}

const sentenceOf = ({ shape: { words } }: Observation, version: string): string =>
  `${words[0]?.toUpperCase()}${words.slice(1)}${version}.`;

const drawings = (observations: Record<string, Observation | undefined>): Arrivals[] =>
  Object.entries(observations).flatMap(([label, observation]) => {
    if (observation?.timing === undefined) return [];
    const { headersMs, eventsMs, endMs } = observation.timing;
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
