import { type Schema, Validator } from "@cfworker/json-schema";
import { isObject, type JsonObject, nestsDeeperThan, valueAt } from "../core/json.ts";
import { didYouMean } from "../core/suggest.ts";
import type { Tool } from "./lists.ts";
import { isModern, type Protocol } from "./protocol.ts";
import { type HeaderParam, headerParams } from "./routing-headers.ts";

export const MAX_SCHEMA_DEPTH = 100;
const NAMES_SHOWN = 12;

/** Why a call cannot work, and what looks odd about it. The words may quote the server. */
export function callProblems(
  name: string,
  args: unknown,
  tools: Tool[],
  protocol: Protocol,
  standIn?: string,
) {
  const tool = findTool(name, tools, protocol);
  if (typeof tool === "string") return { problems: [tool], warnings: [] };
  const misspelt = isObject(args) ? unnamedArguments(tool, args) : [];
  // The round trip drops arguments that an empty cell left out.
  const found =
    args === undefined
      ? []
      : schemaChecker(tool.inputSchema)(JSON.parse(JSON.stringify(args)), standIn);
  const broken = (found ?? []).map((one) => `The arguments do not fit "${name}": ${one}`);
  return { tool, problems: broken.length > 0 ? [...broken, ...misspelt] : [], warnings: misspelt };
}

/** The tool of that name, or why it cannot be called. */
function findTool(name: string, tools: Tool[], protocol: Protocol): Tool | string {
  const tool = tools.find((one) => one.name === name);
  if (tool === undefined) {
    const names = tools.map((one) => one.name);
    const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "";
    const offered = names.length > 0 ? names.slice(0, NAMES_SHOWN).join(", ") + more : "none";
    return `The server has no tool "${name}".${didYouMean(name, names)} It offers: ${offered}.`;
  }
  if (nestsDeeperThan(MAX_SCHEMA_DEPTH, tool)) {
    return `The schema of "${name}" nests deeper than ${MAX_SCHEMA_DEPTH} levels.`;
  }
  if (valueAt(tool, ["execution", "taskSupport"]) === "required") {
    return `"${name}" runs only as a task, which mcp-soak does not support. Name another tool.`;
  }
  const mirrorsArguments = isModern(protocol) && protocol.transport !== "stdio";
  const [problem] = mirrorsArguments ? headerParams(tool.inputSchema).problems : [];
  return problem === undefined ? tool : `Clients must ignore "${name}": in its schema, ${problem}.`;
}

export const headerParamsOf = (tool: Tool): HeaderParam[] => headerParams(tool.inputSchema).params;

/**
 * Says how values break a schema, passing over any part that holds `standIn`. The answer is
 * undefined for a schema that we cannot read, which is then left for the server to apply.
 */
export function schemaChecker(
  schema: unknown,
): (value: unknown, standIn?: string) => string[] | undefined {
  let validator: Validator | undefined;
  return (value, standIn) => {
    if (!isObject(schema)) return undefined;
    try {
      validator ??= new Validator(
        withoutFormats(schema),
        String(schema.$schema).includes("draft-04") ? "4" : "2020-12",
        false,
      );
      // Each error is also reported by every keyword around it; the innermost says most.
      const innermost = validator
        .validate(value)
        .errors.filter(({ keyword }) => !WRAPPERS.has(keyword));
      return innermost.flatMap(({ instanceLocation, keyword, error }) => {
        const path = decodeURI(instanceLocation).split("/").slice(1);
        const isUnknown =
          standIn !== undefined &&
          keyword !== "required" &&
          JSON.stringify(valueAt(value, path))?.includes(standIn);
        return isUnknown ? [] : path.length === 0 ? error : `${path.join(".")}: ${error}`;
      });
    } catch {
      return undefined;
    }
  };
}

const WRAPPERS = new Set(["properties", "items", "prefixItems", "$ref", "allOf", "false"]);

/** `format` is only an annotation, and servers differ on what each one allows. */
const withoutFormats = (schema: JsonObject): Schema =>
  JSON.parse(JSON.stringify(schema), (key, value) =>
    key === "format" && typeof value === "string" ? undefined : value,
  );

/** Arguments that the schema allows but does not name, which are most often misspellings. */
function unnamedArguments(tool: Tool, args: JsonObject): string[] {
  const { properties, additionalProperties } = isObject(tool.inputSchema) ? tool.inputSchema : {};
  if (!isObject(properties) || additionalProperties) return [];
  const known = Object.keys(properties);
  return Object.keys(args)
    .filter((name) => !known.includes(name))
    .map((name) => `"${tool.name}" names no argument "${name}".${didYouMean(name, known)}`);
}
