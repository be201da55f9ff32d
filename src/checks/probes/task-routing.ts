import type { Failure } from "../../core/failure.ts";
import { range } from "../../core/numbers.ts";
import { counted } from "../../core/units.ts";
import { untilRouted } from "../../mcp/detect.ts";
import { isModern } from "../../mcp/protocol.ts";
import { taskIn, taskSpec, UNKNOWN_TASK } from "../../mcp/task.ts";
import { allowsTask } from "../../mcp/task-support.ts";
import type { CheckContext, ProbeClient } from "../harness/context.ts";
import { couldNotProbe, fail, type Judgement, pass } from "../harness/judgement.ts";
import type { ToolUse } from "../harness/plan.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { countLost, isMixed, type Routing } from "../judges/routing.ts";
import { clientsFor } from "./sample-size.ts";
import { specOf } from "./tool-call.ts";

/** For each task. Round robin shows at once, and a hash of the id shows over the tasks. */
const POLLS = 3;
/** Each task starts real work, so no more are made once this many polls have missed. */
const ENOUGH_LOST = 4;

/** Whether each poll found the task, and the first failure that says nothing either way. */
interface TriedTask {
  found: boolean[];
  failure: Failure | undefined;
}

/** Whether any instance knows a task that another began. Undefined if no named tool ran as one. */
export async function taskRouting(
  context: CheckContext,
  variant: ProtocolVariant,
): Promise<Judgement | undefined> {
  const { quick, echo, slow } = context.namedTools;
  const uses = [quick, echo, slow].filter((use) => use !== undefined);
  const toolOf = ({ name }: ToolUse) => variant.tools?.find((tool) => tool.name === name);
  for (const use of uses.filter((one) => allowsTask(toolOf(one), variant))) {
    const tried: TriedTask[] = [];
    const routing = () => tried.map(({ found }) => found);
    while (tried.length < clientsFor(context) && countLost(routing()) < ENOUGH_LOST) {
      const { value: client, failure } = await context.connect(variant, { freshConnections: true });
      const one = client ? await tryTask(context, client, use) : { found: [], failure };
      await client?.detector.close();
      if (one === undefined) break;
      tried.push(one);
      if (one.found.length === 0) break;
    }
    if (tried.length > 0) return judgeTasks(context, variant, tried);
  }
  return undefined;
}

/** Begins a task, polls it and cancels it. Undefined if the tool just answered. */
async function tryTask(
  context: CheckContext,
  { session, protocol }: ProbeClient,
  use: ToolUse,
): Promise<TriedTask | undefined> {
  // It is only declared, so that the session leaves the task to us.
  const plain = specOf(context, use);
  const params = isModern(protocol) ? plain.params : { ...plain.params, task: {} };
  const made = await untilRouted(() => session.ask({ ...plain, params, task: "declared" }));
  const task = made.result && taskIn(protocol, made.result);
  if (task === undefined) return made.failure && { found: [], failure: made.failure };
  const ttlMs = task.ttlMs ?? task.ttl;
  const expiresMs = made.releasedMs + (typeof ttlMs === "number" ? ttlMs : Infinity);
  const tried: TriedTask = { found: [], failure: undefined };
  for (const _ of range(POLLS)) {
    const { failure, endMs } = await session.ask(taskSpec("get", task.taskId));
    if (failure === undefined) tried.found.push(true);
    else if (failure.code === UNKNOWN_TASK && endMs < expiresMs) tried.found.push(false);
    else tried.failure ??= failure;
  }
  // A cancellation can miss the owner as a poll does.
  for (const _ of range(isMixed(tried.found) ? POLLS : 1))
    if (!(await session.ask(taskSpec("cancel", task.taskId))).failure) break;
  return tried;
}

function judgeTasks(
  context: CheckContext,
  variant: ProtocolVariant,
  tried: TriedTask[],
): Judgement {
  const routing: Routing = tried.map(({ found }) => found);
  const [lost, polls] = [countLost(routing), routing.flat().length];
  const tasks = counted(tried.length, "task");
  if (lost > 0)
    return fail(
      `${lost} of ${counted(polls, "poll")} of ${tasks} reached an instance that did not know the task.`,
      { pattern: "task-not-shared", lost, polls },
      `Keep tasks in a store that every instance reads, and write each before you return its id.${isModern(variant.protocol) ? " Hashing on Mcp-Name is not enough: the call that begins a task has the tool's name there." : ""}`,
    );
  const failure = tried.find((one) => one.failure)?.failure;
  return failure && 2 * polls <= POLLS * clientsFor(context)
    ? couldNotProbe(context, failure)
    : pass(`All ${counted(polls, "poll")} of ${tasks} found their task.`, { taskPolls: polls });
}
