import { isDeepStrictEqual } from "node:util";
import type { Tool } from "../../mcp/lists.ts";
import { argumentsOf } from "../../mcp/tools.ts";

/** Eras dress a schema differently, so only the names of its arguments are compared. */
const shapesOf = (tools: Tool[]) =>
  new Map(tools.map((tool) => [tool.name, Object.keys(argumentsOf(tool)).sort()]));

/** The names of tools that are in only one list, or that take other arguments. */
export function toolDifferences(these: Tool[], those: Tool[]): string[] {
  const [a, b] = [shapesOf(these), shapesOf(those)];
  return [...new Set([...a.keys(), ...b.keys()])].filter(
    (name) => !isDeepStrictEqual(a.get(name), b.get(name)),
  );
}
