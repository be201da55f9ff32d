import type { JsonObject } from "../core/json.ts";
import { nestsDeeperThan } from "../core/json.ts";
import { range } from "../core/numbers.ts";
import { schemaChecker } from "../mcp/schema.ts";
import { allowsTask, sendsAsTask, taskProblem } from "../mcp/task-support.ts";
import { callProblems, MAX_SCHEMA_DEPTH } from "../mcp/tools.ts";
import type { Plan } from "../scenario/plan.ts";
import type { Scope } from "../scenario/templates.ts";
import type { Secrets } from "../secrets/secrets.ts";
import type { ReadyCall, ReadyFlow } from "./script.ts";
import { Script, type Server } from "./script.ts";

/** A captured value is not known until the run, so this stands in for it. */
const STAND_IN = "<captured>";
/** How many runs of each flow have their arguments checked against the tool's schema. */
const REHEARSED_FLOWS = 20;

/** The calls of one flow as they would be sent, with no server. */
export function rehearse(
  { steps }: ReadyFlow,
  flowNumber: number,
  clients: number,
): { call: ReadyCall; params: JsonObject }[] {
  const scope: Scope = {
    flowNumber,
    clientNumber: flowNumber % clients,
    captured: undefined,
    standIn: STAND_IN,
  };
  return steps.flatMap(({ calls }) =>
    calls.map((call) => ({ call, params: call.request(scope).spec.params ?? {} })),
  );
}

/** What is wrong with a plan's calls, and what is only odd, by the tools that its servers list. */
export function checkCalls(plan: Plan, servers: Server[], secrets: Secrets) {
  // A tool that cannot be called must not be compiled either: its schema may be anything.
  const usable = servers.map(({ tools, ...server }) => ({
    ...server,
    tools: tools.filter((tool) => !nestsDeeperThan(MAX_SCHEMA_DEPTH, tool)),
  }));
  const script = new Script(plan, usable, secrets);
  if (script.templates.problems.size > 0)
    return { problems: [...script.templates.problems], oddities: [], couldBeTasks: [] };
  const [problems, oddities, couldBeTasks] = [
    new Set<string>(),
    new Set<string>(),
    new Set<string>(),
  ];
  for (const flow of script.flows) {
    const server = servers[flow.targetIndex] as Server;
    const { tools, protocol } = server;
    for (const { call, params } of range(REHEARSED_FLOWS).flatMap((flowNumber) =>
      rehearse(flow, flowNumber, plan.load.clients),
    )) {
      // A step that expects an error may send bad arguments on purpose.
      const { method, expect, checkArgs = expect?.error === undefined } = call.step;
      if (method !== "tools/call") continue;
      const checked = callProblems(
        String(params.name),
        checkArgs ? params.arguments : undefined,
        tools,
        protocol,
        STAND_IN,
      );
      for (const problem of checked.problems) problems.add(problem);
      for (const oddity of checked.warnings) oddities.add(oddity);
      const { tool } = checked;
      const noTask = tool && taskProblem(tool, server, call.step.task);
      if (noTask) problems.add(noTask);
      const isMissed = allowsTask(tool, server) && !sendsAsTask(tool, server);
      if (isMissed && call.step.task === undefined) couldBeTasks.add(String(params.name));
      if (
        expect?.outputSchema &&
        checked.tool &&
        schemaChecker(checked.tool.outputSchema)({}) === undefined
      ) {
        problems.add(
          `"${params.name}" has no outputSchema that we can read, so the step cannot expect it.`,
        );
      }
    }
  }
  return { problems: [...problems], oddities: [...oddities], couldBeTasks: [...couldBeTasks] };
}
