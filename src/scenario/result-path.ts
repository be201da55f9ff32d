import { isObject, parseJson } from "../core/json.ts";

/** `hits.0.id`, which may also be written `hits[0].id`. */
export const pathOf = (text: string): string[] => text.split(/[.[\]]+/).filter(Boolean);

/** A path may go on into text that holds JSON, which is how many tools answer. */
export function resultAt(result: unknown, path: string[]): unknown {
  let value = result;
  for (const key of path) {
    if (typeof value === "string") value = parseJson(value);
    if (!(isObject(value) || Array.isArray(value)) || !Object.hasOwn(value, key)) return undefined;
    value = (value as Record<string, unknown>)[key];
  }
  return value;
}
