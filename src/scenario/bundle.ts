import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { isObject, type JsonObject, valueAt } from "../core/json.ts";
import { CREDENTIAL_NAME } from "../core/secrets.ts";
import { StartError } from "../core/start-error.ts";
import { isTokenLike, maskUrl } from "../core/urls.ts";
import { mapStrings, placeholdersIn } from "./placeholders.ts";
import { type Path, Problems, refuse } from "./problems.ts";
import { checkReferences } from "./references.ts";
import { toPlan } from "./scenario.ts";
import type { ScenarioFile } from "./scenario-file.ts";
import { beside } from "./targets.ts";
import { Mistake } from "./values.ts";

/** A scenario made ready to run elsewhere, in one flat folder, with its secrets only named. */
export interface Bundle {
  scenario: JsonObject;
  /** By name in that folder. */
  files: Record<string, string>;
  /** Keys and credentials, by name in that folder and by their path here. */
  secretFiles: Record<string, string>;
  variables: string[];
}

export function bundle(
  { scenario, locate, folder }: ScenarioFile,
  shards: number,
  isSoak: boolean,
): Bundle {
  checkWithoutVariables(
    {
      scenario: { ...scenario, load: { ...(scenario.load as object), shard: `1/${shards}` } },
      locate,
      folder,
    },
    isSoak,
  );
  const uses = checkReferences(scenario, new Problems(locate));
  const problems = new Problems(locate);
  const found: Omit<Bundle, "scenario" | "variables"> = { files: {}, secretFiles: {} };

  const relocated = mapStrings(scenario, (text, path) => {
    const inTarget =
      path[0] === "flows" && path[2] === "target"
        ? path.slice(3)
        : path[0] === "target"
          ? path.slice(1)
          : undefined;
    const isData = path[0] === "data" && (path.length === 2 || path[2] === "file");
    const key = inTarget?.at(-1);
    const isKey =
      inTarget?.[0] !== "headers" && (key === "key" || key === "cert" || key === "privateKey");
    if (key === "module")
      problems.add(
        path,
        "a transport of your own must be built into the image, and run from a Job that you write",
      );
    if (
      (isData || isKey || key === "cacert") &&
      !text.includes("-----BEGIN") &&
      !text.includes("${")
    ) {
      const name = `${Object.keys({ ...found.files, ...found.secretFiles }).length + 1}-${basename(text).replace(/[^\w.-]/g, "_")}`;
      if (isKey || (isData && uses.get(String(path[1]))?.isPerClient))
        found.secretFiles[name] = beside(folder, text);
      else found.files[name] = readFileSync(beside(folder, text), "utf8");
      return name;
    }
    if (holdsSecret(text, inTarget ?? (path[0] === "watch" ? path : undefined)))
      problems.add(
        path,
        `holds a secret, which would be printed. Read it from a variable, as in \${env.NAME}`,
      );
    return text;
  });
  problems.settle({});
  const variables = placeholdersIn(scenario).flatMap(({ found }) =>
    found instanceof Mistake || found.kind !== "env" ? [] : found.name,
  );
  return {
    ...found,
    scenario: isObject(relocated) ? relocated : {},
    variables: [...new Set(variables)],
  };
}

/** The variables belong in the cluster, so it is no mistake that they are unset here. */
function checkWithoutVariables({ scenario, locate, folder }: ScenarioFile, isSoak: boolean): void {
  try {
    toPlan(scenario, locate, folder, isSoak);
  } catch (error) {
    if (!(error instanceof StartError)) throw error;
    const others = error.message
      .split("\n")
      .filter((line) => !/the environment variable \S+ is not set$/.test(line));
    if (others.length > 0) throw refuse(others);
  }
  if (valueAt(scenario, ["load", "startAt"]) !== undefined)
    throw refuse([`${locate(["load", "startAt"])}: give it as --start-at`]);
}

/** Whether a setting has a credential written into it, not counting what placeholders bring. */
function holdsSecret(text: string, path: Path | undefined): boolean {
  if (path === undefined) return false;
  const written = text.replace(/\$\{[^{}]*\}/g, "").replace(/^(Bearer|Basic) */i, "");
  if (/^https?:/.test(text)) {
    const url = written.replace(/[?&][^=&]*=(?=&|$)/g, "").replace(/\/\/[^/:@]*:@/, "//");
    return URL.canParse(url) && maskUrl(url).includes("***");
  }
  const isNamedSo = /bearer/.test(String(path.at(-1))) || CREDENTIAL_NAME.test(String(path.at(-1)));
  const isOpaque =
    path.some((key) => key === "headers" || key === "command" || key === "env") &&
    !/[/\s]/.test(written) &&
    isTokenLike(written);
  return written !== "" && (isNamedSo || isOpaque);
}
