import { formatBytes } from "../core/units.ts";
import { isModern } from "../mcp/protocol.ts";
import { listed } from "../mcp/tools.ts";
import type { Arrivals } from "../result/schema.ts";
import { abilitiesOf } from "../transport/all.ts";
import { reproduction } from "./advice/curl.ts";
import { fixFor } from "./advice/fixes.ts";
import { BARE, type Check, type CheckContext } from "./harness/context.ts";
import type { ProbeOptions } from "./harness/harness.ts";
import {
  couldNotProbe,
  fail,
  gravest,
  inEveryVariant,
  type Judgement,
  notTested,
  pass,
  warn,
} from "./harness/judgement.ts";
import type { ToolUse } from "./harness/plan.ts";
import { streamOf } from "./harness/traffic.ts";
import type { ProtocolVariant } from "./harness/variants.ts";
import { IDENTITY } from "./harness/variants.ts";
import { isBuffered } from "./judges/arrivals.ts";
import {
  besideDirect,
  causeOf,
  needsComparison,
  type Observation,
  streams,
} from "./judges/buffering.ts";
import { testSlowTool } from "./probes/blocking.ts";
import {
  acknowledgement,
  endpointEvent,
  type Probed,
  type StreamTest,
  slowCall,
} from "./probes/stream-tests.ts";

/** A report's timeline has no room for more events. */
const MAX_DRAWN = 200;
/** Large enough for compressors that leave small responses alone. */
const LARGE_EVENT_BYTES = 1500;
const TIE_PROGRESS =
  "If the tool does report progress, a stateless server loses what is not tied to the call. In Python, send it with `ctx.session.send_progress_notification(..., related_request_id=ctx.request_id)`.";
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
        : ` Over the other version of HTTP, the result was ${[usual, other].find((one) => one?.status !== worst?.status)?.status}.`;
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
  const large = { ...slow, args: { ...slow.args, padBytes: LARGE_EVENT_BYTES } };
  const bare =
    " The built-in server left out `X-Accel-Buffering: no` and `no-transform` for this test, since your own server may not send them.";
  const noting = (note: string) => (judged: Judgement) => ({
    ...judged,
    summary: judged.summary + note,
  });
  return [
    experiment(context, slowCall(context, variant, slow), options).then(noting(bare)),
    experiment(context, slowCall(context, variant, large), options).then(
      noting(` The events were ${formatBytes(LARGE_EVENT_BYTES)} each.${bare}`),
    ),
  ];
}

async function withoutTool(
  context: CheckContext,
  variant: ProtocolVariant,
  version: ProbeOptions,
): Promise<Judgement> {
  if (abilitiesOf(variant.protocol).livesOnOneStream)
    return experiment(context, endpointEvent(context), version);
  const judged =
    context.isHttp && isModern(variant.protocol)
      ? await experiment(context, acknowledgement(context, variant), version)
      : undefined;
  // One event on a subscription can show holding, but clears nothing for a call's stream.
  if (judged?.status === "fail") return judged;
  return (
    context.withoutSlowTool ??
    notTested("No tool that reports progress was named.", NAME_A_TOOL + offered(context, variant))
  );
}

const offered = ({ harness }: CheckContext, { tools }: ProtocolVariant): string =>
  tools
    ? ` The server's tools: ${harness.secrets.excerpt(listed(tools.map(({ name }) => name)))}.`
    : "";

/** Probes as a client would and, if events are held, again in the ways that tell who holds them. */
async function experiment(
  context: CheckContext,
  test: StreamTest,
  options: ProbeOptions = {},
): Promise<Judgement> {
  const { harness, isHttp } = context;
  const { target, direct: url } = harness.plan;
  const version =
    target.kind === "http" ? ` (HTTP/${(options.http2 ?? target.http2) ? "2" : "1.1"})` : "";
  const first = await test(options);
  const isInDoubt = first.shape.kind === "bursts" || (url !== undefined && needsComparison(first));
  if (!isBuffered(first.shape) && !isInDoubt) return notBuffered(context, first, version);

  const plain = { ...options, headers: { ...options.headers, ...IDENTITY } };
  const [second, uncompressed, direct] = await Promise.all([
    test(options),
    isHttp ? test(plain) : undefined,
    url && target.kind === "http"
      ? test({ ...plain, http2: false, target: { ...target, url } })
      : undefined,
  ]);
  // Without --direct, events that stream uncompressed still show that bursts are not the tool's.
  const reference =
    direct ?? (first.shape.kind === "bursts" && streams(uncompressed) ? uncompressed : undefined);
  const [usual, again] = [besideDirect(first, reference), besideDirect(second, reference)];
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
  // A process that the tool blocks cannot write its events either.
  if (cause === "server" || cause === "unknown") await context.once(testSlowTool).outcome;
  if (context.withoutSlowTool) return context.withoutSlowTool;
  const { probe, recording, sideStream, timing } = usual;
  const side = sideStream && timing && { request: sideStream.request, forMs: timing.endMs };
  const curl = probe && reproduction(harness, probe, recording, side);
  const fix = fixFor(
    harness,
    cause === "compression" || cause === "server" ? cause : "buffering",
    curl,
  );
  const arrivals = drawings({ "as sent": usual, identity, direct });
  return fail(`${sentence} ${grounds}`, { cause, pattern: usual.shape.kind, arrivals }, fix);
}

function notBuffered(context: CheckContext, observation: Probed, version: string): Judgement {
  const sentence = sentenceOf(observation, version);
  const { shape, failure, probe, timing } = observation;
  if (failure !== undefined) return couldNotProbe(context, failure);
  if (shape.kind === "unclear") {
    const isStateless =
      probe && streamOf(probe) && !streamOf(probe)?.request.headers.includes("mcp-session-id");
    return notTested(sentence, [
      isStateless && timing?.eventsMs.length === 0 ? TIE_PROGRESS : undefined,
      NAME_A_TOOL,
    ]);
  }
  if (shape.kind === "bursts" && context.isHttp)
    return notTested(
      `${sentence} Either the tool sends them in bursts, or a proxy holds them back.`,
      "Give --direct URL to compare, or name a tool that reports at an even pace.",
    );
  const evidence = { arrivals: drawings({ "as sent": observation }) };
  return shape.kind !== "delayed"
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
