import { isModern } from "../mcp/protocol.ts";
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
import { endsWithEvent, isHeld } from "./judges/arrivals.ts";
import { besideDirect, causeOf, streams, type Trial } from "./judges/buffering.ts";
import { type Attempt, acknowledgement, endpointEvent, slowCall } from "./probes/trials.ts";
import { BARE, IDENTITY, type Subject, type Way } from "./subject.ts";

const MAX_DRAWN = 200;
const NAME_A_TOOL =
  "Name a tool that reports progress for two seconds or more with --slow-tool and --slow-args, or put `mcp-soak serve` behind the same proxy and check that.";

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
  const { target, direct: url } = lab.plan;
  const first = await attempt({ headers });
  const mayLag = url !== undefined && first.timing !== undefined && endsWithEvent(first.timing);
  if (!isHeld(first.shape) && !mayLag) return notHeld(subject, first);

  const plain = { headers: { ...headers, ...IDENTITY } };
  const [second, uncompressed, direct] = await Promise.all([
    attempt({ headers }),
    isHttp ? attempt(plain) : undefined,
    url && "url" in target ? attempt({ ...plain, target: { ...target, url } }) : undefined,
  ]);
  const [usual, again] = [besideDirect(first, direct), besideDirect(second, direct)];
  if (!isHeld(usual.shape)) return notHeld(subject, usual);
  const sentence = sentenceOf(subject, usual);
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

function notHeld(subject: Subject, trial: Trial): Judgement {
  const sentence = sentenceOf(subject, trial);
  if (trial.shape.kind === "unclear") return notTested(sentence, NAME_A_TOOL);
  const evidence = { arrivals: drawings({ "as sent": trial }) };
  return trial.shape.kind === "live"
    ? pass(sentence, evidence)
    : warn(sentence, evidence, fixFor(subject.lab, "delay"));
}

/** One listener can hold HTTP/1.1 and stream HTTP/2, so the version is part of the verdict. */
const sentenceOf = ({ isHttp }: Subject, { shape: { words } }: Trial): string =>
  `${words[0]?.toUpperCase()}${words.slice(1)}${isHttp ? " (HTTP/1.1)" : ""}.`;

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
