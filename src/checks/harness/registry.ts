import type { CheckContext } from "./context.ts";
import type { CheckId } from "./ids.ts";
import type { Conclusion, Judgement } from "./judgement.ts";

interface CheckFile {
  check(context: CheckContext): Promise<Judgement | Conclusion>;
  /** It takes as long as --hold. */
  waitsForHold?: boolean;
  /** What it must try before any check runs, because it would disturb them or they it. */
  prepare?(context: CheckContext): Promise<unknown>;
}

export const CHECKS: Record<CheckId, () => Promise<CheckFile>> = {
  connect: () => import("../connect.ts"),
  framing: () => import("../framing.ts"),
  eras: () => import("../eras.ts"),
  interop: () => import("../interop.ts"),
  buffering: () => import("../buffering.ts"),
  "idle-stream": () => import("../idle-stream.ts"),
  "long-call": () => import("../long-call.ts"),
  "idle-connection": () => import("../idle-connection.ts"),
  "idle-session": () => import("../idle-session.ts"),
  instances: () => import("../instances.ts"),
  isolation: () => import("../isolation.ts"),
  concurrency: () => import("../concurrency.ts"),
  limits: () => import("../limits.ts"),
  notifications: () => import("../notifications.ts"),
  recovery: () => import("../recovery.ts"),
  resume: () => import("../resume.ts"),
  auth: () => import("../auth.ts"),
  cors: () => import("../cors.ts"),
};
