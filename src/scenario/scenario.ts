import { z } from "zod";
import { StartError } from "../core/start-error.ts";
import { didYouMean } from "../core/suggest.ts";
import { parseThreshold, withDefaults } from "../metrics/threshold.ts";
import { loadInputSchema } from "./load-schema.ts";
import type { Plan, Step } from "./plan.ts";
import { targetSchema } from "./target-schema.ts";
import { jsonObject, keys, Mistake, parsed } from "./values.ts";

const threshold = parsed(z.string(), (text) => {
  const read = parseThreshold(text);
  return typeof read === "string" ? new Mistake(`"${text}": ${read}`) : read;
});

const scenarioSchema = keys({
  target: targetSchema,
  load: loadInputSchema.prefault({}),
  tool: z.string().min(1, "must name a tool").optional(),
  args: jsonObject.optional(),
  assert: z.array(threshold).default([]),
});

/** What a user asks for, in the words of the flags. */
export type Scenario = z.input<typeof scenarioSchema>;

/** Says where a value came from, such as the flag that gave it. */
export type Locate = (path: PropertyKey[]) => string;

export const dotted: Locate = (path) => path.join(".");

export const refuse = (problems: string[]): StartError => new StartError(problems.join("\n"));

/** The checked value, or a refusal that lists every mistake. */
export function check<Schema extends z.ZodType>(schema: Schema, input: unknown, locate: Locate) {
  const { data, error } = schema.safeParse(input);
  if (error === undefined) return data as z.output<Schema>;
  throw refuse(
    error.issues.map(({ path, message }) => [locate(path), message].filter(Boolean).join(": ")),
  );
}

export function toPlan(scenario: unknown, locate: Locate = dotted): Plan {
  const { target, load, tool, args, assert } = check(scenarioSchema, scenario, locate);
  const step: Step =
    tool === undefined
      ? { name: "tools/list", method: "tools/list", params: {} }
      : { name: tool, method: "tools/call", params: { name: tool, arguments: args ?? {} } };

  const problems = assert.flatMap(({ id, step: name = step.name }, index) =>
    name === step.name
      ? []
      : `${locate(["assert", index])}: "${id}": there is no step "${name}".${didYouMean(name, [step.name])}`,
  );
  if (tool === undefined && args !== undefined)
    problems.push(`${locate(["args"])}: name the tool that takes them`);
  if (problems.length > 0) throw refuse(problems);

  const thresholds = [...new Set(withDefaults(assert, [step.name]).map(({ id }) => id))];
  return { target, load, flows: [{ name: step.name, steps: [step] }], thresholds };
}
