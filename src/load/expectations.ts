import { isDeepStrictEqual } from "node:util";
import type { Failure } from "../core/failure.ts";
import { asText, type JsonObject, nestsDeeperThan } from "../core/json.ts";
import type { Tool } from "../mcp/lists.ts";
import { describeBreach, schemaChecker } from "../mcp/schema.ts";
import { namedIn } from "../scenario/placeholders.ts";
import { type CallStep, callsOf, type Expectations, type Step } from "../scenario/plan.ts";
import { pathOf, resultAt } from "../scenario/result-path.ts";
import type { Scope, Templates } from "../scenario/templates.ts";
import { maskCredentials } from "../secrets/in-json.ts";

/** Has the last word on a call's outcome, and fills the scope with what the step captures. */
export type Review = (
  result: JsonObject | undefined,
  failure: Failure | undefined,
  scope: Scope,
) => Failure | undefined;

type Test = (result: JsonObject, scope: Scope) => Failure | undefined;

/** Deeper values would overflow the stack of whatever walks them. */
const MAX_DEPTH = 200;
/** These belong to the protocol, so finding "text" or "complete" in them proves nothing. */
const ENVELOPE = new Set(["_meta", "resultType", "cacheScope", "ttlMs"]);

const unmet = (reason: string, detail?: string): Failure => ({
  kind: "expectation",
  reason,
  detail,
});
/** A value that is quoted apart from its place in a result needs that `place` to be known as a secret. */
function shown(value: unknown, place?: string): string {
  if (nestsDeeperThan(MAX_DEPTH, value)) return "a very deep value";
  return JSON.stringify(place === undefined ? value : maskCredentials(value, place)) ?? "nothing";
}

export function reviewFor(
  { expect = {}, capture = {} }: CallStep,
  later: Step[],
  templates: Templates,
  tool: Tool | undefined,
): Review | undefined {
  const tests = [
    ...testsFor(expect, templates, tool),
    ...Object.entries(capture).map(([name, path]) => capturing(name, path, pathsUsed(name, later))),
  ];
  const { error } = expect;
  if (tests.length === 0 && error === undefined) return undefined;
  const hideCaptured = templates.captureHider(capture);
  return (result = {}, failure, scope) => {
    hideCaptured(result);
    const outcome = error === undefined ? failure : withExpectedError(error, failure);
    if (outcome !== undefined) return outcome;
    for (const test of tests) {
      const missed = test(result, scope);
      if (missed !== undefined) return missed;
    }
    return undefined;
  };
}

/** Only an error that the server means can be expected. A timeout or a 502 is still a failure. */
function withExpectedError(
  expected: NonNullable<Expectations["error"]>,
  failure: Failure | undefined,
): Failure | undefined {
  if (failure === undefined) return unmet("the call succeeded, but an error was expected");
  if (failure.kind !== "rpc-error" && failure.kind !== "tool-error") return failure;
  const fits =
    expected === true ||
    (typeof expected === "number" ? failure.code === expected : failure.detail?.includes(expected));
  return fits
    ? undefined
    : unmet(`another error was expected than ${failure.reason}`, failure.detail);
}

function testsFor(
  { contains = [], equals = {}, matches, outputSchema }: Expectations,
  templates: Templates,
  tool: Tool | undefined,
): Test[] {
  const tests = contains.map((template): Test => {
    const { render } = templates.compile(template);
    return (result, scope) => {
      const wanted = asText(render(scope));
      if (wanted === "")
        return unmet(
          "the expected text is empty, so any result would hold it",
          `contains: ${shown(template)}`,
        );
      return someText(result, (text) => text.includes(wanted))
        ? undefined
        : unmet(
            "the result lacks the expected text",
            `${shown(wanted)} is not in ${shown(result)}`,
          );
    };
  });
  for (const [place, template] of Object.entries(equals)) {
    const path = pathOf(place);
    const { render } = templates.compile(template);
    // A CSV cell or a variable is text whatever it stands for, while a literal means its own type.
    const mayBeText = typeof template === "string" && template.includes("${");
    const readCell = templates.cellReader(template);
    tests.push((result, scope) => {
      const found = resultAt(result, path);
      const given = render(scope);
      const wanted = readCell?.(given as string, typeof found) ?? given;
      const isSame =
        found === wanted ||
        (mayBeText && typeof found !== "object" && `${found}` === wanted) ||
        (typeof found === "object" && isDeepStrictEqual(found, wanted));
      return isSame && found !== undefined
        ? undefined
        : unmet(
            `${place} has another value`,
            `${shown(found, place)}, not ${shown(wanted, place)}`,
          );
    });
  }
  if (matches !== undefined) {
    const pattern = new RegExp(matches);
    tests.push((result) =>
      someText(result, (text) => pattern.test(text))
        ? undefined
        : unmet(`no text of the result matches ${pattern}`, shown(result)),
    );
  }
  if (outputSchema) {
    const breachesIn = schemaChecker(tool?.outputSchema);
    tests.push(({ structuredContent }) => {
      const misfit = (why: string) => unmet("structuredContent does not fit the outputSchema", why);
      if (structuredContent === undefined) return misfit("there is none");
      const breaches = breachesIn(structuredContent);
      if (breaches === undefined) return misfit("it is too deep or too slow to check");
      return breaches[0] && misfit(describeBreach(breaches[0]));
    });
  }
  return tests;
}

/** The paths into a captured value that these steps read, until one captures the name anew. */
function pathsUsed(name: string, later: Step[]): string[] {
  const used = new Set<string>();
  for (const step of later) {
    const calls = callsOf({ steps: [step] });
    const templates = calls.map(({ params, expect }) => [params, expect?.contains, expect?.equals]);
    for (const found of namedIn(templates)) {
      if (found.name === name && found.rest !== "") used.add(found.rest);
    }
    if (calls.some(({ capture = {} }) => Object.hasOwn(capture, name))) break;
  }
  return [...used];
}

function capturing(name: string, place: string, used: string[]): Test {
  const path = pathOf(place);
  const needs = used.map((rest) => ({ rest, path: pathOf(rest) }));
  return (result, scope) => {
    const value = resultAt(result, path);
    if (value === undefined || nestsDeeperThan(MAX_DEPTH, value))
      return unmet(`there is nothing to capture at ${place}`, shown(result));
    // Otherwise the later call would go out with that argument left out.
    for (const need of needs) {
      if (resultAt(value, need.path) === undefined)
        return unmet(
          `there is nothing at ${name}.${need.rest}, which a later step uses`,
          `${name} is ${shown(value)}`,
        );
    }
    scope.captured ??= new Map();
    scope.captured.set(name, value);
    return undefined;
  };
}

/** Whether any string or number in a result passes. */
function someText(value: unknown, passes: (text: string) => boolean, depth = 0): boolean {
  if (typeof value !== "object" || value === null) return passes(`${value}`);
  if (depth > MAX_DEPTH) return false;
  for (const key in value) {
    const inner = (value as JsonObject)[key];
    const isEnvelope = depth === 0 ? ENVELOPE.has(key) : key === "type" && inner === "text";
    if (!isEnvelope && someText(inner, passes, depth + 1)) return true;
  }
  return false;
}
