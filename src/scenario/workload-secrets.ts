// The secrets that a plan's calls send or capture, which a server may echo.
import { type JsonObject, nestsDeeperThan, parseJson } from "../core/json.ts";
import { mayNameCredential, namesCredential } from "../secrets/credentials.ts";
import { credentialsIn, mapNamed } from "../secrets/in-json.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { readsIn } from "./placeholders.ts";
import { callsOf, type Plan } from "./plan.ts";
import { pathOf, resultAt } from "./result-path.ts";

/** A server may nest a result deeply enough to overflow the stack. A step refuses to capture that. */
const MAX_SEARCHED_DEPTH = 200;

const templatesOf = ({ flows }: Plan) =>
  flows.flatMap(callsOf).map(({ params, expect }) => ({ params, expect }));

export function holdWorkloadSecrets(plan: Plan, secrets: Secrets): void {
  const templates = templatesOf(plan);
  holdArgumentSecrets([templates, plan.answers], secrets);

  for (const name of plan.variables) {
    const text = process.env[name] ?? "";
    secrets.hold(name, text);
    // A server may echo one part of a JSON value by itself.
    mapNamed(parseJson(text), "", (leaf, inner) => secrets.hold(`${name} ${inner}`, `${leaf}`));
  }

  for (const { name, rest, argument } of readsIn(templates)) {
    const column = Object.hasOwn(plan.data, name) ? plan.data[name]?.columns[rest] : undefined;
    if ([rest, argument].some(namesCredential))
      mapNamed(column, "", (cell) => secrets.hold("secret", `${cell}`));
    // A cell of a JSON file may be a map, with credentials of its own.
    else if (typeof column?.[0] === "object") holdArgumentSecrets(column, secrets);
  }
}

export function holdArgumentSecrets(args: unknown, secrets: Secrets): void {
  for (const credential of credentialsIn(args)) secrets.hold("secret", credential);
}

/**
 * Hides the credentials among what a step captures from a result. A value is judged by each name
 * that it goes by: its place in the result, the capture's, and those of the arguments that it fills.
 */
export function captureHider(
  plan: Plan,
  capture: Record<string, string>,
  secrets: Secrets,
): (result: JsonObject) => void {
  const reads = readsIn(templatesOf(plan));
  const watched = Object.entries(capture).flatMap(([name, place]) => {
    const uses = [{ rest: "", argument: "" }, ...reads.filter((read) => read.name === name)];
    return uses.map(({ rest, argument }, at) => ({
      path: [...pathOf(place), ...pathOf(rest)],
      names: (rest === "" ? [name, place, argument] : [rest, argument]).filter(mayNameCredential),
      isSent: at > 0,
    }));
  });
  const wanted = watched.filter(({ names, isSent }) => names.length > 0 || isSent);
  // Many steps may read one capture in the same way.
  const searched = [...new Map(wanted.map((one) => [JSON.stringify(one), one])).values()];
  if (searched.length === 0) return () => {};
  return (result) => {
    const found = searched.flatMap(({ path, names }) => {
      const value = resultAt(result, path);
      if (nestsDeeperThan(MAX_SEARCHED_DEPTH, value)) return [];
      if (names.length > 0) return names.flatMap((name) => credentialsIn(value, name));
      // A map that is sent whole may have credentials inside.
      return typeof value === "object" ? credentialsIn(value) : [];
    });
    for (const credential of new Set(found)) secrets.holdRecent(credential);
  };
}
