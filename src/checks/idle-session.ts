import { tokenSourceFor } from "../auth/token-sources.ts";
import { range } from "../core/numbers.ts";
import { within } from "../core/waiting.ts";
import type { Call } from "../mcp/call.ts";
import { untilRouted } from "../mcp/detect.ts";
import { ping, wasAnswered } from "../mcp/listen.ts";
import type { Check, CheckContext, ProbeClient } from "./harness/context.ts";
import { acrossVariants, fail, HTTP_ONLY, pass, SESSION_LOST } from "./harness/judgement.ts";
import { unlessRestarted } from "./harness/second-hold.ts";
import type { ProtocolVariant } from "./harness/variants.ts";
import { judgeSessions } from "./judges/idle.ts";
import { beatMs } from "./probes/lifetimes.ts";
import { ifRepeated } from "./probes/repeated.ts";

/** Trying a session renews it, so each length of wait needs its own. These steps time an expiry to 10%. */
const STEP = 1.2;
/** The shortest wait is then a fifteenth of the hold. */
const SESSIONS = 16;
/** Between their handshakes, so that they are no burst. */
const SPACING_MS = 20;
/** A session is lost only if this many rounds of tries all miss it. A balancer misses it in some. */
const LOSS_ROUNDS = 3;
const NO_SESSIONS = pass("The server issues no session id, so there is none to expire.");

export const waitsForHold = true;

/** A renewal in the middle of other checks would cost them their sessions. */
export const prepare = (context: CheckContext) => context.once(lossAtRenewal);

export const check: Check = async (context) => {
  if (!context.isHttp) return HTTP_ONLY;
  const { variants } = context;
  const atRenewal = await context.once(lossAtRenewal);
  if (atRenewal !== undefined) return atRenewal;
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

/** On new connections, as the pooled ones have been idle too. */
const connect = (context: CheckContext, variant: ProtocolVariant) =>
  context.connect(variant, { timeoutMs: context.patienceMs, freshConnections: true });

async function pingAnywhere(client: ProbeClient): Promise<Call> {
  for (let round = 1; ; round++) {
    const call = await untilRouted(() => ping(client));
    if (call.failure?.kind !== "session-lost" || round === LOSS_ROUNDS) return call;
  }
}

/** Whether a session ends when its client renews its token. One renewal is made now, however long tokens last. */
const lossAtRenewal = (context: CheckContext) =>
  ifRepeated(async () => {
    const variant = context.variants.find(({ hasSession }) => hasSession);
    const { target } = context.harness.plan;
    const tokens = target.kind === "http" && target.auth && tokenSourceFor(target, target.auth);
    const { value: client } = variant && tokens ? await connect(context, variant) : {};
    if (!client || !tokens || !wasAnswered(await pingAnywhere(client))) return undefined;
    const before = tokens.header;
    await within(
      context.patienceMs,
      tokens.lend(before).catch(() => undefined),
    );
    const { failure } = await pingAnywhere(client);
    await client.detector.close();
    const isLost = failure?.kind === "session-lost" || failure?.status === 403;
    if (!isLost || tokens.header === before) return undefined;
    const judged = fail(
      `A session is lost each time its client renews its token: ${context.describe(failure)}.`,
      { fault: "token-renewal" },
      "Tie a session to the user that the token names, such as its `sub`, and not to the token itself.",
    );
    return { ...judged, causes: [failure.kind], mishap: SESSION_LOST };
  });

async function leaveUnused(context: CheckContext, variant: ProtocolVariant) {
  const { harness } = context;
  const tried = range(SESSIONS).map(async (step) => {
    await harness.until(SPACING_MS * step);
    const { value: client } = await connect(context, variant);
    if (client === undefined) return [];
    const sinceMs = performance.now();
    await harness.until(harness.plan.holdMs / STEP ** step);
    await harness.unhushed();
    const idleMs = performance.now() - sinceMs;
    // A legacy session ends with its stream, and that is for `idle-stream` to judge.
    const call = client.session.ended ? undefined : await pingAnywhere(client);
    await client.detector.close();
    const isAlive = call !== undefined && wasAnswered(call);
    return isAlive || call?.failure?.kind === "session-lost" ? [{ idleMs, isAlive }] : [];
  });
  return (await Promise.all(tried)).flat();
}

/** A session that is never idle cannot expire for that, but a restart loses it too. */
async function isLostInUse(context: CheckContext, variant: ProtocolVariant): Promise<boolean> {
  const { harness } = context;
  const { value: client } = await connect(context, variant);
  const endMs = performance.now() + harness.plan.holdMs;
  while (client && !harness.isClosed && performance.now() < endMs) {
    await harness.until(2 * beatMs(harness.plan.holdMs));
    await harness.unhushed();
    if ((await pingAnywhere(client)).failure?.kind === "session-lost") return true;
  }
  return false;
}
