import { isObject, type JsonObject, nestsDeeperThan, valueAt } from "../core/json.ts";
import { didYouMean } from "../core/suggest.ts";
import type { Tool } from "./lists.ts";
import { mirrorsToHeaders, type Protocol } from "./protocol.ts";
import { type HeaderParam, headerParams } from "./routing-headers.ts";
import { type Breach, describeBreach, schemaChecker } from "./schema.ts";

/** A deeper schema would overflow the stack of whatever walks it. */
export const MAX_SCHEMA_DEPTH = 100;
const NAMES_SHOWN = 12;

/**
 * Why a call cannot work, and what looks odd about it. The words may quote the server. A value that
 * holds `standIn` is not known yet, and a schema that we cannot apply is left to the server.
 * Without a `protocol`, it does not matter whether clients would drop the tool.
 */
export function callProblems(
  name: string,
  args: unknown,
  tools: Tool[],
  protocol: Protocol | undefined,
  standIn?: string,
) {
  const tool = findTool(name, tools, protocol);
  if (typeof tool === "string") return { problems: [tool], warnings: [] };
  if (args === undefined) return { tool, problems: [], warnings: [] };
  // The round trip drops arguments that an empty cell left out.
  const sent: unknown = JSON.parse(JSON.stringify(args));
  const isKnown = ({ keyword, path }: Breach) =>
    standIn === undefined ||
    keyword === "required" ||
    !JSON.stringify(valueAt(sent, path))?.includes(standIn);
  const breaches = schemaChecker(tool.inputSchema)(sent)?.filter(isKnown) ?? [];
  const warnings = isObject(sent) ? unnamedArguments(tool, sent) : [];
  if (breaches.length === 0) return { tool, problems: [], warnings };

  const missing = requiredOf(tool).filter((key) => valueAt(sent, [key]) === undefined);
  const isSaid = ({ keyword, path }: Breach) =>
    path.length === 0 &&
    (keyword === "required"
      ? missing.length > 0
      : keyword === "additionalProperties" && warnings.length > 0);
  const problems = [
    ...(missing.length > 0
      ? [
          `"${name}" needs ${listed(missing.map((key) => `"${key}"`))}. It takes: ${signatureOf(tool)}.`,
        ]
      : []),
    ...breaches
      .filter((one) => !isSaid(one))
      .map((one) => `The arguments do not fit "${name}": ${describeBreach(one)}`),
    ...warnings,
  ];
  return { tool, problems, warnings };
}

/** The tool of that name, or why it cannot be called. */
function findTool(name: string, tools: Tool[], protocol: Protocol | undefined): Tool | string {
  const tool = tools.find((one) => one.name === name);
  if (tool === undefined) {
    const names = tools.map((one) => one.name);
    return `The server has no tool "${name}".${didYouMean(name, names)} It offers: ${listed(names)}.`;
  }
  if (nestsDeeperThan(MAX_SCHEMA_DEPTH, tool)) {
    return `The schema of "${name}" nests deeper than ${MAX_SCHEMA_DEPTH} levels.`;
  }
  const problem = protocol && headerProblem(tool, protocol);
  return problem === undefined ? tool : `Clients must ignore "${name}": in its schema, ${problem}.`;
}

/** Why clients must drop a tool from the list, if they must. */
export const headerProblem = (tool: Tool, protocol: Protocol): string | undefined =>
  mirrorsToHeaders(protocol) ? headerParams(tool.inputSchema).problems[0] : undefined;

export const headerParamsOf = (tool: Tool): HeaderParam[] =>
  nestsDeeperThan(MAX_SCHEMA_DEPTH, tool) ? [] : headerParams(tool.inputSchema).params;

/** The first few of some names. */
export function listed(names: string[]): string {
  const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "";
  return names.length > 0 ? names.slice(0, NAMES_SHOWN).join(", ") + more : "none";
}

/** The schema of each argument that a tool names. */
export function argumentsOf(tool: Tool): JsonObject {
  const properties = valueAt(tool, ["inputSchema", "properties"]);
  return isObject(properties) ? properties : {};
}

export const requiredOf = (tool: Tool): string[] =>
  [valueAt(tool, ["inputSchema", "required"])].flat().filter((key) => typeof key === "string");

export const typesOf = (tool: Tool, argument: string): string[] =>
  [valueAt(argumentsOf(tool), [argument, "type"])]
    .flat()
    .filter((type) => typeof type === "string");

/** As in `q (string), limit (optional integer)`. */
function signatureOf(tool: Tool): string {
  const required = new Set(requiredOf(tool));
  const names = new Set([...required, ...Object.keys(argumentsOf(tool))]);
  return listed(
    [...names].map(
      (key) =>
        `${key} (${required.has(key) ? "" : "optional "}${typesOf(tool, key).join(" or ") || "value"})`,
    ),
  );
}

/** Arguments that the schema allows but does not name, which are most often misspellings. */
function unnamedArguments(tool: Tool, args: JsonObject): string[] {
  const { properties, additionalProperties } = isObject(tool.inputSchema) ? tool.inputSchema : {};
  if (!isObject(properties) || additionalProperties) return [];
  const known = Object.keys(properties);
  return Object.keys(args)
    .filter((name) => !known.includes(name))
    .map((name) => `"${tool.name}" names no argument "${name}".${didYouMean(name, known)}`);
}
