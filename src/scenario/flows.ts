import { z } from "zod";
import { type JsonObject, valueAt } from "../core/json.ts";
import { argumentsSchema, flowFields, nameOfStep } from "./flow-schema.ts";
import type { Flow } from "./plan.ts";
import type { Problems } from "./problems.ts";
import { callsIn, listAt } from "./references.ts";
import { keys } from "./values.ts";

const toolSchema = z.string("must name a tool").min(1, "must name a tool").optional();

const flowsSchema = z
  .array(keys({ ...flowFields, target: z.unknown().optional() }), "must be a list of flows")
  .min(1, "needs a flow");

/** What figures are kept by: each step's name once, and the flows' names in their order. */
export type Names = Record<"step" | "flow", string[]>;

/** From the scenario as it is written, so that thresholds can be checked whatever else is wrong. */
export function namesIn(scenario: JsonObject): Names {
  const flows = listAt(scenario, "flows");
  const only = [typeof scenario.tool === "string" ? scenario.tool : "tools/list"];
  if (flows.length === 0) return { step: only, flow: only };
  const steps = flows.map((flow) =>
    listAt(flow, "steps").flatMap((step) =>
      callsIn(step, []).flatMap(([call]) => nameOfStep(call) ?? []),
    ),
  );
  // A flow with no name of its own goes by its first step's.
  const taken = new Set<string>();
  const flow = steps.map(([first = "flow"], index) => {
    const given = valueAt(flows[index], ["name"]);
    const name = taken.has(first) ? `${first}-${index + 1}` : first;
    taken.add(first);
    return typeof given === "string" ? given.trim() : name;
  });
  return { step: [...new Set(steps.flat())], flow };
}

export function readFlows(
  scenario: JsonObject,
  names: string[],
  problems: Problems,
): Flow[] | undefined {
  if (scenario.args !== undefined && scenario.tool === undefined)
    problems.add(["args"], "name the tool that takes them");
  if (scenario.flows === undefined) return [onlyFlow(scenario, problems)];
  if (scenario.tool !== undefined)
    problems.add(["tool"], "cannot be given together with flows; make it a step of one");
  for (const [index, name] of names.entries()) {
    if (names.indexOf(name) < index)
      problems.add(["flows", index, "name"], `another flow is already called "${name}"`);
  }
  const flows = problems.parse(flowsSchema, scenario.flows, ["flows"]);
  if (flows?.every(({ weight }) => weight === 0))
    problems.add(["flows"], "every weight is 0, so nothing would run");
  return flows?.map(({ weight, steps }, index) => ({ name: names[index] ?? "", weight, steps }));
}

function onlyFlow(scenario: JsonObject, problems: Problems): Flow {
  const tool = problems.parse(toolSchema, scenario.tool, ["tool"]);
  const args = problems.parse(argumentsSchema, scenario.args ?? {}, ["args"]);
  const name = tool ?? "tools/list";
  const step =
    tool === undefined
      ? { name, method: name, params: {} }
      : { name, method: "tools/call", params: { name, arguments: args } };
  return { name, weight: 1, steps: [step] };
}
