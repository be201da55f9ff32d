import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { isObject, type JsonObject, valueAt } from "../core/json.ts";
import { CREDENTIAL_NAME } from "../core/secrets.ts";
import { StartError } from "../core/start-error.ts";
import { isTokenLike } from "../core/urls.ts";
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
    const inTarget = withinTarget(path);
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
    return text;
  });
  // A number can be a credential too.
  const asText = JSON.stringify(relocated, (_, value) =>
    typeof value === "number" ? `${value}` : value,
  );
  mapStrings(JSON.parse(asText), (text, path) => {
    const setting = withinTarget(path) ?? (path[0] === "watch" ? path : undefined);
    if (setting === undefined || Object.hasOwn(found.secretFiles, text)) return;
    const last = path.at(-1);
    const before = typeof last === "number" && valueAt(scenario, [...path.slice(0, -1), last - 1]);
    if (holdsSecret(text, setting, typeof before === "string" ? before : ""))
      problems.add(
        path,
        `holds a secret, which would be printed. Read it from a variable, as in \${env.NAME}`,
      );
  });
  const pids = valueAt(scenario, ["watch", "pids"]);
  if (isSoak && Array.isArray(pids) && pids.length > 0)
    problems.add(["watch", "pids"], "a pod cannot see these processes. Use watch.serverMetrics");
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

function withinTarget(path: Path): Path | undefined {
  if (path[0] === "flows" && path[2] === "target") return path.slice(3);
  return path[0] === "target" ? path.slice(1) : undefined;
}

/** Stands for a placeholder, so that the text around it keeps its shape. */
const GAP = "\uE000";
const writtenIn = (text: string): string =>
  text.replaceAll(GAP, "").replace(/^(Bearer|Basic) */i, "");

/**
 * Whether a setting has a credential written into it, not counting what placeholders bring.
 * `before` is the item before it in a list.
 */
function holdsSecret(given: string, path: Path, before: string): boolean {
  const text = given.replace(/\$\{[^{}]*\}/g, GAP);
  const name = String(path.at(-1) ?? "url");
  const isFreeText = path.some((key) => key === "headers" || key === "command" || key === "env");
  if (hasLogin(text) || hasNamedValue(text)) return true;
  if (path.includes("command") && hasSecretArgument(before, text)) return true;
  const isAddress =
    !isFreeText && (/(url|proxy|issuer)$/i.test(name) || path.at(-2) === "serverMetrics");
  if (isAddress || /^https?:/i.test(text)) return hasSecretInAddress(text);
  const written = writtenIn(text);
  const isNamedSo = /bearer/.test(name) || CREDENTIAL_NAME.test(name);
  const isOpaque = isFreeText && !/[/\s]/.test(written) && isTokenLike(written);
  return written !== "" && (isNamedSo || isOpaque);
}

/** A password in a URL of any scheme, or a token in place of the user. */
function hasLogin(text: string): boolean {
  // A password may hold a slash, but digits and a slash are a port and a path.
  const logins = text.matchAll(/(\w*):\/\/([^\s/:@]*)(?::(?![\d\uE000]+\/)(\S*?))?@/g);
  return [...logins].some(([, scheme = "", user = "", password]) => {
    if (password) return writtenIn(password) !== "";
    return /^https?$/i.test(scheme) ? writtenIn(user) !== "" : isTokenLike(writtenIn(user));
  });
}

/** Such as `--token-file`, which says where a credential is and does not hold it. */
const namesCredential = (name: string): boolean =>
  CREDENTIAL_NAME.test(name) && !/(file|path|dir|url)$/i.test(name);

/** As in `?api_key=x`, `--token=x` and `Password=x;`. */
const hasNamedValue = (text: string): boolean =>
  [...text.matchAll(/(?<![\w.-])([\w.-]+)=(?=["']?((?:Bearer |Basic )?[^\s&;"']*))/g)].some(
    ([, name = "", value = ""]) => namesCredential(name) && writtenIn(value) !== "",
  );

/** As in `--api-key x`, `-u bob:x` and `-H "Authorization: x"`, in one argument or in two. */
function hasSecretArgument(before: string, text: string): boolean {
  const words = [before, ...text.replace(/["']|\b(Bearer|Basic) /gi, "").split(/\s+/)];
  return words.slice(1).some((word, at) => {
    const flag = words[at] ?? "";
    const [, name = "", value = ""] = /^([^:]*):(?!\/\/)(.*)$/.exec(word) ?? [];
    const isLogin = /^(-u|--(proxy-)?user)$/i.test(flag) || /^(-u|--(proxy-)?user=)/.test(name);
    const isHeader = /^(-H|--header)$/.test(flag) && namesCredential(name);
    if (isLogin || isHeader) return writtenIn(value) !== "";
    const isNamed = /^-[\w-]+$/.test(flag) || (at > 0 && /^[\w=-]+:$/.test(flag));
    return isNamed && namesCredential(flag) && !word.startsWith("--") && writtenIn(word) !== "";
  });
}

/** What `maskUrl` would hide in the path and query. With placeholders, the URL may not parse. */
function hasSecretInAddress(text: string): boolean {
  const [, path = "", query = ""] = /^(?:[^/?]*\/\/)?[^/?]*([^?#]*)\??([^#]*)/.exec(text) ?? [];
  return (
    path.split("/").some((segment) => isTokenLike(writtenIn(segment))) ||
    query.split("&").some((pair) => writtenIn(pair.slice(pair.indexOf("=") + 1)) !== "")
  );
}
