import { range } from "../core/numbers.ts";
import { counted } from "../core/units.ts";
import type { Call } from "../mcp/call.ts";
import { untilRouted } from "../mcp/detect.ts";
import { NOT_UTF8 } from "../mcp/judge.ts";
import { ping, wasAnswered } from "../mcp/listen.ts";
import type { Check, CheckContext } from "./harness/context.ts";
import type { Harness, Probe } from "./harness/harness.ts";
import {
  couldNotProbe,
  fail,
  inEveryVariant,
  type Judgement,
  pass,
  warn,
} from "./harness/judgement.ts";
import { foreignText } from "./probes/foreign-text.ts";
import { misframedIn } from "./probes/misframed.ts";
import { callTool } from "./probes/tool-call.ts";

/** Enough to tell a stream that is always left open from one that lingered once. */
const PINGS = 3;
/** Longer than the client waits for a response to end. */
const LINGER_MS = 400;

export const check: Check = async (context) => {
  const { harness, tools } = context;
  // Bad framing is often why there was no contact at all.
  const early = faultIn(harness, context.detection.first);
  if (early !== undefined) return { ...early, causes: ["protocol"] };

  return inEveryVariant(context, async (variant) => {
    const { value: client, failure } = await context.connect(variant);
    if (failure !== undefined) return couldNotProbe(context, failure);
    const uses = [tools.echo, tools.quick, tools.slow].filter((use) => use !== undefined);
    const calls: Call[] = [];
    for (const use of [...range(PINGS).map(() => undefined), ...uses]) {
      const call = use
        ? (await callTool(context, client, use)).call
        : await untilRouted(() => ping(client));
      calls.push(call);
      if (call.failure?.kind === "timeout") break;
    }
    await harness.until(LINGER_MS);
    const judged = faultIn(harness, client) ?? judgeCalls(context, client, calls);
    if (judged.status === "fail") return { ...judged, causes: ["protocol"] };
    return judged.status === "not-tested" ? judged : [judged, await foreignText(context, variant)];
  });
};

function judgeCalls(context: CheckContext, { notices }: Probe, calls: Call[]): Judgement {
  const garbled = calls.find((call) => call.failure?.kind === "protocol" && !wasAnswered(call));
  if (garbled?.failure) {
    return fail(
      `A response cannot be read: ${context.describe(garbled.failure)}.`,
      { fault: "not-json-rpc" },
      "Answer each request with a JSON-RPC 2.0 response that has its id.",
    );
  }
  if (calls.some(({ failure }) => failure?.code === NOT_UTF8.code)) {
    return fail(
      "A response is not valid UTF-8, so clients show other text than was sent.",
      { fault: "encoding" },
      "Encode every message as UTF-8, and never cut text in mid-character.",
    );
  }
  const unanswered = calls.flatMap((call) => (wasAnswered(call) ? [] : (call.failure ?? [])));
  // One cut may be chance.
  const lost = unanswered.find(({ kind }, index) => kind !== "stream-cut" || index > 0);
  if (lost !== undefined) return couldNotProbe(context, lost);

  const hadTool = calls.length > PINGS;
  const leftOpen = notices["stream-left-open"]?.count ?? 0;
  // A busy machine can make one quick response look as if it lingered.
  if (leftOpen > (hadTool ? 0 : 1)) {
    return warn(
      `${counted(leftOpen, "stream")} stayed open after the response.`,
      { fault: "left-open" },
      "End the HTTP response once the JSON-RPC response is written. Each one left open holds a connection.",
    );
  }
  const responses = counted(calls.length - unanswered.length, "response");
  return pass(
    `The handshake and ${responses} were well framed${hadTool ? "" : "; no tool was called"}.`,
  );
}

function faultIn(harness: Harness, probe: Probe): Judgement | undefined {
  const { "stray-output": strays, "unanswered-request": requests } = probe.notices;
  if (strays !== undefined) {
    return fail(
      `The server wrote ${counted(strays.count, "line")} of something other than JSON-RPC, such as: ${harness.secrets.excerpt(strays.example ?? "")}`,
      { fault: "stray-output" },
      "Send logs to stderr. Some clients disconnect on such a line.",
    );
  }
  if (requests !== undefined) {
    return fail(
      `The server sent requests that cannot be answered: ${requests.example}.`,
      { fault: "unanswerable-requests" },
      "Wait for each answer before asking again. On 2026-07-28, ask with an `input_required` result.",
    );
  }
  return misframedIn(harness, probe);
}
