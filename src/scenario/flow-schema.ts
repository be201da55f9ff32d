import { z } from "zod";
import { GENERATORS } from "../core/generators.ts";
import { isObject } from "../core/json.ts";
import { formatCount } from "../core/units.ts";
import type { CallStep, Step } from "./plan.ts";
import { dotted, type Path } from "./problems.ts";
import { boolean, jsonObject, keys, Mistake, number, oneOf, parsed, span } from "./values.ts";

export const LISTS = {
  tools: "tools/list",
  prompts: "prompts/list",
  resources: "resources/list",
  templates: "resources/templates/list",
} as const;

export const variableName = z
  .string()
  .regex(/^[A-Za-z_][\w-]*$/, "must be a plain word")
  .refine(
    (name) => name !== "env" && !GENERATORS.has(name),
    "is the name of a built-in placeholder; choose another",
  );

/** It has to fit in a threshold's `{step:NAME}`. */
const label = z
  .string("must be a name")
  .trim()
  .regex(/^[^{}]+$/, "must be a name, without braces");

const pattern = parsed(z.string("must be a regular expression"), (source) => {
  try {
    return new RegExp(source).source;
  } catch (error) {
    return new Mistake((error as Error).message);
  }
});

/** What JSON would drop or change. An undefined property is the usual way to leave one out. */
function notJson(value: unknown, path: Path = []): Mistake | undefined {
  const refused = (what: string) =>
    new Mistake(
      `${path.length > 0 ? `${dotted(path)} ` : ""}is ${what}, which JSON cannot hold. Give text, a number, a boolean, null, a list or a plain object`,
    );
  if (value === null || typeof value === "string" || typeof value === "boolean") return undefined;
  if (typeof value === "number") return Number.isFinite(value) ? undefined : refused(`${value}`);
  if (typeof value !== "object")
    return refused(value === undefined ? "undefined" : `a ${typeof value}`);
  const prototype = Object.getPrototypeOf(value);
  if (!Array.isArray(value) && prototype !== null && Object.getPrototypeOf(prototype) !== null)
    return refused(`an instance of ${value.constructor?.name || "a class"}`);
  const entries = Array.isArray(value)
    ? value.entries()
    : Object.entries(value).filter(([, inner]) => inner !== undefined);
  for (const [key, inner] of entries) {
    const mistake = notJson(inner, [...path, key]);
    if (mistake) return mistake;
  }
  return undefined;
}

export const plainJson = parsed(jsonObject, (value) => notJson(value) ?? value);

const text = z.union([z.string(), z.number()]);

const expectSchema = keys({
  contains: z
    .union([z.array(text), text.transform((one) => [one])], "must be text, or a list of texts")
    .optional()
    .describe("Text that the result must hold"),
  equals: plainJson.optional().describe("Paths into the result, and their values"),
  matches: pattern
    .optional()
    .describe("A regular expression that some text of the result must match"),
  error: z
    .union([z.literal(true), z.number(), z.string()], "must be true, a code or some text")
    .optional()
    .describe("The call must fail in this way"),
  outputSchema: boolean.optional().describe("structuredContent must fit the tool's outputSchema"),
});

/** A whole JSON row may stand for all the arguments. */
export const argumentsSchema = parsed(z.unknown(), (value) => {
  if (typeof value === "string" && /^\$\{[^{}]+\}$/.test(value)) return value;
  const { data, error } = plainJson.safeParse(value);
  return data ?? new Mistake(error?.issues[0]?.message ?? "");
});

