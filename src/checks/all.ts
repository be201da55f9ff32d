import type { CheckId } from "../scenario/check-plan.ts";
import { auth } from "./auth.ts";
import { buffering } from "./buffering.ts";
import type { Check } from "./check.ts";
import { connect } from "./connect.ts";
import { cors } from "./cors.ts";
import { eras } from "./eras.ts";
import { framing } from "./framing.ts";
import { idleConnection } from "./idle-connection.ts";
import { idleSession } from "./idle-session.ts";
import { idleStream } from "./idle-stream.ts";
import { instances } from "./instances.ts";
import { isolation } from "./isolation.ts";
import { longCall } from "./long-call.ts";
import { notifications } from "./notifications.ts";
import { recovery } from "./recovery.ts";
import { resume } from "./resume.ts";

export const CHECKS: Record<CheckId, Check> = {
  connect,
  framing,
  eras,
  buffering,
  "idle-stream": idleStream,
  "long-call": longCall,
  "idle-connection": idleConnection,
  "idle-session": idleSession,
  instances,
  isolation,
  notifications,
  recovery,
  resume,
  auth,
  cors,
};
