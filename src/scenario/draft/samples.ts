import { isObject, nestsDeeperThan } from "../../core/json.ts";
import { SchemaPlace } from "../schema-place.ts";

/** A schema may refer to itself, or ask for any number of values. */
const MAX_VALUES = 100;
const MAX_DEPTH = 5;

const TEXTS = new Map<unknown, string>([
  ["date", "2030-01-31"],
  ["date-time", "2030-01-31T12:00:00Z"],
  ["email", "name@example.com"],
  ["uri", "https://example.com/"],
  ["uuid", "00000000-0000-4000-8000-000000000000"],
]);

/** A tool's required arguments, with the schema's own examples or else plain values, for the user to edit. */
export function sampleArguments(schema: unknown): unknown {
  let left = MAX_VALUES;
  const sample = (place: SchemaPlace, depth: number): unknown => {
    if (left-- <= 0 || depth > MAX_DEPTH) return null;
    const suggested = [
      ...["const", "default"].flatMap((name) => place.keyword(name)),
      ...["examples", "enum"].flatMap((name) => place.keyword(name).flat()),
    ].find((value) => value !== null && !nestsDeeperThan(MAX_DEPTH, value));
    if (suggested !== undefined) return suggested;

    const bounds = (name: string) => place.keyword(name).filter((one) => typeof one === "number");
    const type = depth === 0 ? "object" : place.types.find((one) => one !== "null");
    if (type === "boolean") return false;
    if (type === "array") return [sample(place.at(0), depth + 1)];
    if (type === "number" || type === "integer") {
      const above = bounds("exclusiveMinimum").map((bound) => bound + 1);
      return Math.min(Math.max(1, ...bounds("minimum"), ...above), ...bounds("maximum"));
    }
    if (type !== "object") return TEXTS.get(place.keyword("format")[0]) ?? "text";
    const names = place
      .keyword("required")
      .flat()
      .filter((name) => typeof name === "string")
      .slice(0, left);
    return Object.fromEntries(names.map((name) => [name, sample(place.at(name), depth + 1)]));
  };
  const args = sample(new SchemaPlace(schema), 0);
  return isObject(args) ? args : {};
}