const callFields = {
  tool: z.string("must name a tool").min(1).optional().describe("Calls this tool"),
  read: z.string("must be a URI").optional().describe("Reads this resource"),
  prompt: z.string("must name a prompt").optional().describe("Gets this prompt"),
  list: oneOf(["tools", "prompts", "resources", "templates"])
    .optional()
    .describe("Lists these, page by page"),
  method: z
    .string("must name a method")
    .regex(/^[!-~]+$/, "must name a method")
    .optional()
    .describe("Sends any other request"),
  name: label.optional().describe("The step's name in figures and thresholds"),
  args: argumentsSchema.optional().describe("For a tool or a prompt"),
  checkArgs: boolean.optional().describe("False sends arguments that the tool's schema refuses"),
  task: boolean.optional().describe("Whether to ask that the tool run as a task"),
  params: plainJson.optional().describe("For a method"),
  capture: z
    .record(variableName, z.string("must be a path, such as structuredContent.id"), {
      error: (issue) =>
        issue.code === "invalid_key" ? issue.issues[0]?.message : "must map names to paths",
    })
    .optional(),
  expect: expectSchema.optional(),
};
const callKeys = keys(callFields);

/** One flow then takes no more than a tenth of the calls that may be in flight by default. */
const MAX_PARALLEL_CALLS = 1000;

const KINDS = ["tool", "read", "prompt", "list", "method"] as const;

/** The name that a step goes by, as far as it can be told from one that may hold mistakes. */
export function nameOfStep(step: unknown): string | undefined {
  if (!isObject(step)) return undefined;
  const listed = Object.entries(LISTS).find(([kind]) => kind === step.list)?.[1];
  const names = [
    step.name,
    step.tool,
    step.prompt,
    step.method,
    listed,
    "read" in step && "resources/read",
  ];
  return names.find((name) => typeof name === "string")?.trim();
}

function toCall(given: z.output<typeof callKeys>): CallStep | Mistake {
  const { tool, read, prompt, list, method = "", args, params, capture, expect, task } = given;
  const kinds = KINDS.filter((kind) => given[kind] !== undefined);
  if (kinds.length !== 1)
    return new Mistake(`a step needs exactly one of ${KINDS.join(", ")}, think or parallel`);
  if (args !== undefined && tool === undefined && prompt === undefined)
    return new Mistake("only a tool or a prompt takes args; a method takes params");
  if (params !== undefined && method === "")
    return new Mistake("only a method takes params; a tool takes args");
  if (method === "tools/call")
    return new Mistake("call a tool with tool: NAME, so that it can be checked first");
  if (/^(initialize$|notifications\/|subscriptions\/listen$)/.test(method))
    return new Mistake(`${method} cannot be a step, as it is not a call that can be repeated`);
  if (expect?.outputSchema && tool === undefined)
    return new Mistake("only a tool has an outputSchema");
  if (task !== undefined && tool === undefined) return new Mistake("only a tool runs as a task");

  const step = { name: nameOfStep(given) ?? "", capture, expect, checkArgs: given.checkArgs };
  if (tool !== undefined)
    return { ...step, task, method: "tools/call", params: { name: tool, arguments: args ?? {} } };
  if (prompt !== undefined)
    return { ...step, method: "prompts/get", params: { name: prompt, arguments: args ?? {} } };
  if (read !== undefined) return { ...step, method: "resources/read", params: { uri: read } };
  return list
    ? { ...step, method: LISTS[list], params: {}, paged: true }
    : { ...step, method, params: params ?? {} };
}

const stepKeys = keys({
  ...callFields,
  think: span.optional().describe("Pauses, for a fixed time or one such as 200ms..1s"),
  parallel: z
    .array(parsed(callKeys, toCall), "must be a list of calls")
    .min(1, "needs a call")
    .max(MAX_PARALLEL_CALLS, `can hold up to ${formatCount(MAX_PARALLEL_CALLS)} calls`)
    .optional()
    .describe("Makes these calls at once"),
});

const stepSchema = parsed(stepKeys, ({ think, parallel, ...call }): Step | Mistake => {
  if (think === undefined && parallel === undefined) return toCall(call);
  if (Object.keys(call).length > 0 || (think && parallel))
    return new Mistake("think and parallel each stand alone in their step");
  return think ? { thinkMs: think } : { parallel: parallel ?? [] };
});

export const flowFields = {
  name: label.optional(),
  weight: number(0, 1e9).default(1).describe("How often it is chosen, relative to the other flows"),
  steps: z
    .array(stepSchema, "must be a list of steps")
    .refine((steps) => steps.some((step) => !("thinkMs" in step)), "needs at least one call"),
};
