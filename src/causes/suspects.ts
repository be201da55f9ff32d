// For each trait: which failures it can explain, and what to say if it does.
import type { FailureKind } from "../core/failure.ts";
import { formatBytes, formatCount, formatMs } from "../core/units.ts";
import { LONG_AGO } from "../metrics/trait-recorder.ts";
import type { Trait } from "../metrics/traits.ts";
import { type Count, failedShare, type RangeKind, type Split } from "./split.ts";

/** Failures of one kind and status, and what else is known where a trait seems to explain them. */
export interface Case extends Split {
  kind: FailureKind;
  status: number | undefined;
  isHandshake: boolean;
  /** The trait's highest value in any success, or -1. */
  mostOk: number;
  /** Its lowest in a success of the steps that failed, or -1. */
  leastOk: number;
  /** The calls, and not handshakes, from `least` up, however they ended. */
  callsFromThere: Count;
  /** Of the instance or the argument. */
  name: string;
  startedAt: string;
  /** Of the successes of the steps that failed, and of any step. */
  replyBytes: { least: number; most: number; mostOfAny: number };
}

export interface Suspect {
  shape: RangeKind;
  isEven?: boolean;
  /** Whether a split of these failures makes sense as its doing. */
  fits(found: Case): boolean;
  /** Whether the failures give it away even with no calls to set them against. */
  isTelltale?(found: Case): boolean;
  /** It rises as the run goes on, so the moment explains as much, and only `fits` tells them apart. */
  rises?: boolean;
  words(found: Case): { claim: string; where: string; fix?: string; cause?: string };
}

/** Below these, sizes differ only by the digits of an id, and no product has a limit. */
const [LEAST_REQUEST_BYTES, LEAST_REPLY_BYTES] = [1024, 16 * 1024];
/** Nor does any end a call, or an idle connection, sooner. */
const [LEAST_LIMIT_MS, LEAST_QUIET_MS] = [1900, 900];
/** gunicorn; Node, uvicorn and Apache; and those of common proxies. */
const KEEP_ALIVES_MS = [2000, 5000, 15_000, 30_000, 60_000, 75_000];
/** How long after closing a connection a server's peer may still send on it, and our own error. */
const RACE_MS = { before: 50, after: 300 };

const isNarrow = ({ least, most }: Case) => most <= 1.2 * least + 1;
const isCut = ({ kind, status }: Case) => kind === "stream-cut" || status === 502;
const span = ({ least, most }: Case, format: (value: number) => string) =>
  format(least) === format(most) ? format(least) : `${format(least)} to ${format(most)}`;
/** Events that recur can keep time with outages that do, but then most calls after one are spared. */
const isAfterEvent = ({ most, kind, inside }: Case) =>
  most < LONG_AGO && failedShare(inside) >= 1 / 3 && kind !== "timeout" && kind !== "rate-limited";

const tooLargeReplies = (bytes: number) => ({
  cause: "reply-size",
  claim: `No reply over ${formatBytes(bytes)} arrived`,
  fix: "Something on the path has a size limit, such as a gateway's on one response or event. Raise it, or page the result.",
});

