import { createContext, Script } from "node:vm";
import { type OutputUnit, type Schema, type SchemaDraft, Validator } from "@cfworker/json-schema";
import { isObject } from "../core/json.ts";

const BUDGET_MS = 1000;
const MAX_BREACHES = 20;
/** References can multiply the work, and a pattern can backtrack for ever. */
const MAY_BE_SLOW = /"\$\w*ref"|"pattern|"uniqueItems"|^.{10000}/is;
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
  let mayBeSlow: boolean | undefined;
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
      mayBeSlow ??= MAY_BE_SLOW.test(JSON.stringify(schema));
      return mayBeSlow ? inTime(() => apply(value)) : apply(value);
    } catch (error) {
      isTooSlow = (error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT";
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

const CALL_JOB = new Script("job()");
let sandbox: { job?: unknown } | undefined;

/** Only a script's timeout can stop synchronous work. It costs a thread, so plain schemas are spared it. */
function inTime<T>(job: () => T): T {
  sandbox ??= createContext();
  sandbox.job = job;
  return CALL_JOB.runInContext(sandbox, { timeout: BUDGET_MS });
}
