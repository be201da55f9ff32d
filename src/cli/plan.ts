import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { isObject, type JsonObject, valueAt } from "../core/json.ts";
import { StartError } from "../core/start-error.ts";
import { parseThreshold } from "../metrics/threshold.ts";
import type { ConfiguredServer } from "../scenario/client-config/entry.ts";
import { asksForValues, literally, mapStrings } from "../scenario/placeholders.ts";
import type { Plan } from "../scenario/plan.ts";
import type { Locate, Path } from "../scenario/problems.ts";
import { toPlan } from "../scenario/scenario.ts";
import type { ScenarioFile } from "../scenario/scenario-file.ts";
import type { Flags } from "./flags.ts";
import { flagAt, scenarioFrom } from "./from-flags.ts";
import { looksLikeProgram } from "./mistakes.ts";

export const isFileName = (target: string): boolean =>
  !/^\w+:\/\//.test(target) &&
  (/\.(ya?ml|jsonc?|toml)$/i.test(target) || (existsSync(target) && !looksLikeProgram(target)));

/** The plan for a command line's TARGET and flags. Flags override a scenario or a client's config. */
export async function planFrom(
  target: string | undefined,
  command: string[] | undefined,
  flags: Flags,
  isSoak = false,
): Promise<Plan> {
  const file = target !== undefined && isFileName(target) ? target : undefined;
  const typed = scenarioFrom(file === undefined ? target : undefined, command, flags);
  // Only --args and some headers are templates: a shell has already had its turn at the rest.
  const keptOrLiteral = (text: string, [key]: Path) =>
    key === "headers" && asksForValues(text) ? text : literally(text);
  const given: JsonObject = {
    ...typed,
    target: mapStrings(typed.target, keptOrLiteral),
    watch: literally(typed.watch),
  };
  if (file === undefined && flags.server !== undefined) throw new StartError(SERVER_NEEDS_CONFIG);
  if (file === undefined) return toPlan(given, flagAt, ".", isSoak);

  const { scenario, locate, folder, extras } = await readTargetFile(file, flags, given);
  const merged = override(scenario, given);
  const fromFile = listOf(merged.assert).length - listOf(given.assert).length;
  const locateEither: Locate = (path) => {
    const [section, key] = path;
    if (section === "assert" && typeof key === "number") {
      return key < fromFile
        ? locate([section, listOf(scenario.assert).indexOf(listOf(merged.assert)[key])])
        : flagAt(path);
    }
    // These flags add to the scenario's map, where the others replace a whole setting.
    const isMerged = key === "headers" || (key === "auth" && flags.tokenCommand === undefined);
    const depth = isMerged ? 3 : isObject(given[String(section)]) && section !== "args" ? 2 : 1;
    const isFlag = path.length >= depth && valueAt(given, path.slice(0, depth)) !== undefined;
    return isFlag ? flagAt(path) : locate(path);
  };
  const plan = toPlan(merged, locateEither, folder, isSoak);
  return extras ? { ...plan, target: { ...plan.target, ...extras } } : plan;
}

export const SERVER_NEEDS_CONFIG =
  "--server names an entry in a client's config file, as in: .mcp.json --server docs";

export async function isClientConfig(target: string | undefined): Promise<boolean> {
  if (target === undefined || !isFileName(target)) return false;
  const { readClientConfig } = await import("../scenario/client-config/config-file.ts");
  return (await readClientConfig(target)) !== undefined;
}

async function readTargetFile(
  file: string,
  flags: Flags,
  given: JsonObject,
): Promise<ScenarioFile & Partial<ConfiguredServer>> {
  const name = flags.server as string | undefined;
  const { readClientConfig } = await import("../scenario/client-config/config-file.ts");
  const config = await readClientConfig(file, name !== undefined);
  if (config === undefined)
    return (await import("../scenario/scenario-file.ts")).readScenarioFile(file);
  const { configuredServer } = await import("../scenario/client-config/entry.ts");
  const { headers, auth } = mapOf(given.target);
  const replaced = [...Object.keys(mapOf(headers)), ...(auth ? ["authorization"] : [])];
  return configuredServer(config, name, replaced);
}

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const mapOf = (value: unknown): JsonObject => (isObject(value) ? value : {});

function override(scenario: JsonObject, given: JsonObject): JsonObject {
  const merged = { ...scenario };
  const [target, load] = [mapOf(given.target), mapOf(given.load)];
  if (Object.keys(target).length > 0) merged.target = overrideTarget(scenario.target, target);
  if (Object.keys(load).length > 0) {
    // Stages and a duration both set the length, so either flag displaces the other.
    const length = ("duration" in load || "stages" in load) && {
      duration: undefined,
      stages: undefined,
    };
    merged.load = { ...mapOf(scenario.load), ...length, ...load };
  }
  if (given.watch !== undefined) merged.watch = { ...mapOf(scenario.watch), ...mapOf(given.watch) };
  if (given.tool !== undefined)
    Object.assign(merged, { flows: undefined, args: undefined, tool: given.tool });
  if (given.args !== undefined) merged.args = given.args;
  if (given.assert !== undefined) {
    const replaced = listOf(given.assert).map(subjectOf);
    merged.assert = [
      ...listOf(scenario.assert).filter((one) => !replaced.includes(subjectOf(one))),
      ...listOf(given.assert),
    ];
  }
  return merged;
}

function overrideTarget(inFile: unknown, given: JsonObject): JsonObject {
  const base = typeof inFile === "string" ? { url: inFile } : mapOf(inFile);
  if ("command" in given) return { env: base.env, cwd: base.cwd, ...given };
  const headers = mapOf(given.headers);
  const kept = Object.entries(mapOf(base.headers)).filter(
    ([name]) => !(name.toLowerCase() in headers),
  );
  // A file named by a flag is found from here, not from the scenario's folder.
  const files = ["cacert", "cert", "key"].flatMap((key) =>
    typeof given[key] === "string" ? [[key, resolve(given[key])]] : [],
  );
  return {
    ...base,
    ...("url" in given && { command: undefined, env: undefined, cwd: undefined }),
    ...("authorization" in headers && { auth: undefined }),
    ...given,
    ...(isObject(given.auth) &&
      !("command" in given.auth) && { auth: { ...mapOf(base.auth), ...given.auth } }),
    ...Object.fromEntries(files),
    ...("headers" in given && { headers: { ...Object.fromEntries(kept), ...headers } }),
  };
}

/** What a threshold is about: all of it but its value. */
function subjectOf(text: unknown): unknown {
  const read = parseThreshold(String(text));
  return typeof read === "string" ? text : read.id.replace(/([<>])=? [^<>]*$/, "$1");
}
