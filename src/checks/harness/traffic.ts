import type { Failure } from "../../core/failure.ts";
import type { NoticeKind } from "../../core/notice.ts";
import type { Allowance, Recording } from "../../http/recording.ts";
import type { Call } from "../../mcp/call.ts";

/** For one client. No check makes this many requests, so only a server can cause more. */
const MAX_RECORDINGS = 1000;
/** A request this small is kept even once the allowance is spent, as checks repeat such requests. */
const SMALL_CHARS = 4096;

/** What one client sent and was told. */
export interface Traffic {
  recordings: Recording[];
  notices: Partial<Record<NoticeKind, { count: number; example: string | undefined }>>;
}

/** The hooks that fill `watched`, within an allowance that all clients share. */
export const hooksFor = ({ recordings, notices }: Traffic, allowance: Allowance) => ({
  notify(kind: NoticeKind, example?: string): void {
    notices[kind] ??= { count: 0, example };
    notices[kind].count++;
  },
  tap(recording: Recording): void {
    const { body } = recording.request;
    const chars = body?.length ?? 0;
    recording.allowance = allowance;
    // Our answers show nothing, and a server that keeps asking would crowd out what does.
    const isAnswer = body?.includes('"method":') === false;
    if (isAnswer || recordings.length === MAX_RECORDINGS) return;
    if (chars > Math.max(SMALL_CHARS, allowance.chars)) return;
    allowance.chars -= chars;
    recordings.push(recording);
  },
});

/** The GET that a client holds open. */
export const streamOf = ({ recordings }: Traffic): Recording | undefined =>
  recordings.findLast(({ request }) => request.method === "GET");

/** The request that a failed handshake ended on. Detection's earlier guesses are refused too, and show nothing. */
export function refusedIn({ recordings }: Traffic, { status }: Failure): Recording | undefined {
  const alike = recordings.filter(
    (one) => one.status === status && one.request.method !== "DELETE",
  );
  return (
    alike.findLast(({ request }) => request.method === "POST") ?? alike.at(-1) ?? recordings.at(-1)
  );
}

export const carriesProgress = (recording: Recording | undefined): boolean =>
  /notifications\\?\/progress/.test(recording?.text ?? "");

/** The POST that carried a call. */
export const exchangeOf = (
  { recordings }: Traffic,
  { body }: Pick<Call, "body">,
): Recording | undefined => recordings.findLast(({ request }) => request.body === body);
