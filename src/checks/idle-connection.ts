import type { Recording } from "../http/recording.ts";
import { untilRouted } from "../mcp/detect.ts";
import { ping } from "../mcp/listen.ts";
import type { Check, CheckContext } from "./harness/context.ts";
import { couldNotProbe, gravest, HTTP_ONLY, seeFinding, UNREACHED } from "./harness/judgement.ts";
import { exchangeOf } from "./harness/traffic.ts";
import { judgeConnection } from "./judges/idle.ts";
import { keepAliveRace, USUAL_CLOSE_MS } from "./probes/keep-alive-race.ts";

/** A close this soon is the server's own, with no balancer before it. Node waits a second past its 5 s. */
const SERVER_CLOSE_MS = USUAL_CLOSE_MS + 1200;

export const waitsForHold = true;

/** A connection knows nothing of eras, so one variant is enough. */
export const check: Check = async (context) => {
  const { harness, variants } = context;
  if (!context.isHttp) return HTTP_ONLY;
  if (variants[0] === undefined) return UNREACHED;
  const { value: client, failure } = await context.connect(variants[0], {
    timeoutMs: context.patienceMs,
  });
  if (failure !== undefined) return couldNotProbe(context, failure);
  const sent = await untilRouted(() => ping(client));
  const request = exchangeOf(client, sent)?.request;
  if (request === undefined) return sent.failure ? couldNotProbe(context, sent.failure) : UNREACHED;

  // Any status proves a connection, so this request serves even if its session is gone.
  const probe = await context.probe();
  const answer = await harness.fetch(probe, request);
  // Only the probe's own record of it hears of the connection's end.
  const last = probe.recordings[0] ?? answer;
  if (last.status === undefined || last.end?.failure)
    return couldNotProbe(
      context,
      last.end?.failure ?? { kind: "timeout", reason: "a ping got no answer" },
    );
  if (last.end === undefined)
    return seeFinding("framing", "A response never ended, so its connection was never idle.");

  const { holdMs } = harness.plan;
  const idleSinceMs = last.end.atMs;
  const race = await raceBehind(context, last);
  await harness.until(idleSinceMs + holdMs - performance.now(), () => last.disconnectedMs);
  const closedMs = last.disconnectedMs;
  const again = closedMs === undefined ? await harness.fetch(probe, request) : undefined;
  const endedMs = closedMs ?? (again?.end?.failure && again.end.atMs);
  const hint = /timeout=(\d+)/.exec(last.headers.get("keep-alive") ?? "")?.[1];
  const own = judgeConnection({
    holdMs,
    promisedMs: hint === undefined ? undefined : Number(hint) * 1000,
    closedAfterMs: endedMs && endedMs - idleSinceMs,
    wasReusable: again?.status !== undefined,
  });
  return gravest([own, race]) ?? own;
};

/** Tries for a balancer's race, unless the hold is too short or the connection ends at the server itself. */
async function raceBehind(context: CheckContext, idle: Recording) {
  const { harness } = context;
  if (harness.plan.holdMs <= USUAL_CLOSE_MS) return undefined;
  const isServer = await harness.until(SERVER_CLOSE_MS, () => idle.disconnectedMs);
  return isServer ? undefined : keepAliveRace(context, idle.request);
}
