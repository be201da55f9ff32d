import { range } from "../../core/numbers.ts";
import type { Recording } from "../../http/recording.ts";
import { untilRouted } from "../../mcp/detect.ts";
import { ping } from "../../mcp/listen.ts";
import { Request } from "../../mcp/request.ts";
import { abilitiesOf } from "../../transport/all.ts";
import type { CheckContext } from "../harness/context.ts";
import { type Judgement, warn } from "../harness/judgement.ts";
import { exchangeOf } from "../harness/traffic.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { specOf } from "./tool-call.ts";

/** For the second reply to follow the first, on top of the call's own time. */
const GRACE_MS = 1000;

const hasAnswer = ({ status = 0, text }: Recording): boolean =>
  status >= 400 || /"(result|error)"\s*:/.test(text);

/** Two calls in flight with one id in one session, as a gateway sends when it pools sessions or retries. */
export async function repeatedId(
  context: CheckContext,
  variant: ProtocolVariant,
  aloneMs: number,
): Promise<Judgement | undefined> {
  const { harness, tools } = context;
  const use = tools.slow ?? tools.echo;
  // The built-in server stands in for the path, which this says nothing about.
  if (context.isBuiltIn) return undefined;
  if (!use || !variant.hasSession || !abilitiesOf(variant.protocol).hasReplyStreams)
    return undefined;
  const { value: client } = await context.connect(variant);
  const usual = client && exchangeOf(client, await untilRouted(() => ping(client)))?.request;
  if (client === undefined || usual === undefined) return undefined;
  const body = new Request(variant.protocol, specOf(context, use)).body(harness.freshIds(), 0);
  // Long enough for a server that takes the two in turn.
  const limitMs = 2 * aloneMs + GRACE_MS;
  const both = await Promise.all(
    range(2).map(() => harness.fetch(client, { ...usual, body }, limitMs)),
  );
  const wasStalled = harness.stalledSince(performance.now() - GRACE_MS);
  await client.detector.close();
  if (both.filter(hasAnswer).length !== 1 || wasStalled) return undefined;
  return warn(
    "When two calls in one session have the same id, the second is not refused, and one reply is lost or goes to the other.",
    { fault: "repeated-id" },
    "Refuse a request whose id is still in flight. This matters where a gateway puts several users on one session, or retries.",
  );
}
