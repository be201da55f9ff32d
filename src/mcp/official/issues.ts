import type { core } from "zod";
import { parseJson, valueAt } from "../../core/json.ts";

/** What fits one line of a finding. */
const ISSUES_SHOWN = 3;

/** The SDK's words are a sentence, or zod's issues as indented JSON, which it may have cut short. */
export function describe(words: string, value: unknown): string {
  const wholeIssues = words.slice(words.indexOf("[\n"), words.lastIndexOf("\n  }"));
  const issues = parseJson(`${wholeIssues}}]`) as core.$ZodIssue[] | undefined;
  if (issues === undefined) return words.replace(/^Invalid result for \S+ | — .*/gs, "");
  return innermost(issues, [])
    .slice(0, ISSUES_SHOWN)
    .map(({ path, message }) => {
      const place = path.join(".");
      if (valueAt(value, path) === undefined) return `${place} is missing`;
      return [place, message.replace(/^Invalid (input|option): /, "")].filter(Boolean).join(": ");
    })
    .join("; ");
}

/** Of the alternatives in a union, the one that was meant is taken to be the one that came nearest. */
function innermost(issues: core.$ZodIssue[], above: PropertyKey[]): core.$ZodIssue[] {
  return issues.flatMap((issue) => {
    const path = [...above, ...issue.path];
    const branches = issue.code === "invalid_union" ? issue.errors : [];
    const [nearest] = branches.toSorted((a, b) => distance(a) - distance(b));
    return nearest === undefined ? { ...issue, path } : innermost(nearest, path);
  });
}

/** A branch with another `type`, or with fields that it does not allow, is further off. */
const distance = (issues: core.$ZodIssue[]): number =>
  issues.length +
  issues.filter(({ code, path }) => code === "unrecognized_keys" || path[0] === "type").length;
