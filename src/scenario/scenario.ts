import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { isObject, type JsonObject, nestsDeeperThan, valueAt } from "../core/json.ts";
import { didYouMean } from "../core/suggest.ts";
import { parseThreshold, type Threshold, withDefaults } from "../metrics/threshold.ts";
import { answersSchema } from "./answers-schema.ts";
import { argumentsSchema, flowFields, nameOfStep, variableName } from "./flow-schema.ts";
import { loadInputSchema } from "./load-schema.ts";
import { expand, variablesIn } from "./placeholders.ts";
import type { Flow, Plan } from "./plan.ts";
import { dotted, type Locate, Problems, refuse } from "./problems.ts";
import { callsIn, checkReferences, listAt } from "./references.ts";
import { watchSchema, withSoakDefaults } from "./soak-schema.ts";
import { readTables, sourceFields } from "./tables.ts";
import { targetSchema } from "./target-schema.ts";
import { resolveTarget } from "./targets.ts";
import { keys, MAX_NESTING } from "./values.ts";

const MAX_STEP_NAMES = 200;

const anyTarget = z.union([z.string(), targetSchema]);

/** The whole form, for editors and types. `toPlan` checks it part by part. */
export const scenarioSchema = keys({
  target: anyTarget.optional().describe("The server: its URL, or a map"),
  load: loadInputSchema.optional(),
  flows: z
    .array(
      keys({
        ...flowFields,
        target: anyTarget
          .optional()
          .describe("In place of the scenario's; a path such as /sse keeps its settings"),
      }),
    )
    .optional(),
  data: z
    .record(variableName, z.union([z.string(), sourceFields]))
    .optional()
    .describe("Files whose columns placeholders can read"),
  assert: z.array(z.string()).optional().describe("Thresholds, such as p99 < 500ms"),
  answers: answersSchema.optional().describe("What to say when the server asks"),
  watch: watchSchema.optional().describe("Where a soak reads the server's use of resources"),
  tool: z.string().optional().describe("Short for one flow of one call"),
  args: argumentsSchema.optional(),
  $schema: z.string().optional(),
});

/** What a user asks for: a scenario file's content, or the flags in the same words. */
export type Scenario = z.input<typeof scenarioSchema>;

const outline = keys(
  Object.fromEntries(Object.keys(scenarioSchema.shape).map((key) => [key, z.unknown().optional()])),
);
const flowsSchema = z
  .array(keys({ ...flowFields, target: z.unknown().optional() }), "must be a list of flows")
  .min(1, "needs a flow");

/** Checks a scenario and reads its data, or refuses it with all of its mistakes. Relative paths start at `folder`. */
export function toPlan(
  given: unknown,
  locate: Locate = dotted,
  folder = ".",
  isSoak = false,
): Plan {
  const problems = new Problems(locate);
  const { flows, watch, targets, ...rest } = problems.settle(
    checkScenario(given, problems, folder, isSoak),
  );
  return {
    ...rest,
    watch: isSoak ? watch : undefined,
    flows: flows.map((flow, index) => ({ ...flow, target: targets[index] })),
  };
}

/** The parts of a plan. One that `problems` has heard of may be missing. */
export function checkScenario(given: unknown, problems: Problems, folder: string, isSoak: boolean) {
  if (!isObject(given))
    throw refuse(["A scenario is a map with keys such as target, load and flows."]);
  if (nestsDeeperThan(MAX_NESTING + 8, given))
    throw refuse([`The scenario nests deeper than ${MAX_NESTING} levels.`]);
  // In YAML, a key with nothing after it is null.
  const written = Object.fromEntries(
    Object.entries(given).filter(([, value]) => (value ?? undefined) !== undefined),
  );
  const scenario = isSoak ? withSoakDefaults(written) : written;
  problems.parse(outline, scenario);
  const tables = readTables(scenario, checkReferences(scenario, problems), problems, folder);
  const context = { problems, folder, tables };
  const load = problems.parse(loadInputSchema, expand(scenario.load ?? {}), ["load"]);
  const clients = load?.clients ?? 1;

  const ownTargets = listAt(scenario, "flows").map((flow) => valueAt(flow, ["target"]));
  const needsMain =
    scenario.target !== undefined || ownTargets.length === 0 || ownTargets.includes(undefined);
  const main = needsMain
    ? resolveTarget(scenario.target ?? {}, ["target"], clients, context)
    : undefined;
  const targets = ownTargets.map((one, index) =>
    one === undefined
      ? undefined
      : resolveTarget(one, ["flows", index, "target"], clients, context, main),
  );
  // Flows that name the same server share their clients.
  const shared = targets.map(
    (one) => one && [main, ...targets].find((other) => isDeepStrictEqual(other, one)),
  );

  const flows = readFlows(scenario, problems);
  return {
    target: main ?? targets[0],
    targets: shared.map((one) => (one === main ? undefined : one)),
    load,
    flows,
    data: tables,
    variables: variablesIn([flows, scenario.answers]),
    answers: problems.parse(answersSchema, expand(scenario.answers ?? {}), ["answers"]),
    watch: problems.parse(watchSchema, expand(scenario.watch ?? {}), ["watch"]),
    thresholds: readThresholds(scenario, problems),
  };
}

