import { statSync } from "node:fs";
import { basename } from "node:path";
import { valueAt } from "../core/json.ts";
import { sum } from "../core/numbers.ts";
import { StartError } from "../core/start-error.ts";
import { formatBytes } from "../core/units.ts";
import { maskCredentials } from "../secrets/in-json.ts";
import { credentialSpans } from "../secrets/in-text.ts";
import { holdsCredential } from "../secrets/settings.ts";
import { mapLeaves, variablesIn } from "./placeholders.ts";
import { type Path, Problems } from "./problems.ts";
import { checkScenario } from "./scenario.ts";
import type { ScenarioFile } from "./scenario-file.ts";
import { namesFile } from "./targets.ts";
import { beside, readText } from "./text-file.ts";
import { Mistake } from "./values.ts";

/** A ConfigMap and a Secret each hold this much. */
const MAX_BYTES = 2 ** 20;
/** A ConfigMap's key has up to 253 characters, and ours start with a number. */
const MAX_FILE_NAME_CHARS = 200;
/** A pod has its own. From the Secret, the first would give every pod the same part. */
const POD_VARIABLES = ["JOB_COMPLETION_INDEX", "HOSTNAME", "HOME", "PATH"];

/** A scenario made ready to run in a pod, in one flat folder, with its secrets only named. */
export interface Bundle {
  /** By name in that folder. The scenario is `scenario.json`. */
  files: Record<string, string>;
  /** Keys and credentials, by name in that folder and by their path here. */
  secretFiles: Record<string, string>;
  variables: string[];
  /** Unless it is `auto`, which would count the cores of this machine. */
  workers: number | undefined;
}

export function bundle(
  { scenario, locate, folder }: ScenarioFile,
  shards: number,
  isSoak: boolean,
): Bundle {
  const problems = new Problems(locate, { needsVariables: false });
  const part = { ...scenario, load: { ...(scenario.load as object), shard: `1/${shards}` } };
  const { data, load, watch } = checkScenario(part, problems, folder, isSoak);
  if (load?.startAt) problems.add(["load", "startAt"], "give it as --start-at");
  if (watch?.pids.length)
    problems.add(["watch", "pids"], "a pod cannot see these processes. Use watch.serverMetrics");

  const files: Bundle["files"] = {};
  const secretFiles: Bundle["secretFiles"] = {};
  let count = 0;
  const pack = (given: string, path: Path, isSecret: boolean) => {
    const name = `${++count}-${basename(given)
      .replace(/[^\w.-]/g, "_")
      .slice(-MAX_FILE_NAME_CHARS)}`;
    const text = readText(beside(folder, given), MAX_BYTES);
    if (text instanceof Mistake) problems.add(path, text.message);
    else if (isSecret || credentialSpans(text).length > 0)
      secretFiles[name] = beside(folder, given);
    else files[name] = text;
    return name;
  };

  const masked = maskCredentials(scenario);
  const relocated = mapLeaves(scenario, (leaf, path) => {
    const text = String(leaf);
    const setting = withinTarget(path);
    const isData = path[0] === "data" && (path.length === 2 || path[2] === "file");
    const table = isData ? data[String(path[1])] : undefined;
    if (isData && text.includes("${"))
      problems.note(path, "must be a plain path, as the file goes into the pod with the scenario");
    else if (table) return pack(text, path, table.hasCredentials);
    else if (setting?.[0] === "module")
      problems.note(
        path,
        "a transport of your own must be built into the image, and run from a Job that you write",
      );
    else if (setting && namesFile(text, setting) && !text.includes("${"))
      return pack(text, path, setting[0] !== "cacert");
    else if (isCredentialAt(scenario, masked, path))
      problems.note(
        path,
        `holds a secret, which would be printed. Read it from a variable, as in \${env.NAME}`,
      );
    return leaf;
  });
  problems.settle({});
  files["scenario.json"] = JSON.stringify(relocated, null, 2);
  const workers = Number(valueAt(scenario, ["load", "workers"])) || undefined;
  const variables = variablesIn(scenario).filter((name) => !POD_VARIABLES.includes(name));
  requireRoom("ConfigMap", Buffer.byteLength(Object.values(files).join("")));
  requireRoom("Secret", sum(Object.values(secretFiles).map((file) => statSync(file).size)));
  return { files, secretFiles, variables, workers };
}

function requireRoom(kind: string, bytes: number): void {
  if (bytes > MAX_BYTES)
    throw new StartError(
      `The files for the ${kind} are ${formatBytes(bytes)}, over the 1 MB that it holds. Use fewer rows.`,
    );
}

function withinTarget(path: Path): Path | undefined {
  if (path[0] === "flows" && path[2] === "target") return path.slice(3);
  return path[0] === "target" ? path.slice(1) : undefined;
}

function isCredentialAt(scenario: unknown, masked: unknown, path: Path): boolean {
  const written = valueAt(scenario, path);
  const setting = withinTarget(path) ?? (path[0] === "watch" ? path : undefined);
  if (setting === undefined) {
    const isSent = path.some((key) => /^(args|params|read|expect|answers)$/.test(String(key)));
    return isSent && valueAt(masked, path) !== written;
  }
  const at = path.at(-1);
  const before = typeof at === "number" ? valueAt(scenario, [...path.slice(0, -1), at - 1]) : "";
  return holdsCredential(String(written), setting, String(before ?? ""));
}
