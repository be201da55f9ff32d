import { isObject, type JsonObject, valueAt } from "../core/json.ts";
import { didYouMean } from "../core/suggest.ts";
import { GENERATORS } from "./generators.ts";
import { placeholdersIn } from "./placeholders.ts";
import type { Path, Problems } from "./problems.ts";
import { Mistake } from "./values.ts";

// These walk the scenario as it was written, so that its other mistakes do not hide theirs.

export const listAt = (value: unknown, key: string): unknown[] => {
  const list = valueAt(value, [key]);
  return Array.isArray(list) ? list : [];
};

/** A step's calls, each with its path: the step itself, or those that it makes in parallel. */
export const callsIn = (step: unknown, path: Path): [unknown, Path][] =>
  isObject(step) && "parallel" in step
    ? listAt(step, "parallel").map((call, at) => [call, [...path, "parallel", at]])
    : [[step, path]];

/** How a scenario uses one data file. */
export interface Use {
  columns: Set<string>;
  /** A target reads it, so each client keeps one row. */
  isPerClient: boolean;
}

/** Checks every placeholder against what is known where it stands. Returns the use of each table. */
export function checkReferences(scenario: JsonObject, problems: Problems): Map<string, Use> {
  const tables = Object.keys(isObject(scenario.data) ? scenario.data : {});
  const uses = new Map(
    tables.map((name): [string, Use] => [name, { columns: new Set(), isPerClient: false }]),
  );

  const visit = (
    value: unknown,
    base: Path,
    place: "setting" | "target" | "step",
    captured: string[] = [],
    capturedBeside: string[] = [],
  ) => {
    for (const { path: inner, found } of placeholdersIn(value)) {
      const path = [...base, ...inner];
      if (found instanceof Mistake) problems.add(path, found.message);
      else if (found.kind === "env") problems.readsVariable(path, found.name);
      else if (place === "setting" || (place === "target" && found.kind === "generated")) {
        problems.add(
          path,
          `only environment variables${place === "target" ? " and data" : ""} can be used here`,
        );
      } else if (found.kind === "named" && !captured.includes(found.name)) {
        const use = uses.get(found.name);
        const known = [...tables, ...captured, ...GENERATORS.keys(), "env"];
        const advice = capturedBeside.includes(found.name)
          ? " It is captured in the same parallel group, whose calls start together. Move this call to a later step."
          : didYouMean(found.name, known) ||
            ` Capture it in an earlier step, add it under data, or write \${env.${found.name}}.`;
        if (use === undefined) problems.add(path, `"${found.name}" is not set.${advice}`);
        else
          Object.assign(use, { isPerClient: use.isPerClient || place === "target" }).columns.add(
            found.rest,
          );
      }
    }
  };

  for (const key of ["load", "data", "assert", "answers", "watch"])
    visit(scenario[key], [key], "setting");
  visit(scenario.target, ["target"], "target");
  visit(scenario.args, ["args"], "step");
  for (const [index, flow] of listAt(scenario, "flows").entries()) {
    visit(valueAt(flow, ["target"]), ["flows", index, "target"], "target");
    const captured: string[] = [];
    for (const [at, step] of listAt(flow, "steps").entries()) {
      const calls = callsIn(step, ["flows", index, "steps", at]);
      for (const [call, path] of calls) {
        const beside = calls.flatMap(([other]) => (other === call ? [] : capturesOf(other)));
        for (const keys of TEMPLATED)
          visit(valueAt(call, keys), [...path, ...keys], "step", captured, beside);
        for (const keys of FIXED) {
          const [first] = placeholdersIn(valueAt(call, keys));
          if (first?.found && !(first.found instanceof Mistake))
            problems.add([...path, ...keys], "cannot hold a placeholder");
        }
      }
      for (const [call, path] of calls) {
        for (const name of capturesOf(call)) {
          if (tables.includes(name))
            problems.add(
              [...path, "capture", name],
              "is also the name of a data file; choose another",
            );
          captured.push(name);
        }
      }
    }
  }
  return uses;
}

const capturesOf = (call: unknown): string[] => Object.keys(valueAt(call, ["capture"]) ?? {});

const TEMPLATED = [["args"], ["params"], ["read"], ["expect", "contains"], ["expect", "equals"]];
const FIXED = [
  ["tool"],
  ["prompt"],
  ["method"],
  ["capture"],
  ["expect", "matches"],
  ["expect", "error"],
];
