/** Things worth telling the user that are no call's failure. */
export const NOTICE_KINDS = [
  "redirect",
  "stray-output",
  "unknown-id",
  "stray-error",
  "unanswered-request",
  "stream-left-open",
  "stream-dropped",
  "resumed",
  "suspended",
  "worker-died",
  "token-renewed",
  "token-failure",
  "lost-at-renewal",
  "warm-up-failure",
  "bunched-events",
  "canned-answer",
  "task-declined",
] as const;

export type NoticeKind = (typeof NOTICE_KINDS)[number];

/** The example may be the target's own text, secrets and all. */
export type Notify = (kind: NoticeKind, example?: string) => void;
