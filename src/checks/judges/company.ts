import type { Failure, FailureKind } from "../../core/failure.ts";
import { sum } from "../../core/numbers.ts";
import { counted, formatMs } from "../../core/units.ts";
import { fail, type Judgement, notTested, warn, wasTurnedAway } from "../harness/judgement.ts";

type Describe = (failure: Failure) => string;

/** Clients that are connected at once and do nothing. */
export type Coexistence = { clients: number; streams: number; hasStreams: boolean } & (
  | { fault?: undefined; failure?: undefined }
  /** A newcomer is `refused`, or the first client is `displaced` for good, or `crowded-out` until the others leave. */
  | { fault: "refused" | "displaced" | "crowded-out"; failure: Failure }
);

/** One kind of quick request that one client repeats during a slow call. */
export interface Bystander {
  /** It is sent in the slow call's own session. */
  isCaller: boolean;
  request: "ping" | "call";
  usualMs: number;
  /** Without the time for which this process stood still, which says nothing either way. */
  waitsMs: number[];
  /** What that took from the long waits. */
  spoiltMs: number;
  failure?: Failure | undefined;
}

export interface WatchedCall {
  callMs: number;
  failure: Failure | undefined;
  bystanders: Bystander[];
}

/** Equal calls made at once. */
export interface Burst {
  calls: number;
  aloneMs: number;
  tookMs: number;
  failures: Failure[];
  /** Replies that held the argument of another call in the same session. */
  crossed: number;
}

const ONE_EACH =
  "Give each session its own server and transport object, and keep them in a map by session id.";
const SHARE_NOTHING =
  "Keep each call's state in the call. Look for one response, transport or database connection that all of them share.";
const FREE_THE_SLOTS =
  "Each open stream takes one of the requests, workers or connections that are allowed at once. Raise that limit, or answer GET with 405 if the server has nothing to send unasked.";

export function judgeCoexistence(
  crowd: Coexistence,
  isHttp: boolean,
  describe: Describe,
): Judgement | undefined {
  const { fault, failure, clients, streams } = crowd;
  if (fault === undefined) return undefined;
  const seen = describe(failure);
  const found = (summary: string, fix: string): Judgement => ({
    ...fail(summary, { fault, clients, streams }, fix),
    causes: [failure.kind],
    restsOn: failure.kind === "session-lost" ? failure : undefined,
  });
  if (fault === "crowded-out") {
    const open = streams > 0 ? `about ${counted(streams, "quiet stream")}` : "quiet streams";
    return found(
      `Requests stall or fail with ${open} open, and work again when those close: ${seen}.`,
      FREE_THE_SLOTS,
    );
  }
  if (fault === "displaced")
    return found(`A client stops being served once others connect: ${seen}.`, ONE_EACH);
  if (!isHttp)
    return found(
      `The server does not start while another copy of it runs: ${seen}.`,
      "Each client window starts its own copy. Take no fixed port or exclusive lock at start-up.",
    );
  return found(
    `With ${counted(clients + 1, "client")} connected, the next is not served: ${seen}.`,
    failure.kind === "timeout"
      ? FREE_THE_SLOTS
      : `${ONE_EACH} If there is a cap on sessions, raise it.`,
  );
}

/** A wait is a delay once it is past this much, and this many times the usual. Jitter stays under both. */
const DELAY_MS = 250;
const DELAY_TIMES = 3;
/** Delays count if they fill this share of the slow call, or if one is this long. */
const BLOCKED_SHARE = 0.5;
const LONG_DELAY_MS = 1500;

export const isDelay = ({ usualMs }: Bystander, waitMs: number): boolean =>
  waitMs > DELAY_MS + DELAY_TIMES * usualMs;

function wasBlocked(bystander: Bystander, callMs: number): boolean {
  const delaysMs = bystander.waitsMs.filter((waitMs) => isDelay(bystander, waitMs));
  return sum(delaysMs) > BLOCKED_SHARE * callMs || delaysMs.some((ms) => ms > LONG_DELAY_MS);
}

/** The waits as they were if all of our own stalls hid the longest. */
function withSpoilt({ waitsMs, spoiltMs }: Bystander): number[] {
  const [longestMs = 0, ...others] = waitsMs.toSorted((a, b) => b - a);
  return [longestMs + spoiltMs, ...others];
}

const STALLS: FailureKind[] = ["timeout"];

