// An MCP client's own config file, and the one server in it that the user means.
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { isObject, type JsonObject, valueAt } from "../../core/json.ts";
import { didYouMean } from "../../core/suggest.ts";
import { printable, shorten } from "../../core/text.ts";
import { refuse } from "../problems.ts";
import { readText } from "../text-file.ts";
import { MAX_NESTING, Mistake } from "../values.ts";
import { type Dialect, dialectOf } from "./dialects.ts";

/** Claude Code keeps its history in the same file. */
const MAX_CONFIG_BYTES = 32 * 2 ** 20;
/** Spares a scenario the loading of a parser. */
const MAY_HOLD_SERVERS = /["'](mcpServers|servers)["']|“(mcpServers|servers)”/;
/** Where each client keeps its servers by name. The last is VS Code's older place, in its settings. */
const SERVER_MAPS = [["mcpServers"], ["mcp_servers"], ["servers"], ["mcp", "servers"]];
/** A name is a word or two. A longer one was pasted by mistake, and may hold anything. */
const MAX_NAME_CHARS = 60;

export interface Entry {
  name: string;
  settings: JsonObject;
  /** The project that it is for. */
  workspace: string;
  /** Set where Claude Code has it only in a folder that we are not in. */
  elsewhere?: string;
}

export interface ClientConfig {
  file: string;
  content: JsonObject;
  dialect: Dialect;
  entries: Entry[];
}

/** Undefined where the file is something else, such as a scenario. `isExpected` makes that an error. */
export async function readClientConfig(
  file: string,
  isExpected = false,
): Promise<ClientConfig | undefined> {
  if (/\.ya?ml$/i.test(file) && !isExpected) return undefined;
  const isToml = /\.toml$/i.test(file);
  const isSure = isExpected || isToml;
  const text = readText(file, MAX_CONFIG_BYTES);
  if (text instanceof Mistake) {
    if (isSure) throw refuse([`Cannot read the config: ${text.message}.`]);
    return undefined;
  }
  const mayBeOne = isToml || MAY_HOLD_SERVERS.test(text);
  const content = mayBeOne ? await (isToml ? parseToml : parseJsonc)(text, file) : undefined;
  if (!isObject(content) || serverMapsIn(content).length === 0) {
    if (!isSure) return undefined;
    throw refuse([
      `${file} is not an MCP client's config: it has no mcpServers, servers or mcp_servers.`,
    ]);
  }
  return {
    file,
    content,
    dialect: dialectOf(resolve(file), content),
    entries: entriesIn(content, file),
  };
}

// The libraries' own messages are not passed on whole, as they quote the line and its secrets.

async function parseToml(text: string, file: string): Promise<unknown> {
  const { parse, TomlError } = await import("smol-toml");
  try {
    return parse(text, { maxDepth: MAX_NESTING, integersAsBigInt: "asNeeded" });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    throw refuse([`${file}:${error.line}: ${error.message.split("\n")[0]}`]);
  }
}

async function parseJsonc(text: string, file: string): Promise<unknown> {
  const { parse, printParseErrorCode } = await import("jsonc-parser");
  const errors: import("jsonc-parser").ParseError[] = [];
  let content: unknown;
  try {
    content = parse(text, errors, { allowTrailingComma: true });
  } catch {
    throw refuse([`${file} nests too deeply.`]);
  }
  const [first] = errors;
  // JSON is YAML too, so a scenario with `servers` in a tool's arguments has another reader.
  const isScenario = isObject(content) && ("target" in content || "flows" in content);
  if (first === undefined || isScenario) return content;
  const lines = text.slice(0, first.offset).split("\n");
  const why = printParseErrorCode(first.error).replace(/\B[A-Z]/g, " $&");
  const place = `${file}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
  throw refuse([`${place}: this is not JSON: ${why.toLowerCase()}.`]);
}

/** Each map of servers, with the folder that Claude Code keeps it under. */
function serverMapsIn(content: JsonObject): { map: JsonObject; project?: string }[] {
  const projects = Object.entries(isObject(content.projects) ? content.projects : {});
  return [
    ...SERVER_MAPS.map((path) => ({ map: valueAt(content, path) })),
    ...projects.map(([project, own]) => ({ map: valueAt(own, ["mcpServers"]), project })),
  ].flatMap((one) => (isObject(one.map) ? { ...one, map: one.map } : []));
}

function entriesIn(content: JsonObject, file: string): Entry[] {
  const here = process.cwd();
  const entries = serverMapsIn(content).flatMap(({ map, project }) =>
    Object.entries(map).flatMap(([name, settings]): Entry[] => {
      if (!isObject(settings)) return [];
      const isElsewhere = project !== undefined && resolve(project) !== here;
      const workspace = project ?? workspaceOf(resolve(file)) ?? here;
      return [{ name, settings, workspace, ...(isElsewhere && { elsewhere: project }) }];
    }),
  );
  // As in Claude Code, this folder's entry comes later and replaces the user's own of that name.
  const inReach = new Map(entries.filter((one) => !one.elsewhere).map((one) => [one.name, one]));
  return [...inReach.values(), ...entries.filter((one) => one.elsewhere && !inReach.has(one.name))];
}

/** A project's file says where the project is. One of the user's own serves any folder. */
function workspaceOf(file: string): string | undefined {
  const folder = dirname(file);
  if (basename(file) === ".mcp.json") return folder;
  const isInProject = /^\.(vscode|cursor|gemini|codex)$/.test(basename(folder));
  return isInProject && dirname(folder) !== homedir() ? dirname(folder) : undefined;
}

const isDisabled = ({ settings }: Entry) =>
  settings.disabled === true || settings.enabled === false;

export const shownName = (name: string): string => shorten(printable(name), MAX_NAME_CHARS);

/** Nothing of another entry is shown but its name and its kind. */
export function chooseEntry({ file, entries }: ClientConfig, name: string | undefined): Entry {
  const fitting = entries.filter((one) => name === undefined || one.name === name);
  const [only] = fitting;
  if (only && fitting.length === 1 && (name !== undefined || !isDisabled(only))) return only;
  if (entries.length === 0) throw refuse([`${file} has no servers.`]);
  const names = entries.map((one) => shownName(one.name));
  const lead =
    name === undefined
      ? `Name a server of ${file} with --server:`
      : only
        ? `${file} has "${shownName(name)}" for several folders. Run this from one of them:`
        : `${file} has no server "${shownName(name)}".${didYouMean(name, names)} It has:`;
  const rows = (only ? fitting : entries).map((one) => {
    const notes = [
      one.settings.command === undefined ? "a URL" : "a command",
      isDisabled(one) && "disabled",
      one.elsewhere && `in ${printable(one.elsewhere)}`,
    ];
    return `  ${shownName(one.name)} (${notes.filter(Boolean).join(", ")})`;
  });
  throw refuse([lead, ...rows]);
}
