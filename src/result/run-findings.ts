import type { Finding } from "../core/finding.ts";
import { NOTICE_KINDS, type NoticeKind } from "../core/notice.ts";
import { sum } from "../core/numbers.ts";
import { counted, formatCount, formatMs, formatShare } from "../core/units.ts";
import {
  judgeThreshold,
  longestOutageMs,
  type Measured,
  outageWords,
} from "../metrics/judge-threshold.ts";
import { lengthMs } from "../metrics/outages.ts";
import { countFailures, type Snapshot } from "../metrics/snapshot.ts";
import { parseThresholds, type Threshold } from "../metrics/threshold.ts";
import { judgeWindows } from "../metrics/window-watch.ts";
import type { TargetInfo } from "./schema.ts";

const MAX_OUTAGE_MS = 30_000;
const MAX_LOCKED_OUT_SHARE = 0.01;

/** The verdict's grounds: thresholds, availability, our own limits, and warnings. */
export function runFindings(
  thresholdIds: string[],
  overall: Measured,
  target: TargetInfo,
): Finding[] {
  const { snapshot, generator } = overall;
  const thresholds = parseThresholds(thresholdIds);
  const judged = thresholds.map((threshold) => {
    const { scope } = threshold;
    if (scope?.kind === "window") return judgeWindows(threshold, snapshot.windowTallies ?? []);
    // A plan of one call keeps no figures by flow, since they would be that call's.
    const named =
      scope &&
      (scope.kind === "flow" ? snapshot.flows : snapshot.steps).find(
        ({ name }) => name === scope.name,
      );
    const calls = named ?? overall.calls;
    return judgeThreshold(threshold, { ...overall, calls });
  });
  return [
    ...[...judged, availability(overall, thresholds)].map((one) =>
      snapshot.complete ? one : unproven(one),
    ),
    ...[generator.finding(), failedHandshakes(snapshot), lostSessions(overall)].filter(
      (one) => one !== undefined,
    ),
    ...NOTICE_KINDS.flatMap((kind) => noticed(kind, snapshot)).map((one) =>
      one.id === "unknown-id" && mayBeCrossed(overall, target) ? { ...one, ...CROSSED } : one,
    ),
  ];
}

export const unproven = (finding: Finding): Finding =>
  finding.status === "pass"
    ? { ...finding, status: "not-tested", summary: `${finding.summary} The run did not finish.` }
    : finding;

function availability({ snapshot, calls }: Measured, thresholds: Threshold[]): Finding {
  const outageMs = longestOutageMs(snapshot);
  const lockedOutShare = snapshot.lockedOutMs / Math.max(1, snapshot.clients * snapshot.durationMs);
  const evidence = { longestOutageMs: Math.round(outageMs), lockedOutShare };
  const finding = (status: Finding["status"], summary: string) => ({
    id: "availability",
    status,
    summary,
    evidence,
  });

  if (calls.ok === 0) {
    const reachedTarget = countFailures(calls.failures) > (calls.failures["not-sent"]?.count ?? 0);
    return finding(
      reachedTarget || snapshot.complete ? "fail" : "not-tested",
      "No call succeeded.",
    );
  }
  // A user's own `outage` threshold says how much downtime is acceptable.
  const usesDefaults = !thresholds.some(({ metric }) => metric.kind === "outage");
  const allowedLockoutShare =
    MAX_LOCKED_OUT_SHARE + (usesDefaults ? 0 : totalOutageShare(snapshot));
  const faults = [
    usesDefaults && outageMs >= MAX_OUTAGE_MS && `No call succeeded for ${formatMs(outageMs)}.`,
    lockedOutShare > allowedLockoutShare &&
      `Clients spent ${formatShare(lockedOutShare)} of their time without a session.`,
  ].filter(Boolean);
  if (faults.length > 0) return finding("fail", faults.join(" "));
  return finding("pass", `${outageWords(outageMs)}.`);
}

const totalOutageShare = ({ outages, durationMs }: Snapshot): number =>
  sum(outages.map(lengthMs)) / Math.max(1, durationMs);

function failedHandshakes({ handshakes }: Snapshot): Finding | undefined {
  const failed = countFailures(handshakes.failures);
  if (failed === 0) return undefined;
  const example = Object.values(handshakes.failures)[0]?.examples[0]?.message;
  return {
    id: "handshakes",
    status: "warn",
    summary: `${formatCount(failed)} of ${counted(failed + handshakes.ok, "handshake")} failed. The first: ${example}`,
    evidence: { failed },
  };
}

function lostSessions({ calls, snapshot }: Measured): Finding | undefined {
  const count = sum(
    [calls, snapshot.handshakes].map(({ failures }) => failures["session-lost"]?.count ?? 0),
  );
  if (count === 0) return undefined;
  return {
    id: "lost-sessions",
    status: "warn",
    summary: `${counted(count, "request")} reached a server that did not know their session.`,
    evidence: { count },
    fix: "`mcp-soak check` shows whether a balancer misroutes sessions or they expire.",
  };
}

/**
 * On legacy SSE, only the stream says whose reply it is, and every client uses the same ids. More
 * strays than calls given up on cannot all be late answers.
 */
function mayBeCrossed({ calls, snapshot }: Measured, { transport }: TargetInfo): boolean {
  const count = snapshot.notices["unknown-id"]?.count ?? 0;
  const givenUp = calls.cancelled + (calls.failures.timeout?.count ?? 0);
  return transport === "legacy-sse" && snapshot.clients > 1 && count > givenUp;
}

const CROSSED = {
  status: "fail",
  fix: "Clients may have taken each other's replies, so these latencies cannot be trusted. Send each reply once, and only on the stream of the client that asked.",
} as const;

const WARNINGS: Partial<
  Record<NoticeKind, (count: number, all: Snapshot["notices"]) => [summary: string, fix: string]>
> = {
  suspended: (count) => [
    `The generator was suspended ${counted(count, "time")}`,
    "Calls in flight then have no latency, and are not held against the target. The load that was due is missing.",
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
    "`mcp-soak check` finds out whether an idle limit cuts it.",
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
  "canned-answer": (count) => [
    `The server asked for input ${counted(count, "time")}; we declined elicitations and gave sampling a fixed text`,
    "A tool may do less work after such an answer than it would for a real user.",
  ],
};

function noticed(kind: NoticeKind, { notices, steps }: Snapshot): Finding[] {
  const notice = notices[kind];
  const words = WARNINGS[kind];
  if (notice === undefined || words === undefined) return [];
  // After a stall, a few streams of a sound server also end late.
  if (kind === "stream-left-open" && notice.count < sum(steps.map(({ ok }) => ok)) / 20) return [];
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
