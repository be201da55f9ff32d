import { isObject, type JsonObject } from "../core/json.ts";
import { untilRouted } from "./detect.ts";
import type { Outcome } from "./handshake.ts";
import { malformed } from "./judge.ts";
import type { Session } from "./session.ts";

export const MAX_PAGES = 1000;
const MAX_ITEMS = 100_000;

export type Tool = JsonObject & { name: string };

/** Every page of a list. `key` names the array in each result. */
export async function listAll(
  session: Session,
  method: string,
  key: string,
): Promise<Outcome<JsonObject[]>> {
  const items: JsonObject[] = [];
  let cursor: string | undefined;
  for (let page = 0; page < MAX_PAGES && items.length <= MAX_ITEMS; page++) {
    const { failure, result = {} } = await untilRouted(() =>
      session.ask({ method, params: { cursor } }),
    );
    if (failure !== undefined) return { failure };
    for (const item of result[key] as unknown[]) if (isObject(item)) items.push(item);
    // An empty string is a cursor like any other.
    if (typeof result.nextCursor !== "string") return { value: items };
    cursor = result.nextCursor;
  }
  return {
    failure: malformed(`the list does not end within ${MAX_PAGES} pages or ${MAX_ITEMS} items`),
  };
}

export async function listTools(session: Session): Promise<Outcome<Tool[]>> {
  const { value, failure } = await listAll(session, "tools/list", "tools");
  if (failure !== undefined) return { failure };
  return { value: value.filter((tool): tool is Tool => typeof tool.name === "string") };
}
