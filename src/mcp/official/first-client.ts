// The schemas of the 1.x client, which most programs still use. The build bundles them into this file.
import { ListToolsResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { describe } from "./issues.ts";

/** Only here is 1.x stricter than 2.x: it takes no `true` as the schema of an argument. */
export function toolListProblem(result: unknown): string | undefined {
  const { error } = ListToolsResultSchema.safeParse(result);
  return error && describe(String(error), result).replaceAll("Invalid input", "expected an object");
}
