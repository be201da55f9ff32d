import { isDeepStrictEqual } from "node:util";
import { isObject, valueAt } from "../../core/json.ts";
import type { Tool } from "../../mcp/lists.ts";

/** Eras dress a schema differently, so only the names of its arguments are compared. */
function argumentsOf(tool: Tool | undefined): string[] | undefined {
  const properties = valueAt(tool, ["inputSchema", "properties"]);
  return tool && Object.keys(isObject(properties) ? properties : {}).sort();
}

/** The names of tools that are in only one list, or that take other arguments. */
export function toolDifferences(these: Tool[], those: Tool[]): string[] {
  const [a, b] = [these, those].map((tools) => new Map(tools.map((tool) => [tool.name, tool])));
  const names = new Set([...these, ...those].map(({ name }) => name));
  return [...names].filter(
    (name) => !isDeepStrictEqual(argumentsOf(a?.get(name)), argumentsOf(b?.get(name))),
  );
}
