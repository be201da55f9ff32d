import { range } from "../core/numbers.ts";
import { untilRouted } from "../mcp/detect.ts";
import { ping, wasAnswered } from "../mcp/listen.ts";
import { acrossWays, type Check, HTTP_ONLY, pass } from "./check.ts";
import { judgeSessions } from "./judges/idle.ts";
import { beatMs } from "./probes/holds.ts";
import { unlessRestarted } from "./restart.ts";
import type { Subject } from "./subject.ts";
import type { Way } from "./ways.ts";

/** Trying a session renews it, so each length of wait needs its own. These steps time an expiry to 10%. */
const STEP = 1.2;
const SESSIONS = 16;
const VISIT = { timeoutMs: 5000, freshConnections: true };
const NO_SESSIONS = pass("The server issues no session id, so there is none to expire.");

export const holds = true;

export const check: Check = async (subject) => {
  if (!subject.isHttp) return HTTP_ONLY;
  const { ways } = subject;
  return unlessRestarted(subject, async () => {
    const [judged, losses] = await Promise.all([
      Promise.all(
        ways.map(async (way) =>
          way.hasSession ? judgeSessions(await leaveUnused(subject, way)) : undefined,
        ),
      ),
      Promise.all(ways.map((way) => way.hasSession && isLostInUse(subject, way))),
    ]);
    return {
      judgement: acrossWays(ways, judged, NO_SESSIONS),
      mayBeRestart: losses.includes(true),
    };
  });
};

async function leaveUnused(subject: Subject, way: Way) {
  const { lab } = subject;
  const tried = range(SESSIONS).map(async (step) => {
    await lab.until(20 * step);
    const { value: visitor } = await subject.visit(way, VISIT);
    if (visitor === undefined) return [];
    const sinceMs = performance.now();
    await lab.until(lab.plan.holdMs / STEP ** step);
    const idleMs = performance.now() - sinceMs;
    // A legacy session ends with its stream, and that is for `idle-stream` to judge.
    const call = visitor.session.ended ? undefined : await untilRouted(() => ping(visitor));
    await visitor.detector.close();
    const isAlive = call !== undefined && wasAnswered(call);
    return isAlive || call?.failure?.kind === "session-lost" ? [{ idleMs, isAlive }] : [];
  });
  return (await Promise.all(tried)).flat();
}

/** A session that is never idle cannot expire for that, but a restart loses it too. */
async function isLostInUse(subject: Subject, way: Way): Promise<boolean> {
  const { lab } = subject;
  const { value: visitor } = await subject.visit(way, VISIT);
  const endMs = performance.now() + lab.plan.holdMs;
  while (visitor && !lab.isClosed && performance.now() < endMs) {
    await lab.until(2 * beatMs(lab.plan.holdMs));
    if ((await untilRouted(() => ping(visitor))).failure?.kind === "session-lost") return true;
  }
  return false;
}
