import { GENERATORS } from "../core/generators.ts";
import { isObject, type JsonObject, valueAt } from "../core/json.ts";
import { didYouMean } from "../core/suggest.ts";
import { namesCredential } from "../secrets/credentials.ts";
import { placeholdersIn, readsIn } from "./placeholders.ts";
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
export interface TableUse {
  columns: Set<string>;
  /** A target reads it, so each client keeps one row. */
  isPerClient: boolean;
  /** It fills an argument that is named like a credential. */
  fillsCredential: boolean;
}

const TEMPLATED = ["args", "params", "read", "expect.contains", "expect.equals"];
const FIXED = ["tool", "prompt", "method", "capture", "expect.matches", "expect.error"];
const SETTINGS = ["load", "data", "assert", "answers", "watch"];

/** What a step's placeholders may read, and what the calls that start with it will capture. */
interface Captures {
  earlier: Set<string>;
  beside: string[];
}

/** Checks every placeholder against what is known where it stands. Returns the use of each table. */
export function checkReferences(scenario: JsonObject, problems: Problems): Map<string, TableUse> {
  const uses = new Map<string, TableUse>();
  for (const name of Object.keys(isObject(scenario.data) ? scenario.data : {}))
    uses.set(name, { columns: new Set(), isPerClient: false, fillsCredential: false });

  const visit = (base: Path, place: "setting" | "target" | Captures) => {
    for (const { path: inner, found } of placeholdersIn(valueAt(scenario, base))) {
      const path = [...base, ...inner];
      if (found instanceof Mistake) problems.note(path, found.message);
      else if (found.kind === "env") problems.readsVariable(path, found.name);
      else if (place === "setting")
        problems.note(path, "only environment variables can be used here");
      else if (found.kind === "generated") {
        if (place === "target" && !(inner.length === 2 && inner[0] === "headers"))
          problems.note(path, "only environment variables and data can be used here");
        else if (place === "target" && /[^ -~]|\\[^"\\]/.test(found.args.join()))
          problems.note(path, "could give a line break or a character outside ASCII");
      } else {
        const use = uses.get(found.name);
        const captures = place === "target" ? { earlier: new Set<string>(), beside: [] } : place;
        if (use) {
          use.columns.add(found.rest);
          use.isPerClient ||= place === "target";
        } else if (!captures.earlier.has(found.name))
          problems.note(path, notSet(found.name, [...uses.keys()], captures));
      }
    }
  };

  const visitCall = (path: Path, captures: Captures) => {
    for (const key of TEMPLATED) visit([...path, ...key.split(".")], captures);
    for (const place of FIXED.map((key) => [...path, ...key.split(".")])) {
      if (placeholdersIn(valueAt(scenario, place)).some(({ found }) => "kind" in found))
        problems.note(place, "cannot hold a placeholder");
    }
    for (const name of capturesOf(valueAt(scenario, path)).filter((name) => uses.has(name)))
      problems.note([...path, "capture", name], "is also the name of a data file; choose another");
  };

  for (const key of SETTINGS) visit([key], "setting");
  visit(["target"], "target");
  visit(["args"], { earlier: new Set(), beside: [] });
  for (const [index, flow] of listAt(scenario, "flows").entries()) {
    visit(["flows", index, "target"], "target");
    const earlier = new Set<string>();
    for (const [at, step] of listAt(flow, "steps").entries()) {
      const calls = callsIn(step, ["flows", index, "steps", at]);
      const captured = calls.flatMap(([call]) => capturesOf(call));
      const beside = calls.length > 1 ? captured : [];
      for (const [, path] of calls) visitCall(path, { earlier, beside });
      for (const name of captured) earlier.add(name);
    }
  }
  for (const { name, argument } of readsIn(scenario)) {
    const use = uses.get(name);
    if (use && namesCredential(argument)) use.fillsCredential = true;
  }
  return uses;
}

const capturesOf = (call: unknown): string[] => Object.keys(valueAt(call, ["capture"]) ?? {});

function notSet(name: string, tables: string[], { earlier, beside }: Captures): string {
  const advice = beside.includes(name)
    ? " It is captured in the same parallel group, whose calls start together. Move this call to a later step."
    : didYouMean(name, [...tables, ...earlier, ...GENERATORS.keys(), "env"]) ||
      ` Capture it in an earlier step, add it under data, or write \${env.${name}}.`;
  return `"${name}" is not set.${advice}`;
}
