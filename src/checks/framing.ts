import { range } from "../core/numbers.ts";
import { counted } from "../core/units.ts";
import { untilRouted } from "../mcp/detect.ts";
import { ping } from "../mcp/listen.ts";
import { reproduction } from "./advice/curl.ts";
import {
  type Check,
  couldNotProbe,
  fail,
  inEveryWay,
  type Judgement,
  pass,
  warn,
} from "./check.ts";
import { framingFault } from "./judges/framing.ts";
import type { Lab, Probe } from "./lab.ts";

const PINGS = 3;
/** Longer than the client waits for a response to end. */
const LINGER_MS = 400;

export const check: Check = async (subject) => {
  const { lab, tools } = subject;
  // Bad framing is often why there was no contact at all.
  const early = faultIn(lab, subject.first);
  if (early !== undefined) return early;

  return inEveryWay(subject, async (way) => {
    const { value: visitor, failure } = await subject.visit(way, {
      timeoutMs: Math.min(lab.plan.timeoutMs, 10_000),
    });
    if (failure !== undefined) return couldNotProbe(subject, failure);
    for (const _ of range(PINGS)) await untilRouted(() => ping(visitor));
    const uses = [tools.echo, tools.quick, tools.slow].filter((use) => use !== undefined);
    for (const use of uses) await subject.call(visitor, use);
    await lab.until(LINGER_MS);

    const leftOpen = visitor.notices.filter(({ kind }) => kind === "stream-left-open").length;
    const fix =
      "End the HTTP response once the JSON-RPC response is written. Each one left open holds a connection.";
    // A busy machine can make one quick response look as if it lingered.
    if (leftOpen > 1 || (leftOpen === 1 && uses.length > 0)) {
      return (
        faultIn(lab, visitor) ??
        warn(
          `${counted(leftOpen, "stream")} stayed open after the response.`,
          { fault: "left-open" },
          fix,
        )
      );
    }
    const scope = uses.length === 0 ? "; no tool was called" : "";
    return (
      faultIn(lab, visitor) ??
      pass(
        `The handshake and ${counted(PINGS + uses.length, "response")} were well framed${scope}.`,
      )
    );
  });
};

function faultIn(lab: Lab, probe: Probe): Judgement | undefined {
  const strays = probe.notices.filter(({ kind }) => kind === "stray-output");
  if (strays.length > 0) {
    const summary = `The server wrote ${counted(strays.length, "line")} of something other than JSON-RPC, such as: ${lab.secrets.excerpt(strays[0]?.example ?? "")}`;
    return fail(
      summary,
      { fault: "stray-output" },
      "Send logs to stderr. Some clients disconnect on such a line.",
    );
  }
  for (const recording of probe.recordings) {
    const { status, headers, text, end, isWhole, lastByteMs = Infinity } = recording;
    const mediaType = headers.get("content-type")?.split(";")[0]?.trim().toLowerCase() ?? "";
    const wentQuiet = !headers.has("content-encoding") && performance.now() - lastByteMs > 1000;
    const fault =
      status === 200 &&
      isWhole &&
      framingFault({ mediaType, text, isFinal: end ? !end.failure : wentQuiet });
    if (fault)
      return { ...fault, fix: [fault.fix, reproduction(lab, probe, recording)].join("\n") };
  }
  return undefined;
}
