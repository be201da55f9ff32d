// From one entry of a client's config to a scenario's `target`.
import { parseEnv } from "node:util";
import { z } from "zod";
import type { JsonObject } from "../../core/json.ts";
import { printable } from "../../core/text.ts";
import { secretsInEnvironment } from "../../secrets/commands.ts";
import type { Named } from "../../secrets/credentials.ts";
import { literally } from "../placeholders.ts";
import { dotted, type Locate, refuse } from "../problems.ts";
import type { ScenarioFile } from "../scenario-file.ts";
import { type ClientConfig, chooseEntry, shownName } from "./config-file.ts";
import type { Dialect } from "./dialects.ts";
import { throughMcpRemote } from "./mcp-remote.ts";
import { Variables } from "./variables.ts";

const word = z.string("must be text");
const text = z.union([word, z.number(), z.boolean()], "must be text").transform(String);
const byName = z.record(word, text.nullable(), "must map names to values");

/** The keys that say how to reach a server, in any client. The others are the client's own affair. */
const entrySchema = z
  .object({
    type: word,
    command: word,
    args: z.array(text, "must be a list"),
    env: byName,
    envFile: word,
    cwd: word,
    ...{ url: word, httpUrl: word, serverUrl: word, headers: byName, headersHelper: word },
    ...{ http_headers: byName, env_http_headers: byName, bearer_token_env_var: word },
    env_vars: z.array(z.union([word, z.object({ name: word }).transform(({ name }) => name)])),
  })
  .partial();
type Settings = z.infer<typeof entrySchema>;

export interface ConfiguredServer extends ScenarioFile {
  /** What a plan's target has, and a scenario cannot say. */
  extras: { filledIn: Named[]; withheld?: string[] };
}

/** A scenario with only that server as its target. Headers that flags replace need not be filled in. */
export function configuredServer(
  config: ClientConfig,
  name: string | undefined,
  replaced: string[],
): ConfiguredServer {
  const entry = chooseEntry(config, name);
  const place = `${config.file}: ${shownName(entry.name)}`;
  const locate: Locate = (path) => [place, dotted(path.slice(1))].filter(Boolean).join(": ");
  const refusal = (problems: string[]) =>
    refuse(problems.map((problem) => `${place}: ${printable(problem)}`));
  const present = Object.entries(entry.settings).filter(([, value]) => value !== null);
  const { data: settings, error } = entrySchema.safeParse(Object.fromEntries(present));
  if (error) throw refusal(error.issues.map(({ path, message }) => `${dotted(path)} ${message}`));

  const variables = new Variables(config, entry.workspace);
  const target = targetOf(settings, { dialect: config.dialect, variables, replaced });
  if (variables.problems.size > 0) throw refusal([...variables.problems]);
  const withheld = Object.keys(process.env).filter(
    (one) => !config.dialect.passesOn(one) && !settings.env_vars?.includes(one),
  );
  const filledIn = variables.filledIn.flatMap(([key, value]) =>
    secretsInEnvironment({ [key]: value }),
  );
  return {
    scenario: { target: literally(target) },
    locate,
    folder: ".",
    extras: { filledIn, ...("command" in target && { withheld }) },
  };
}

interface Reading {
  dialect: Dialect;
  variables: Variables;
  replaced: string[];
}

const pairsOf = (map: Settings["env"] = {}): Named[] =>
  Object.entries(map).filter((pair): pair is Named => pair[1] !== null);

function targetOf(settings: Settings, reading: Reading): JsonObject {
  const { variables } = reading;
  const { command, args = [], envFile, cwd = ".", type = "stdio" } = settings;
  const url = settings.httpUrl || settings.serverUrl || settings.url;
  if (!command || (url && type !== "stdio")) return urlTarget(url, settings, reading);

  const env = Object.fromEntries([
    ...Object.entries(envFile ? parseEnv(variables.read(envFile)) : {}),
    ...pairsOf(settings.env).map(([name, value]) => [name, variables.fill(value)]),
  ]);
  // A path may hold spaces, and quotes are for a shell to read.
  const isLine = reading.dialect.splitsCommand && /^[\w.-]+ [^"']+$/.test(command);
  const words = [...(isLine ? command.trim().split(/\s+/) : [command]), ...args];
  const fill = (one: string) => variables.fill(one, env);
  const remote = throughMcpRemote(words);
  if (remote === undefined) {
    const folder = variables.pathTo(cwd);
    return { command: words.map(fill), env, ...(folder !== process.cwd() && { cwd: folder }) };
  }
  // It fills in its headers itself, in any client.
  const headers = kept(remote.headers, reading).map(([name, value]) => [
    name,
    variables.fill(value, env, reading.dialect.variables === "none" ? "braces" : undefined),
  ]);
  return { url: fill(remote.url), headers: Object.fromEntries(headers), transport: remote.type };
}

const kept = (headers: Named[], { replaced }: Reading): Named[] =>
  headers.filter(([name]) => !replaced.includes(name.toLowerCase()));

function urlTarget(url: string | undefined, settings: Settings, reading: Reading): JsonObject {
  const { dialect, variables, replaced } = reading;
  const { type = "", bearer_token_env_var: bearer } = settings;
  if (!url) variables.problems.add("has neither a command nor a url");
  if (/^(ws|websocket)$/i.test(type))
    variables.problems.add("WebSocket needs a transport of your own; see docs/library.md");
  if (settings.headersHelper && replaced.length === 0)
    variables.problems.add("headersHelper is not run. Give its headers with -H or --token-command");
  const written = [...pairsOf(settings.headers), ...pairsOf(settings.http_headers)];
  // Codex leaves out a header whose variable is not set.
  const named = pairsOf(settings.env_http_headers).filter(([, name]) => process.env[name]);
  const headers = [
    ...kept(written, reading).map(([name, value]) => [name, variables.fill(value)]),
    ...kept(named, reading).map(([name, variable]) => [name, variables.fromEnvironment(variable)]),
    ...kept(bearer ? [["Authorization", bearer]] : [], reading).map(([name, variable]) => [
      name,
      `Bearer ${variables.fromEnvironment(variable)}`,
    ]),
  ];
  const transport = dialect.detectsTransport
    ? undefined
    : /http|sse/i.exec(type)?.[0].toLowerCase();
  return { url: variables.fill(url ?? ""), headers: Object.fromEntries(headers), transport };
}
