/** Every check, in the order of the report. */
export const CHECK_IDS = [
  "connect",
  "framing",
  "eras",
  "interop",
  "buffering",
  "idle-stream",
  "long-call",
  "idle-connection",
  "idle-session",
  "instances",
  "isolation",
  "concurrency",
  "limits",
  "notifications",
  "recovery",
  "resume",
  "auth",
  "cors",
] as const;

export type CheckId = (typeof CHECK_IDS)[number];
