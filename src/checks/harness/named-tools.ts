import { StartError } from "../../core/start-error.ts";
import type { Tool } from "../../mcp/lists.ts";
import { needsTask } from "../../mcp/task-support.ts";
import { argumentsOf, callProblems, requiredOf, typesOf } from "../../mcp/tools.ts";
import { beatMs } from "../probes/lifetimes.ts";
import type { Harness } from "./harness.ts";
import { LIST_CHARS, notTested } from "./judgement.ts";
import type { NamedTools, ToolUse } from "./plan.ts";
import type { ProtocolVariant } from "./variants.ts";

/** The tools that the checks may call. One that cannot work is the user's mistake. */
export function toolsToCall(
  { plan, secrets }: Harness,
  variant: ProtocolVariant | undefined,
  isBuiltIn: boolean,
): NamedTools {
  const named: NamedTools = {
    ...(isBuiltIn && builtInTools(plan.holdMs)),
    ...Object.fromEntries(Object.entries(plan.tools).filter(([, use]) => use !== undefined)),
  };
  if (variant?.tools === undefined) return named;
  const { tools } = variant;
  if (named.echo) named.echo = withStringArgument(named.echo, tools);
  const problems = Object.values(named).flatMap(
    ({ name, args }: ToolUse) => callProblems(name, args, tools, undefined).problems,
  );
  if (problems.length === 0) return named;
  throw new StartError(
    [...new Set(problems)].map((text) => secrets.excerpt(text, LIST_CHARS)).join("\n"),
  );
}

export const ONLY_A_TASK = notTested(
  "The slow tool runs only as a task, which holds no stream open.",
  "Name one that takes a plain call with --slow-tool.",
);

/** A task's exchanges are all short, so it would pass any test of a stream. */
export function withoutTaskTools(named: NamedTools, variants: ProtocolVariant[]): NamedTools {
  const isTaskOnly = ({ name }: ToolUse) =>
    variants.some((one) => one.tools?.some((tool) => tool.name === name && needsTask(tool, one)));
  return Object.fromEntries(Object.entries(named).filter(([, use]) => !isTaskOnly(use)));
}

const builtInTools = (holdMs: number): NamedTools => ({
  slow: { name: "progress", args: { steps: 4, intervalMs: 500 } },
  long: {
    name: "progress",
    args: { steps: Math.ceil(holdMs / beatMs(holdMs)), intervalMs: beatMs(holdMs) },
  },
  echo: { name: "echo", args: {} },
  notify: { name: "notify", args: {} },
});

/** Finds the argument that an echo tool returns: its first string, a required one if there is any. */
function withStringArgument({ name }: ToolUse, tools: Tool[]): ToolUse {
  const tool = tools.find((one) => one.name === name);
  if (tool === undefined) return { name, args: {} };
  const argument = [...requiredOf(tool), ...Object.keys(argumentsOf(tool))].find((key) =>
    typesOf(tool, key).includes("string"),
  );
  if (argument === undefined)
    throw new StartError(`--echo-tool: "${name}" takes no string argument.`);
  return { name, args: { [argument]: "mcp-soak" } };
}