/** Of two that explain as much, the earlier is named. */
export const SUSPECTS: Record<Trait | "instance" | "argument", Suspect> = {
  moment: {
    shape: "band",
    isEven: true,
    // In a long run, a few random errors fall close together somewhere.
    fits: ({ inside }) => inside.failed >= 10 || failedShare(inside) >= 0.2,
    words(found) {
      const clock = (ms: number) =>
        new Date(Date.parse(found.startedAt) + ms).toISOString().slice(11, 19);
      return {
        claim: `The failures came together, ${span(found, formatMs)} into the run`,
        where: `at ${span(found, clock)} UTC`,
        fix: "See what the server, and what it depends on, did at that time.",
      };
    },
  },
  instance: {
    shape: "one",
    fits: () => true,
    words: ({ name }) => ({
      claim: `The failures came from the instance ${name}`,
      where: `that ${name} answered`,
      fix: "Compare its version, settings and log with those of the others.",
    }),
  },
  client: {
    shape: "one",
    isEven: true,
    // Clients take turns, so a server that fails every nth call always fails the same one now and then.
    fits: ({ inside }) => failedShare(inside) >= 0.5,
    words: ({ least }) => ({
      claim: `The failures were those of client ${least}`,
      where: `of client ${least}`,
      fix: "Look at what only that client has: its row of data, its session, or the process that serves it.",
    }),
  },
  "request-size": {
    shape: "from",
    fits: ({ least, leastOk }) => least >= Math.max(LEAST_REQUEST_BYTES, 1.1 * leastOk),
    isTelltale: ({ status, least, mostOk }) => status === 413 && least > mostOk,
    words: ({ least, mostOk }) => ({
      claim: `Large requests failed${mostOk >= 0 && mostOk < least ? `, and the largest accepted was ${formatBytes(mostOk)}` : ""}`,
      where: `of ${formatBytes(least)} or more`,
      fix: "Raise the limit on a request's body: Express allows 100 KB unless told otherwise, and nginx 1 MB. `mcp-soak check --echo-tool NAME` finds the limit and who sets it.",
    }),
  },
  "reply-size": {
    shape: "from",
    fits: (found) => isCut(found) && found.least >= LEAST_REPLY_BYTES && isNarrow(found),
    isTelltale: ({ most, mostOk }) => most >= mostOk,
    words: (found) => ({
      ...tooLargeReplies(Math.max(found.most, found.mostOk)),
      where: `that had brought ${formatBytes(found.least)}`,
    }),
  },
  duration: {
    shape: "from",
    fits: (found) =>
      (isCut(found) || found.status === 504) && found.least >= LEAST_LIMIT_MS && isNarrow(found),
    isTelltale: ({ least, mostOk }) => least > mostOk,
    words: ({ least }) => ({
      claim: `Calls were ended after ${formatMs(least)}, as by a time limit`,
      where: `that ran for ${formatMs(least)}`,
      fix: "Raise the limit of the proxy or the platform. `mcp-soak check --long-args JSON` says whether progress would keep a call alive.",
    }),
  },
  argument: {
    shape: "band",
    fits: () => true,
    words(found) {
      const { name, least, most, mostOk, replyBytes } = found;
      const isTop = most > mostOk && least < most;
      const where = `with ${name} ${isTop ? `of ${formatCount(least)} or more` : `at ${span(found, formatCount)}`}`;
      // A reply that never came has no size, but the argument that makes replies grow stands for it.
      const setsSize =
        replyBytes.most >=
        Math.max(LEAST_REPLY_BYTES, 2 * replyBytes.least, replyBytes.mostOfAny / 2);
      return most > mostOk && setsSize && isCut(found)
        ? { ...tooLargeReplies(replyBytes.mostOfAny), where }
        : { claim: `The argument ${name} decides which calls fail`, where };
    },
  },
  quiet: {
    shape: "band",
    fits: ({ least, kind }) => least >= LEAST_QUIET_MS && kind !== "rate-limited",
    isTelltale: (found) =>
      isCut(found) &&
      failedShare(found.inside) >= 1 / 4 &&
      KEEP_ALIVES_MS.some(
        (ms) => found.least >= ms - RACE_MS.before && found.most <= ms + RACE_MS.after,
      ),
    words: (found) => ({
      claim: `Calls failed after ${isNarrow(found) ? "about" : "at least"} ${formatMs(found.least)} of quiet`,
      where: `whose client had been idle for ${span(found, formatMs)} since a success`,
      fix:
        found.kind === "session-lost"
          ? "Sessions expire while their users think. Keep idle sessions for longer."
          : "An idle connection is probably closed just as it is used again. The server must keep connections for longer than the balancer in front of it does.",
    }),
  },
  cancellation: {
    shape: "up-to",
    fits: isAfterEvent,
    words: () => ({
      claim: "Calls failed just after their client had cancelled another",
      where: "that followed a cancellation, and no failure,",
      fix: "A cancellation must end only its own call. Catch it in the tool, so that it does not take the session or the process with it.",
    }),
  },
  "token-renewal": {
    shape: "up-to",
    // A 401 is itself what makes us renew.
    fits: (found) => isAfterEvent(found) && found.status !== 401,
    words: ({ kind }) => ({
      claim: "Calls failed just after the token was renewed",
      where: "that followed a renewal, and no failure,",
      // `lost-at-renewal` has the fix for lost sessions.
      ...(kind !== "session-lost" && { fix: "See what the server does with a token that is new." }),
    }),
  },
  "shared-id": {
    shape: "from",
    fits: ({ least, kind }) => least === 1 && kind !== "rate-limited",
    words: () => ({
      claim: "Calls failed where other clients used the same JSON-RPC id, as real ones do",
      where: "with a shared id",
      fix: "Keep calls by session and id, and share no transport between clients. `mcp-soak check --echo-tool NAME` shows whether replies are crossed.",
    }),
  },
  streams: {
    shape: "from",
    rises: true,
    // Streams also pile up behind slow calls, but only a limit stops them there, and new clients too.
    fits: (found) =>
      found.isHandshake && found.least > 1 && isNarrow(found) && failedShare(found.inside) >= 0.8,
    words: ({ least, kind }) => ({
      claim: `Requests ${kind === "timeout" ? "stalled" : "failed"} once ${formatCount(least)} streams were open`,
      where: `with ${formatCount(least)} streams open`,
      fix: "Each open stream counts against a limit on requests at once. Raise that limit, or answer GET with 405 if the server has nothing to push.",
    }),
  },
  "abandoned-sessions": {
    shape: "from",
    rises: true,
    // A server that is down fails the sessions that it has, too.
    fits: ({ isHandshake, least, inside, callsFromThere }) =>
      isHandshake &&
      least > 1 &&
      failedShare(inside) >= 0.5 &&
      callsFromThere.ok > 0 &&
      failedShare(callsFromThere) < 0.1,
    words: ({ least }) => ({
      claim: `New sessions failed once ${formatCount(least)} had been abandoned, while open ones went on working`,
      where: `after ${formatCount(least)} abandoned sessions`,
      fix: "Most clients leave without ending their session. Expire idle sessions, and evict the oldest when there is no room.",
    }),
  },
};
