import type { Failure } from "../core/failure.ts";
import { formatBytes } from "../core/units.ts";
import { reproduction } from "./advice/curl.ts";
import { fixFor } from "./advice/fixes.ts";
import type { Check, CheckContext } from "./harness/context.ts";
import {
  acrossVariants,
  couldNotProbe,
  isToolRefusal,
  type Judgement,
  notTested,
  pass,
  UNREACHED,
  warn,
} from "./harness/judgement.ts";
import type { ToolUse } from "./harness/plan.ts";
import type { ProtocolVariant } from "./harness/variants.ts";
import { nextSize, setterOf } from "./judges/sizes.ts";
import { notAnEcho } from "./probes/echo.ts";
import { type LargeCall, largeCall, SHORTENED } from "./probes/large-call.ts";

/** A screenshot or a long document is about this large. */
const ENOUGH_BYTES = 1_000_000;
/** Each try that hangs costs seconds, so the search then settles for less precision. */
const MAX_TIMEOUTS = 3;

export const check: Check = async (context) => {
  const { variants, tools } = context;
  if (variants.length === 0) return UNREACHED;
  if (tools.echo === undefined)
    return notTested(
      "No tool that returns its argument was named.",
      "Name one with --echo-tool. It is sent up to 4 MB.",
    );
  // Megabytes on the same path would upset the timing of events.
  await context.after((id) => id === "buffering");
  // Eras share a transport's path, and so its limits.
  const byTransport = new Map<string, Judgement>();
  for (const variant of variants) {
    const { transport } = variant.protocol;
    if (!byTransport.has(transport))
      byTransport.set(transport, await search(context, variant, tools.echo));
  }
  return acrossVariants(
    variants,
    variants.map(({ protocol }) => byTransport.get(protocol.transport)),
  );
};

async function search(
  context: CheckContext,
  variant: ProtocolVariant,
  echo: ToolUse,
): Promise<Judgement> {
  let okBytes = 0;
  let failed: (LargeCall & { failure: Failure }) | undefined;
  let timeouts = 0;
  for (
    let bytes = nextSize(0, undefined);
    bytes && timeouts < MAX_TIMEOUTS;
    bytes = nextSize(okBytes, failed?.bytes)
  ) {
    let tried = await largeCall(context, variant, echo, bytes);
    // The first failure may be chance.
    if (tried.value?.failure && !failed) tried = await largeCall(context, variant, echo, bytes);
    if (tried.failure !== undefined) return couldNotProbe(context, tried.failure);
    const { failure } = tried.value;
    if (failure?.kind === "rate-limited" || failure?.kind === "session-lost")
      return couldNotProbe(context, failure);
    if (failure?.kind === "timeout") timeouts++;
    if (failure === undefined) okBytes = bytes;
    else failed = { ...tried.value, failure };
  }
  const through = `Requests and replies of ${formatBytes(okBytes)} get through`;
  const evidence = { largestBytes: okBytes };
  if (failed === undefined) return pass(`${through}; larger untested.`, evidence);
  const { failure } = failed;
  if (okBytes === 0)
    return failure === SHORTENED ? notAnEcho(echo) : couldNotProbe(context, failure);
  const isOurs = failure.kind === "too-large";
  if (isOurs || isToolRefusal(failure)) {
    const summary = `${through}. Larger ones were not tested, as ${isOurs ? "" : "the tool refuses them: "}${context.describe(failure)}.`;
    const remedy = isOurs ? "Raise --max-message." : "Name an --echo-tool that takes 1 MB.";
    return okBytes >= ENOUGH_BYTES ? pass(summary, evidence) : notTested(summary, remedy);
  }
  return judgeLimit(context, variant, echo, okBytes, failed);
}

async function judgeLimit(
  context: CheckContext,
  variant: ProtocolVariant,
  echo: ToolUse,
  okBytes: number,
  { bytes, failure, client, recording }: LargeCall & { failure: Failure },
): Promise<Judgement> {
  const { harness } = context;
  const { target, direct: url } = harness.plan;
  const getsThrough = async (options: Parameters<typeof largeCall>[4]) => {
    const { value } = await largeCall(context, variant, echo, bytes, options);
    return value && value.failure === undefined;
  };
  const isReply = failure.status !== 413 && (await getsThrough({ padded: true }));
  const passesDirect =
    url && target.kind === "http" ? await getsThrough({ target: { ...target, url } }) : undefined;
  // The headers of a reply that began well say nothing of who cut it.
  const refusal = (recording?.status ?? 0) >= 400 ? recording : undefined;
  const { setBy, grounds } = context.isHttp
    ? setterOf({
        headers: refusal?.headers ?? new Map(),
        text: refusal?.text ?? "",
        isJsonRpc: typeof failure.code === "number",
        passesDirect,
      })
    : { setBy: "server" as const, grounds: "On stdio only the server can set the limit." };
  const what = isReply ? "reply" : "request";
  const summary = `No ${what} over about ${formatBytes((okBytes + bytes) / 2)} gets through: ${context.describe(failure)}. ${grounds}`;
  const evidence = { limit: what, largestBytes: okBytes, setBy };
  // A refusal tells the client what is wrong. A cut, a hang or a crash does not, at any size.
  const isRefusedPlainly = !isReply && (refusal !== undefined || failure.kind === "rpc-error");
  if (okBytes >= ENOUGH_BYTES && isRefusedPlainly) return pass(summary, evidence);
  const curl = reproduction(harness, client, recording);
  return {
    ...warn(summary, evidence, fixFor(harness, `${what}Size`, curl, setBy)),
    // An instance without the session refuses before it has read a large request, which looks like a cut.
    restsOn:
      variant.hasSession && refusal === undefined
        ? { ...failure, kind: "session-lost" }
        : undefined,
  };
}
