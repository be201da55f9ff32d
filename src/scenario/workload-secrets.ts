import { parseJson } from "../core/json.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { credentialsInArgument, namesCredential } from "./credentials.ts";
import { mapLeaves, placeholdersIn } from "./placeholders.ts";
import { callsOf, type Plan } from "./plan.ts";
import { nameAt } from "./problems.ts";

/** Hides the credentials that a plan's calls and answers send, since a server may echo them. */
export function holdWorkloadSecrets({ flows, answers, variables, data }: Plan, secrets: Secrets) {
  const calls = flows.flatMap(callsOf).map(({ params, expect }) => ({ params, expect }));
  holdArgumentSecrets([calls, answers], secrets);

  for (const name of variables) {
    const text = process.env[name] ?? "";
    secrets.hold(name, text);
    // A server may echo one part of a JSON value by itself.
    mapLeaves(parseJson(text), (leaf, path) => secrets.hold([name, ...path].join("."), `${leaf}`));
  }

  for (const { found, path } of placeholdersIn(calls)) {
    if (!("rest" in found) || !Object.hasOwn(data, found.name)) continue;
    const isSecret = [found.rest, nameAt(path)].some(namesCredential);
    const column = data[found.name]?.columns[found.rest] ?? [];
    // A cell of a JSON file may be a map, with credentials of its own.
    if (isSecret || typeof column[0] === "object")
      mapLeaves(column, (leaf, inner) => {
        if (isSecret || namesCredential(nameAt(inner))) secrets.hold("secret", `${leaf}`);
      });
  }
}

export function holdArgumentSecrets(args: unknown, secrets: Secrets): void {
  mapLeaves(args, (leaf, path) =>
    credentialsInArgument(`${leaf}`, path).map((credential) => secrets.hold("secret", credential)),
  );
}