/** A flow with no name of its own goes by its first step's. */
function flowNames(scenario: JsonObject): string[] {
  const flows = listAt(scenario, "flows");
  const firsts = flows.map((flow) => stepNamesOf(flow)[0] ?? "flow");
  return flows.map((flow, index) => {
    const name = valueAt(flow, ["name"]);
    const first = firsts[index] ?? "";
    return typeof name === "string"
      ? name.trim()
      : firsts.indexOf(first) === index
        ? first
        : `${first}-${index + 1}`;
  });
}

const stepNamesOf = (flow: unknown): string[] =>
  listAt(flow, "steps").flatMap((step) =>
    callsIn(step, []).flatMap(([call]) => nameOfStep(call) ?? []),
  );

function readFlows(scenario: JsonObject, problems: Problems): Flow[] | undefined {
  if (scenario.args !== undefined && scenario.tool === undefined)
    problems.add(["args"], "name the tool that takes them");
  if (scenario.flows === undefined) {
    const tool = problems.parse(
      z.string("must name a tool").min(1, "must name a tool").optional(),
      scenario.tool,
      ["tool"],
    );
    const args = problems.parse(argumentsSchema, scenario.args ?? {}, ["args"]);
    const name = tool ?? "tools/list";
    const step =
      tool === undefined
        ? { name, method: name, params: {} }
        : { name, method: "tools/call", params: { name, arguments: args } };
    return [{ name, weight: 1, steps: [step] }];
  }
  if (scenario.tool !== undefined)
    problems.add(["tool"], "is short for one flow, so it cannot stand beside flows");
  const names = flowNames(scenario);
  for (const [index, name] of names.entries()) {
    if (names.indexOf(name) < index)
      problems.add(["flows", index, "name"], `another flow is already called "${name}"`);
  }
  const flows = problems.parse(flowsSchema, scenario.flows, ["flows"]);
  if (flows?.every(({ weight }) => weight === 0))
    problems.add(["flows"], "every weight is 0, so nothing would run");
  return flows?.map(({ weight, steps }, index) => ({ name: names[index] ?? "", weight, steps }));
}

function readThresholds(scenario: JsonObject, problems: Problems): string[] {
  const only = [typeof scenario.tool === "string" ? scenario.tool : "tools/list"];
  const flows = listAt(scenario, "flows");
  const known = {
    step: flows.length > 0 ? [...new Set(flows.flatMap(stepNamesOf))] : only,
    flow: flows.length > 0 ? flowNames(scenario) : only,
  };
  if (known.step.length + known.flow.length > MAX_STEP_NAMES)
    problems.add(["flows"], `has over ${MAX_STEP_NAMES} names of steps and flows`);
  const list = z.array(
    z.unknown(),
    "must be a list of thresholds, each on a line that starts with -",
  );
  const thresholds = (
    problems.parse(list, expand(scenario.assert ?? []), ["assert"]) ?? []
  ).flatMap((text, index): Threshold[] => {
    const read =
      typeof text === "string"
        ? parseThreshold(text)
        : 'write it as text, with no space after a colon, as in "p99{step:search} < 1s"';
    const mistake = (words: string) =>
      problems.add(["assert", index], typeof text === "string" ? `"${text}": ${words}` : words) ??
      [];
    if (typeof read === "string") return mistake(read);
    const { scope } = read;
    if (scope === undefined || scope.kind === "window" || known[scope.kind].includes(scope.name))
      return [read];
    return mistake(
      `there is no ${scope.kind} "${scope.name}".${didYouMean(scope.name, known[scope.kind]) || ` There are: ${known[scope.kind].join(", ")}.`}`,
    );
  });
  if (
    valueAt(scenario, ["load", "stopEarly"]) &&
    !thresholds.some(({ scope }) => scope?.kind === "window")
  ) {
    problems.add(
      ["load", "stopEarly"],
      'needs a threshold on each window, such as "errors{window:30s} < 20%"',
    );
  }
  return [...new Set(withDefaults(thresholds, known.step).map(({ id }) => id))];
}
