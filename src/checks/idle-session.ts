import { range } from "../core/numbers.ts";
import { untilRouted } from "../mcp/detect.ts";
import { ping, wasAnswered } from "../mcp/listen.ts";
import type { CheckContext } from "./harness/context.ts";
import { acrossVariants, type Check, HTTP_ONLY, pass } from "./harness/judgement.ts";
import { unlessRestarted } from "./harness/second-hold.ts";
import type { ProtocolVariant } from "./harness/variants.ts";
import { judgeSessions } from "./judges/idle.ts";
import { beatMs } from "./probes/lifetimes.ts";

/** Trying a session renews it, so each length of wait needs its own. These steps time an expiry to 10%. */
const STEP = 1.2;
const SESSIONS = 16;
const PROBE = { timeoutMs: 5000, freshConnections: true };
const NO_SESSIONS = pass("The server issues no session id, so there is none to expire.");

export const waitsForHold = true;

export const check: Check = async (context) => {
  if (!context.isHttp) return HTTP_ONLY;
  const { variants } = context;
  return unlessRestarted(context, async () => {
    const [judged, losses] = await Promise.all([
      Promise.all(
        variants.map(async (variant) =>
          variant.hasSession ? judgeSessions(await leaveUnused(context, variant)) : undefined,
        ),
      ),
      Promise.all(variants.map((variant) => variant.hasSession && isLostInUse(context, variant))),
    ]);
    return {
      judgement: acrossVariants(variants, judged, NO_SESSIONS),
      mayBeRestart: losses.includes(true),
    };
  });
};

async function leaveUnused(context: CheckContext, variant: ProtocolVariant) {
  const { harness } = context;
  const tried = range(SESSIONS).map(async (step) => {
    await harness.until(20 * step);
    const { value: client } = await context.connect(variant, PROBE);
    if (client === undefined) return [];
    const sinceMs = performance.now();
    await harness.until(harness.plan.holdMs / STEP ** step);
    const idleMs = performance.now() - sinceMs;
    // A legacy session ends with its stream, and that is for `idle-stream` to judge.
    const call = client.session.ended ? undefined : await untilRouted(() => ping(client));
    await client.detector.close();
    const isAlive = call !== undefined && wasAnswered(call);
    return isAlive || call?.failure?.kind === "session-lost" ? [{ idleMs, isAlive }] : [];
  });
  return (await Promise.all(tried)).flat();
}

/** A session that is never idle cannot expire for that, but a restart loses it too. */
async function isLostInUse(context: CheckContext, variant: ProtocolVariant): Promise<boolean> {
  const { harness } = context;
  const { value: client } = await context.connect(variant, PROBE);
  const endMs = performance.now() + harness.plan.holdMs;
  while (client && !harness.isClosed && performance.now() < endMs) {
    await harness.until(2 * beatMs(harness.plan.holdMs));
    if ((await untilRouted(() => ping(client))).failure?.kind === "session-lost") return true;
  }
  return false;
}
