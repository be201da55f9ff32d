import { z } from "zod";
import type { JsonObject } from "../../core/json.ts";
import type { Limits } from "../../mcp/endpoint.ts";
import type { Target } from "../../mcp/target.ts";
import { plainJson } from "../../scenario/flow-schema.ts";
import { limitFields } from "../../scenario/load-schema.ts";
import { check, dotted, type Locate, refuse } from "../../scenario/problems.ts";
import { httpUrl, targetSchema } from "../../scenario/target-schema.ts";
import { duration, keys, oneOf, wholeNumber } from "../../scenario/values.ts";
import { CHECK_IDS, type CheckId } from "./ids.ts";

const toolName = z.string().min(1, "must name a tool").optional();

const optionsSchema = keys({
  target: z.preprocess(
    (given: string | z.input<typeof targetSchema>) =>
      typeof given === "string" ? { url: given } : given,
    targetSchema,
  ),
  only: z.array(oneOf(CHECK_IDS)).min(1, "must name a check").optional(),
  hold: duration(500, 12 * 3600e3).prefault("70s"),
  slowTool: toolName,
  slowArgs: plainJson.optional(),
  longArgs: plainJson.optional(),
  echoTool: toolName,
  notifyTool: toolName,
  notifyArgs: plainJson.optional(),
  tool: toolName,
  args: plainJson.optional(),
  direct: httpUrl.optional(),
  origin: httpUrl.optional(),
  expectInstances: wholeNumber(1, 100).optional(),
  ...limitFields,
});

export type CheckOptions = z.input<typeof optionsSchema>;

export interface ToolUse {
  name: string;
  args: JsonObject;
}

/** The only tools that a check may call. */
export interface NamedTools {
  /** Reports progress for a few seconds. */
  slow?: ToolUse | undefined;
  /** Runs for about as long as the hold. */
  long?: ToolUse | undefined;
  /** Returns its string argument. */
  echo?: ToolUse | undefined;
  /** Makes a change that listeners are told of. */
  notify?: ToolUse | undefined;
  /** Quick and safe to repeat; it may ask for input. */
  quick?: ToolUse | undefined;
}

export interface CheckPlan extends Limits {
  target: Target;
  only: CheckId[] | undefined;
  holdMs: number;
  tools: NamedTools;
  /** The same server without the proxy. */
  direct: string | undefined;
  origin: string | undefined;
  expectInstances: number | undefined;
}

/** `target` is one that a scenario has already resolved. */
export function toCheckPlan(options: unknown, locate: Locate = dotted, target?: Target): CheckPlan {
  const schema = target
    ? optionsSchema.extend({
        target: z
          .unknown()
          .optional()
          .transform(() => target),
      })
    : optionsSchema;
  const given = check(schema, options, locate);
  const needs = [
    ["slowArgs", "slowTool"],
    ["longArgs", "slowTool"],
    ["notifyArgs", "notifyTool"],
    ["args", "tool"],
  ] as const;
  const problems = [
    ...needs
      .filter(([args, tool]) => given[args] && !given[tool])
      .map(([args, tool]) => `${locate([args])} needs ${locate([tool])}`),
    ...(["direct", "origin"] as const)
      .filter((key) => given[key] && given.target.kind !== "http")
      .map((key) => `${locate([key])} applies only to a URL`),
  ];
  if (problems.length > 0) throw refuse(problems);

  const use = (name: string | undefined, args: JsonObject = {}) =>
    name === undefined ? undefined : { name, args };
  return {
    target: given.target,
    only: given.only,
    holdMs: given.hold,
    timeoutMs: given.timeout,
    maxMessageBytes: given.maxMessage,
    tools: {
      slow: use(given.slowTool, given.slowArgs),
      long: given.longArgs && use(given.slowTool, given.longArgs),
      echo: use(given.echoTool),
      notify: use(given.notifyTool, given.notifyArgs),
      quick: use(given.tool, given.args),
    },
    direct: given.direct,
    origin: given.origin && new URL(given.origin).origin,
    expectInstances: given.expectInstances,
  };
}
