import { type OutputUnit, type Schema, type SchemaDraft, Validator } from "@cfworker/json-schema";
import { isObject } from "../core/json.ts";
import { inTime, isOutOfTime, mayBeSlow } from "./slow-schemas.ts";

/** A screenful. */
const MAX_BREACHES = 20;
const DRAFTS: [RegExp, SchemaDraft][] = [
  [/draft-04/, "4"],
  [/draft-0[67]/, "7"],
  [/2019-09/, "2019-09"],
];
/** Each error is also reported by every keyword around it; the innermost says most. */
const WRAPPERS = new Set(["properties", "items", "prefixItems", "$ref", "allOf"]);

/** One way in which a value breaks a schema. */
export interface Breach {
  path: string[];
  keyword: string;
  words: string;
}

/** Undefined where the schema cannot be applied to the value, or not in time. */
type SchemaChecker = (value: unknown) => Breach[] | undefined;

const checkers = new WeakMap<object, SchemaChecker>();

/** Applies a server's schema in its own dialect. No `$ref` is ever fetched. */
export function schemaChecker(schema: unknown): SchemaChecker {
  if (!isObject(schema)) return () => undefined;
  const checker = checkers.get(schema) ?? newChecker(schema);
  checkers.set(schema, checker);
  return checker;
}

function newChecker(schema: Schema): SchemaChecker {
  let validator: Validator | undefined;
  let needsLimit: boolean | undefined;
  let isTooSlow = false;
  const apply = (value: unknown) => {
    const draft = DRAFTS.find(([name]) => name.test(String(schema.$schema)))?.[1] ?? "2020-12";
    // `format` is only an annotation, and servers differ on what each one allows.
    validator ??= new Validator(structuredClone(schema), {
      draft,
      shortCircuit: false,
      formatAssertions: false,
    });
    return breachesIn(validator.validate(value).errors);
  };
  return (value) => {
    if (isTooSlow) return undefined;
    try {
      needsLimit ??= mayBeSlow(schema);
      return needsLimit ? inTime(() => apply(value)) : apply(value);
    } catch (error) {
      isTooSlow = isOutOfTime(error);
      return undefined;
    }
  };
}

const breachesIn = (errors: OutputUnit[]): Breach[] =>
  errors
    // A property that is not allowed has just been named by the keyword that forbids it.
    .filter(
      ({ keyword }, at) =>
        !WRAPPERS.has(keyword) &&
        (keyword !== "false" || WRAPPERS.has(errors[at - 1]?.keyword ?? "")),
    )
    .slice(0, MAX_BREACHES)
    .map(({ instanceLocation, keyword, error }) => ({
      path: decodeURI(instanceLocation)
        .split("/")
        .slice(1)
        .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~")),
      keyword,
      words:
        keyword === "false"
          ? "No value is allowed here."
          : error.replace(/^Instance( type)?/, (_, type) => `The${type ?? " value"}`),
    }));

export const describeBreach = ({ path, words }: Breach): string =>
  path.length === 0 ? words : `${path.join(".")}: ${words}`;
