import { z } from "zod";
import { isObject, nestsDeeperThan } from "../core/json.ts";
import { answersSchema } from "./answers-schema.ts";
import { readTables, sourceFields } from "./data/tables.ts";
import { argumentsSchema, flowFields, variableName } from "./flow-schema.ts";
import { namesIn, readFlows } from "./flows.ts";
import { loadInputSchema } from "./load-schema.ts";
import { expand, variablesIn } from "./placeholders.ts";
import type { Plan } from "./plan.ts";
import { dotted, type Locate, Problems, refuse } from "./problems.ts";
import { profilesSchema, withProfiles } from "./profiles.ts";
import { checkReferences } from "./references.ts";
import { watchSchema, withSoakDefaults } from "./soak-schema.ts";
import { targetSchema } from "./target-schema.ts";
import { resolveTargets } from "./targets.ts";
import { readThresholds } from "./thresholds.ts";
import { keys, MAX_NESTING } from "./values.ts";

/** Each name has histograms of its own, and a row in every report. */
const MAX_NAMES = 200;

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
  profiles: profilesSchema.optional().describe("Clients of your own, or changes to the named ones"),
  assert: z.array(z.string()).optional().describe("Thresholds, such as p99 < 500ms"),
  answers: answersSchema.optional().describe("What to say when the server asks"),
  watch: watchSchema.optional().describe("Where to read the server's use of resources"),
  tool: z.string().optional().describe("Short for one flow of one call"),
  args: argumentsSchema.optional(),
  $schema: z.string().optional(),
});

/** What a user asks for: a scenario file's content, or the flags in the same words. */
export type Scenario = z.input<typeof scenarioSchema>;

const outline = keys(
  Object.fromEntries(Object.keys(scenarioSchema.shape).map((key) => [key, z.unknown().optional()])),
);

/** Checks a scenario and reads its data, or refuses it with all of its mistakes. Relative paths start at `folder`. */
export function toPlan(
  given: unknown,
  locate: Locate = dotted,
  folder = ".",
  isSoak = false,
): Plan {
  const problems = new Problems(locate);
  const { flows, watch, flowTargets, ...rest } = problems.settle(
    checkScenario(given, problems, folder, isSoak),
  );
  return {
    ...rest,
    isSoak,
    watch:
      isSoak || [watch.serverMetrics, watch.gauges, watch.pids].flat().length > 0
        ? watch
        : undefined,
    flows: flows.map((flow, index) => ({ ...flow, target: flowTargets[index] })),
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
  const names = namesIn(scenario);
  if (names.step.length + names.flow.length > MAX_NAMES)
    throw refuse([`The scenario has over ${MAX_NAMES} names of steps and flows.`]);

  problems.parse(outline, scenario);
  const tables = readTables(scenario, checkReferences(scenario, problems), problems, folder);
  const plain = problems.parse(loadInputSchema, expand(scenario.load ?? {}), ["load"]);
  const load = withProfiles(plain, scenario, problems);
  const flows = readFlows(scenario, names.flow, problems);
  return {
    ...resolveTargets(scenario, { problems, folder, tables, clients: load?.clients ?? 1 }),
    load,
    flows,
    data: tables,
    variables: variablesIn([flows, scenario.answers]),
    answers: problems.parse(answersSchema, expand(scenario.answers ?? {}), ["answers"]),
    watch: problems.parse(watchSchema, expand(scenario.watch ?? {}), ["watch"]),
    ...readThresholds(scenario.assert, names, load?.stopEarly, problems),
  };
}
