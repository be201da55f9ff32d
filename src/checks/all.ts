/** Every check, in the order of the report. Each file exports `check`, and `holds` if it waits for --hold. */
export const CHECKS = {
  connect: () => import("./connect.ts"),
  framing: () => import("./framing.ts"),
  eras: () => import("./eras.ts"),
  buffering: () => import("./buffering.ts"),
  "idle-stream": () => import("./idle-stream.ts"),
  "long-call": () => import("./long-call.ts"),
  "idle-connection": () => import("./idle-connection.ts"),
  "idle-session": () => import("./idle-session.ts"),
  instances: () => import("./instances.ts"),
  isolation: () => import("./isolation.ts"),
  notifications: () => import("./notifications.ts"),
  recovery: () => import("./recovery.ts"),
  resume: () => import("./resume.ts"),
  auth: () => import("./auth.ts"),
  cors: () => import("./cors.ts"),
};

export type CheckId = keyof typeof CHECKS;
export const CHECK_IDS = Object.keys(CHECKS) as [CheckId, ...CheckId[]];
