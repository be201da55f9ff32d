// How clients differ in reading an entry, as their sources and documentation had it in January 2027.
import { isPassedOnBySdks } from "../../clients/environment.ts";
import type { JsonObject } from "../../core/json.ts";

export interface Dialect {
  /** `braces` is every form of `${...}`, and `dollar` adds `$NAME`. `unsure` takes that only as a word of its own. */
  variables: "none" | "braces" | "dollar" | "unsure";
  /** Whether a stdio server gets this variable of the client's own environment. */
  passesOn(name: string): boolean;
  /** It tries both HTTP transports, whatever the entry's `type`. */
  detectsTransport?: boolean;
  /** Its `command` may be a whole line. */
  splitsCommand?: boolean;
}

const CLAUDE_DESKTOP: Dialect = { variables: "none", passesOn: isPassedOnBySdks };
const CLAUDE_CODE: Dialect = { variables: "braces", passesOn: () => true };
const VS_CODE: Dialect = { variables: "braces", passesOn: () => true, detectsTransport: true };
const CODEX: Dialect = {
  variables: "none",
  passesOn: (name) => isPassedOnBySdks(name) || /^(LANG|LC_ALL|TMPDIR|TZ)$/.test(name),
};
const GEMINI_CLI: Dialect = {
  variables: "dollar",
  passesOn: (name) => !/TOKEN|SECRET|PASSW|KEY|AUTH|CREDENTIAL/i.test(name),
};
/** What these two pass on is not stated, so they get the least. */
const CURSOR_OR_WINDSURF: Dialect = {
  variables: "braces",
  passesOn: isPassedOnBySdks,
  splitsCommand: true,
};
const UNKNOWN: Dialect = { ...CURSOR_OR_WINDSURF, variables: "unsure" };

const BY_FILE_NAME: [RegExp, Dialect][] = [
  [/claude_desktop_config\.json$/i, CLAUDE_DESKTOP],
  [/(^|[/\\])\.(mcp|claude)\.json$/i, CLAUDE_CODE],
  [/(^|[/\\])settings\.json$/i, GEMINI_CLI],
  [/(\.cursor[/\\]mcp|mcp_config)\.json$/i, CURSOR_OR_WINDSURF],
];

/** Five clients write the same keys, so only the file's name tells them apart. */
export function dialectOf(file: string, content: JsonObject): Dialect {
  if ("mcp_servers" in content) return CODEX;
  if ("projects" in content) return CLAUDE_CODE;
  if (!("mcpServers" in content)) return VS_CODE;
  return BY_FILE_NAME.find(([pattern]) => pattern.test(file))?.[1] ?? UNKNOWN;
}
