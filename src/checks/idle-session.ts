import { range } from "../core/numbers.ts";
import { untilRouted } from "../mcp/detect.ts";
import { ping, wasAnswered } from "../mcp/listen.ts";
import { type Check, HTTP_ONLY, inEveryWay, pass } from "./check.ts";
import { judgeSessions } from "./judges/idle.ts";

/** Trying a session renews it, so each length of wait needs its own. These steps time an expiry to 10%. */
const STEP = 1.2;
const SESSIONS = 16;

export const check: Check = async (subject) => {
  if (!subject.isHttp) return HTTP_ONLY;
  const { lab } = subject;
  return inEveryWay(
    subject,
    async (way) => {
      if (!way.hasSession) return undefined;
      const tried = range(SESSIONS).map(async (step) => {
        await lab.until(20 * step);
        const { value: visitor } = await subject.visit(way, {
          timeoutMs: 5000,
          freshConnections: true,
        });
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
      return judgeSessions((await Promise.all(tried)).flat());
    },
    pass("The server issues no session id, so there is none to expire."),
  );
};
