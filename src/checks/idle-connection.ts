import { untilRouted } from "../mcp/detect.ts";
import { ping } from "../mcp/listen.ts";
import { type Check, couldNotProbe, HTTP_ONLY, notTested, UNREACHED } from "./harness/judgement.ts";
import { exchangeOf } from "./harness/traffic.ts";
import { judgeConnection } from "./judges/idle.ts";

const REUSE_MS = 3000;

export const waitsForHold = true;

/** A connection knows nothing of eras, so one way is enough. */
export const check: Check = async (context) => {
  const { harness, variants } = context;
  if (!context.isHttp) return HTTP_ONLY;
  if (variants[0] === undefined) return UNREACHED;
  const { value: client, failure } = await context.connect(variants[0], { timeoutMs: REUSE_MS });
  if (failure !== undefined) return couldNotProbe(context, failure);

  // The handshake's responses must end first, so that the ping's connection is the next one taken.
  await harness.until(300);
  const used = await untilRouted(() => ping(client));
  const last = exchangeOf(client, used);
  if (used.failure && (last?.end === undefined || last.end.failure))
    return couldNotProbe(context, used.failure);
  if (last === undefined) return UNREACHED;
  const { holdMs } = harness.plan;
  await harness.until(holdMs, () => last.disconnectedMs);

  if (last.end === undefined)
    return notTested(
      "A response never ended, so its connection was never idle.",
      "Mend `framing` first.",
    );

  const hint = /timeout=(\d+)/.exec(last.headers.get("keep-alive") ?? "")?.[1];
  const closedAfterMs = last.disconnectedMs && last.disconnectedMs - last.end.atMs;
  // Any status proves the connection, so the old request serves even if its session is gone.
  const again = closedAfterMs === undefined ? await harness.fetch(client, last.request) : undefined;
  const raced = again?.end?.failure && again.end.atMs - used.endMs;
  return judgeConnection({
    holdMs,
    promisedMs: hint === undefined ? undefined : Number(hint) * 1000,
    closedAfterMs: closedAfterMs ?? raced,
    wasReusable: again?.status !== undefined,
  });
};