/** What a slow call does to the quick requests beside it. Pings tell a frozen process from a queue of calls. */
export function judgeBystanders(
  { callMs, bystanders }: WatchedCall,
  tool: string,
  describe: Describe,
): Judgement | undefined {
  const blocked = bystanders.filter((one) => wasBlocked(one, callMs));
  const hasOthers = bystanders.some(({ isCaller }) => !isCaller);
  const during = `During a ${formatMs(callMs)} call to "${tool}"`;
  const nameOf = ({ isCaller, request }: Bystander) =>
    isCaller ? `a ${request} in the same session` : `another client's ${request}`;
  const waited = (one: Bystander, fault: string, meaning: string) => {
    const waitedMs = Math.round(Math.max(...one.waitsMs));
    return [
      `${during}, ${nameOf(one)} waited ${formatMs(waitedMs)}: ${meaning}.`,
      { fault, waitedMs, callMs: Math.round(callMs) },
    ] as const;
  };

  const frozen = blocked.find((one) => one.request === "ping" && !(hasOthers && one.isCaller));
  if (frozen)
    return {
      ...fail(
        ...waited(frozen, "blocking-tool", "the server does nothing else while the tool runs"),
        "Move the blocking work to a thread, or use async I/O. In Python: `await anyio.to_thread.run_sync(work)`. In Node: a worker thread. If the tool is async already, look for a limit of one request at a time.",
      ),
      causes: STALLS,
    };
  const queued = blocked.find(({ isCaller }) => !isCaller);
  if (queued)
    return {
      ...fail(
        ...waited(queued, "calls-in-turn", "pings are answered, but all calls share one queue"),
        "Look for a lock, or a pool of one worker or connection, that every tool call goes through.",
      ),
      causes: STALLS,
    };
  const failed = bystanders.find(({ failure }) => failure && failure.kind !== "rate-limited");
  if (failed?.failure)
    return overlap(
      `${during}, ${nameOf(failed)} failed, though it works alone: ${describe(failed.failure)}.`,
      failed.failure,
    );
  if (blocked[0])
    return warn(
      ...waited(blocked[0], "session-in-turn", "a session's requests are taken one at a time"),
      "Start on each request without waiting for the last. Agents call tools side by side.",
    );
  if (bystanders.some((one) => wasBlocked({ ...one, waitsMs: withSpoilt(one) }, callMs)))
    return {
      ...notTested(
        "This machine was too busy to time the requests beside the slow call.",
        "Check again from a machine that has less to do.",
      ),
      evidence: { fault: "untimed" },
    };
  // A ping has to have been able to show a block.
  const pings = bystanders.filter(({ request }) => request === "ping");
  if (!pings.some((one) => isDelay(one, BLOCKED_SHARE * callMs)))
    return notTested(
      `A ${formatMs(callMs)} call is too quick to show whether it holds up others.`,
      "Name a tool that takes a few seconds with --slow-tool.",
    );
  return undefined;
}

export const overlap = (summary: string, failure: Failure): Judgement => ({
  ...fail(summary, { fault: "overlap" }, SHARE_NOTHING),
  causes: [failure.kind],
  // A balancer loses sessions, and crossed replies time out, whether or not calls overlap in a session.
  restsOn: wasTurnedAway(failure) || failure.kind === "timeout" ? failure : undefined,
});

/** Calls that take this many times as long together, and this much longer, stood in a queue. */
const QUEUE_TIMES = 2.5;
const QUEUE_MS = 1000;

export function judgeBurst(
  { calls, aloneMs, tookMs, failures, crossed }: Burst,
  tool: string,
  describe: Describe,
): Judgement | undefined {
  const together = `${calls} calls to "${tool}" at once`;
  if (crossed > 0)
    return fail(
      `Of ${together}, ${crossed} got the reply to another call in their session.`,
      { fault: "crossed-in-session" },
      SHARE_NOTHING,
    );
  const failure = failures.find(({ kind }) => kind !== "rate-limited");
  if (failure)
    return overlap(
      `Of ${together}, ${failures.length} failed, though one alone works: ${describe(failure)}.`,
      failure,
    );
  if (tookMs < QUEUE_TIMES * aloneMs + QUEUE_MS) return undefined;
  return warn(
    `${together} took ${formatMs(tookMs)}, and one alone ${formatMs(aloneMs)}: they wait for each other.`,
    { fault: "tool-in-turn" },
    "Look for a lock or a small pool inside the tool. `mcp-soak capacity` shows the rate that it allows.",
  );
}
