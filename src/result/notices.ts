import type { Finding } from "../core/finding.ts";
import { NOTICE_KINDS, type NoticeKind } from "../core/notice.ts";
import { sum } from "../core/numbers.ts";
import { counted } from "../core/units.ts";
import type { Measured } from "../metrics/observation.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import { abilitiesOf } from "../transport/all.ts";
import type { TargetInfo } from "./schema.ts";

/** After a stall, up to this share of a sound server's streams also end late. */
const LATE_STREAMS_SHARE = 0.05;

/** What was worth telling, and was no call's failure. */
export const noticeFindings = (overall: Measured, target: TargetInfo): Finding[] =>
  NOTICE_KINDS.flatMap((kind) => noticed(kind, overall.snapshot)).map((one) =>
    one.id === "unknown-id" && mayBeCrossed(overall, target) ? { ...one, ...CROSSED } : one,
  );

/**
 * On legacy SSE, only the stream says whose reply it is, and every client uses the same ids. More
 * strays than calls given up on cannot all be late answers.
 */
function mayBeCrossed({ calls, snapshot }: Measured, { transport }: TargetInfo): boolean {
  const count = snapshot.notices["unknown-id"]?.count ?? 0;
  const givenUp = calls.cancelled + (calls.failures.timeout?.count ?? 0);
  return livesOnOneStream(transport) && snapshot.clients > 1 && count > givenUp;
}

const livesOnOneStream = (transport: TargetInfo["transport"]): boolean =>
  transport !== "custom" && abilitiesOf({ transport }).livesOnOneStream;

const CROSSED = {
  status: "fail",
  fix: "Clients may have taken each other's replies, so these latencies cannot be trusted. Send each reply once, and only on the stream of the client that asked.",
} as const;

const WARNINGS: Partial<
  Record<NoticeKind, (count: number, all: Snapshot["notices"]) => [summary: string, fix: string]>
> = {
  suspended: (count) => [
    `The generator was stopped or stalled ${counted(count, "time")}`,
    "The calls then in flight read slower than they were, and no verdict holds that against the target.",
  ],
  "worker-died": (count) => [
    `${counted(count, "worker thread")} died, and the figures lack some or all of that load`,
    "Run it again. If it repeats without a transport of your own, please report it.",
  ],
  "token-failure": (count) => [
    `Renewing the token failed ${counted(count, "time")}`,
    "Calls fail as `auth` once the last token has expired.",
  ],
  "lost-at-renewal": (count, all) => [
    `Sessions were lost after ${count} of ${counted(all["token-renewed"]?.count ?? count, "token renewal")}`,
    "Bind a session to the token's subject, not to the token itself, and do not balance on the Authorization header.",
  ],
  redirect: (count) => [
    `${counted(count, "request")} followed a redirect, and the figures include the extra round trip`,
    "Use the final URL. Not every client follows a redirect.",
  ],
  "stray-output": (count) => [
    `The server sent ${counted(count, "line")} of something other than JSON-RPC`,
    "A stdio server must log to stderr: some clients disconnect on such a line.",
  ],
  "unknown-id": (count) => [
    `${counted(count, "response")} matched no pending call`,
    "The server repeats replies, changes ids, or sends replies to the wrong client.",
  ],
  "stray-error": (count) => [
    `The server sent ${counted(count, "error")} with no id`,
    "A notification must get no answer, even where the server does not know its method.",
  ],
  "unanswered-request": (count) => [
    `${counted(count, "request")} from the server got no answer`,
    "A server must wait for its answers, and on 2026-07-28 must ask with an `input_required` result.",
  ],
  "stream-left-open": (count) => [
    `${counted(count, "response")} stayed open after the reply, which costs a connection each time`,
    "End the HTTP response once the JSON-RPC response is written.",
  ],
  "stream-dropped": (count) => [
    `A session's GET stream ended ${counted(count, "time")} and was opened again`,
    "A restart does that. If there was none, `mcp-soak check` finds out whether an idle limit cuts it.",
  ],
  resumed: (count) => [
    `${counted(count, "call")} had to resume a stream, and their latency includes the wait`,
    "This is normal for a server that asks to be polled. Otherwise something cuts its streams.",
  ],
  "warm-up-failure": (count) => [
    `${counted(count, "warm-up call")} failed after the measured interval had begun, and no figure counts them`,
    "In a closed loop, a client that waits on such a call sends nothing else. Use --rate, or a shorter --timeout.",
  ],
  "bunched-events": (count) => [
    `The progress events of ${counted(count, "slow call")} arrived together at the end`,
    "Something may be buffering the stream. `mcp-soak check --slow-tool NAME` names the cause.",
  ],
  "task-declined": (count) => [
    `${counted(count, "call")} asked for a task and got a plain result`,
    "The server decides. Its tasks were not under load in those calls.",
  ],
  "canned-answer": (count) => [
    `The server asked for input ${counted(count, "time")}; we declined elicitations and gave sampling a fixed text`,
    "A tool may do less work after such an answer than it would for a real user.",
  ],
};

function noticed(kind: NoticeKind, { notices, steps }: Snapshot): Finding[] {
  const notice = notices[kind];
  const words = WARNINGS[kind];
  if (notice === undefined || words === undefined) return [];
  if (
    kind === "stream-left-open" &&
    notice.count < LATE_STREAMS_SHARE * sum(steps.map(({ ok }) => ok))
  )
    return [];
  const [summary, fix] = words(notice.count, notices);
  const [example] = notice.examples;
  return [
    {
      id: kind,
      status: kind === "worker-died" ? "fail" : "warn",
      summary: example ? `${summary}: ${example}` : `${summary}.`,
      evidence: notice,
      fix,
    },
  ];
}
