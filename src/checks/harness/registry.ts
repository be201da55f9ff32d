import type { CheckId } from "./ids.ts";

/** Each file exports `check`, and `waitsForHold` if it takes as long as --hold. */
export const CHECKS = {
  connect: () => import("../connect.ts"),
  framing: () => import("../framing.ts"),
  eras: () => import("../eras.ts"),
  buffering: () => import("../buffering.ts"),
  "idle-stream": () => import("../idle-stream.ts"),
  "long-call": () => import("../long-call.ts"),
  "idle-connection": () => import("../idle-connection.ts"),
  "idle-session": () => import("../idle-session.ts"),
  instances: () => import("../instances.ts"),
  isolation: () => import("../isolation.ts"),
  notifications: () => import("../notifications.ts"),
  recovery: () => import("../recovery.ts"),
  resume: () => import("../resume.ts"),
  auth: () => import("../auth.ts"),
  cors: () => import("../cors.ts"),
} satisfies Record<CheckId, unknown>;
