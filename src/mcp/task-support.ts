// Which calls are sent as tasks. Before 2026-07-28 the client chooses, tool by tool. Since then it only says that it can follow one.
import type { Failure } from "../core/failure.ts";
import { valueAt } from "../core/json.ts";
import type { Tool } from "./lists.ts";
import { isModern, type Protocol, TASKS_EXTENSION } from "./protocol.ts";

export interface TaskServer {
  protocol: Protocol;
  offersTasks?: boolean | undefined;
}

const supportOf = (tool: Tool | undefined, { protocol }: TaskServer): unknown =>
  isModern(protocol) ? undefined : valueAt(tool, ["execution", "taskSupport"]);

export const needsTask = (tool: Tool | undefined, server: TaskServer): boolean =>
  supportOf(tool, server) === "required";

export const allowsTask = (tool: Tool | undefined, server: TaskServer): boolean =>
  server.offersTasks === true &&
  (isModern(server.protocol) || needsTask(tool, server) || supportOf(tool, server) === "optional");

/** `wanted` is what the step says, if anything. */
export const sendsAsTask = (
  tool: Tool | undefined,
  server: TaskServer,
  wanted?: boolean,
): boolean =>
  wanted ?? (isModern(server.protocol) ? allowsTask(tool, server) : needsTask(tool, server));

/** Why a step cannot have its way. */
export function taskProblem(tool: Tool, server: TaskServer, wanted?: boolean): string | undefined {
  if (wanted === false && needsTask(tool, server))
    return `"${tool.name}" runs only as a task, so its step cannot say task: false.`;
  if (isModern(server.protocol) || !sendsAsTask(tool, server, wanted) || allowsTask(tool, server))
    return undefined;
  return server.offersTasks
    ? `"${tool.name}" does not run as a task: it lists no execution.taskSupport. Take task: true off its step.`
    : `"${tool.name}" is to run as a task, but the server's capabilities have no tasks.requests.tools.call.`;
}

/** On 2026-07-28, only its refusal of a plain call shows that a tool needs a task. */
export const demandsTask = ({ data }: Failure): boolean =>
  valueAt(data, ["requiredCapabilities", "extensions", TASKS_EXTENSION]) !== undefined;
