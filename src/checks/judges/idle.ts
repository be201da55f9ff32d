import { formatMs } from "../../core/units.ts";
import { fail, type Judgement, notTested, pass, SESSION_LOST, warn } from "../harness/judgement.ts";

/** Python's httpx keeps a connection this long, whatever the hint says. Node keeps it for less. */
const CLIENTS_KEEP_MS = 5000;
/** What our own timing of a close may be off by. */
const TIMING_ERROR_MS = 100;
/** Node lets go of a connection at least this long before the hinted time. */
const HINT_MARGIN_MS = 1000;

interface IdleConnection {
  holdMs: number;
  /** From `Keep-Alive: timeout=`. */
  promisedMs: number | undefined;
  closedAfterMs: number | undefined;
  /** Whether a request on it was answered after the hold. */
  wasReusable: boolean;
}

export function judgeConnection({
  holdMs,
  promisedMs,
  closedAfterMs,
  wasReusable,
}: IdleConnection): Judgement {
  if (closedAfterMs === undefined) {
    if (wasReusable)
      return pass(`An idle connection survived ${formatMs(holdMs)}; a longer --hold tests more.`, {
        survivedMs: holdMs,
      });
    const fix =
      "Something on the path forgets idle connections without closing them. Have the server close them sooner than that.";
    return fail(
      `A connection that had been idle for ${formatMs(holdMs)} looked open, but a request on it was lost.`,
      { cutAfterMs: holdMs },
      fix,
    );
  }
  const evidence = { cutAfterMs: Math.round(closedAfterMs), promisedMs };
  if (closedAfterMs < TIMING_ERROR_MS) {
    return warn(
      "The connection is closed after each response, so every call pays for a new one.",
      evidence,
      "Turn on HTTP keep-alive.",
    );
  }
  const closed = `An idle connection was closed after ${formatMs(closedAfterMs)}`;
  const promise =
    promisedMs === undefined
      ? "with no Keep-Alive hint"
      : `and Keep-Alive promised ${formatMs(promisedMs)}`;
  const keptMs = Math.max(CLIENTS_KEEP_MS, (promisedMs ?? 0) - HINT_MARGIN_MS);
  if (closedAfterMs > keptMs - TIMING_ERROR_MS)
    return pass(`${closed}, ${promise}. The official clients keep it no longer.`, evidence);
  const fix =
    "Keep idle connections for well over 5 s, which is how long Python clients keep them, and promise no more than that in `Keep-Alive: timeout=`.";
  return warn(
    `${closed}, ${promise}. Clients keep it longer, so a call sent at that moment races with the close and fails.`,
    evidence,
    fix,
  );
}

/** Sessions that end this soon are lost while a user is still reading. */
const SHORT_LIFE_MS = 5 * 60e3;

/** A session that outlived a lost one by more than this shows that age was not the cause. */
const AGE_ERROR = 1.1;

/** Each session was left unused for its own time, and then tried. */
export function judgeSessions(sessions: { idleMs: number; isAlive: boolean }[]): Judgement {
  const expiredMs = Math.min(
    ...sessions.filter(({ isAlive }) => !isAlive).map(({ idleMs }) => idleMs),
  );
  const survivedMs = Math.max(
    0,
    ...sessions.filter(({ isAlive }) => isAlive).map(({ idleMs }) => idleMs),
  );
  if (sessions.length === 0)
    return notTested("No session could be tried again.", "Check again with --only idle-session.");
  if (survivedMs > expiredMs * AGE_ERROR || expiredMs === Infinity) {
    const evidence = { survivedMs: Math.round(survivedMs) };
    const summary = `An unused session survived ${formatMs(survivedMs)}; a longer --hold tests more.`;
    return expiredMs === Infinity
      ? pass(summary, evidence)
      : warn(
          `${summary} A newer one was lost, so something other than age ends sessions.`,
          evidence,
        );
  }
  const cutAfterMs = Math.round(survivedMs > 0 ? Math.sqrt(survivedMs * expiredMs) : expiredMs);
  const between =
    survivedMs > 0 ? `after about ${formatMs(cutAfterMs)}` : `within ${formatMs(cutAfterMs)}`;
  const judged = (cutAfterMs < SHORT_LIFE_MS ? fail : warn)(
    `An unused session expired ${between}.`,
    { cutAfterMs },
    "Keep idle sessions for longer, or go stateless.",
  );
  return { ...judged, mishap: SESSION_LOST };
}

/** Servers send keep-alives up to 30 s apart, so a shorter hold cannot show that there are none. */
const KEEP_ALIVE_DUE_MS = 35_000;
const SEND_KEEP_ALIVES =
  "Send an SSE comment every 15 s or so. Node clients give up after 300 s of silence, and most proxies sooner.";

/** Quiet streams that nothing cut. */
interface Survival {
  holdMs: number;
  /** Something arrived on them after the hold. */
  isProven: boolean;
  keepAliveMs: number | undefined;
  /** The server was asked to send no keep-alives. */
  wasBare: boolean;
}

export function judgeSurvival({
  holdMs: survivedMs,
  isProven,
  keepAliveMs,
  wasBare,
}: Survival): Judgement {
  const survived = `survived ${formatMs(survivedMs)}; a longer --hold tests more`;
  const wasDue = survivedMs >= KEEP_ALIVE_DUE_MS;
  if (!isProven) {
    return warn(
      `A quiet stream stayed open for ${formatMs(survivedMs)} with no keep-alive, so nothing showed that it still delivers.`,
      {},
      `${wasDue ? SEND_KEEP_ALIVES : "A longer --hold may see a keep-alive."} To prove that it delivers, give --notify-tool, and see that \`buffering\` passes.`,
    );
  }
  if (keepAliveMs !== undefined) {
    const evidence = { survivedMs, keepAliveMs: Math.round(keepAliveMs) };
    return pass(`With keep-alives every ${formatMs(keepAliveMs)}, a stream ${survived}.`, evidence);
  }
  if (wasBare) return pass(`Even without keep-alives, a stream ${survived}.`, { survivedMs });
  return wasDue
    ? warn(
        `A quiet stream ${survived}. It carried no keep-alive in that time.`,
        { survivedMs },
        SEND_KEEP_ALIVES,
      )
    : pass(`A quiet stream ${survived}.`, { survivedMs });
}
