import { homedir } from "node:os";
import { basename, resolve, sep } from "node:path";
import { isObject } from "../../core/json.ts";
import type { Named } from "../../secrets/credentials.ts";
import { readText } from "../text-file.ts";
import type { ClientConfig } from "./config-file.ts";
import type { Dialect } from "./dialects.ts";

/** A token, or a list of variables. */
const MAX_FILE_BYTES = 2 ** 20;

const BRACES = String.raw`\$\{([^{}]+)\}`;
const PATTERNS: Record<Dialect["variables"], RegExp | undefined> = {
  none: undefined,
  braces: new RegExp(BRACES, "g"),
  dollar: new RegExp(String.raw`${BRACES}|\$([A-Za-z_]\w*)`, "g"),
  unsure: new RegExp(String.raw`${BRACES}|(?<![^\s=:])\$([A-Z_][A-Z\d_]*)\b`, "g"),
};

type Environment = Record<string, string | undefined>;

/** Fills in the variables of one entry. What a client would leave empty, to fail later, is a problem. */
export class Variables {
  /** What came from outside the file, which is secret wherever it stands. */
  readonly filledIn: Named[] = [];
  readonly problems = new Set<string>();
  readonly #config: ClientConfig;
  readonly #workspace: string;

  constructor(config: ClientConfig, workspace: string) {
    this.#config = config;
    this.#workspace = workspace;
  }

  /** `own` is the entry's `env`, which a shell or mcp-remote among its arguments would read. */
  fill(text: string, own: Environment = {}, syntax = this.#config.dialect.variables): string {
    const pattern = PATTERNS[syntax];
    if (pattern === undefined) return text;
    return text.replace(pattern, (whole, inner: string | undefined, bare: string) => {
      if (inner !== undefined) return this.#valueOf(inner, own) ?? whole;
      // A password may hold a dollar.
      const isVariable = bare === bare.toUpperCase() || (own[bare] ?? process.env[bare]);
      return isVariable ? this.fromEnvironment(bare, own) : whole;
    });
  }

  fromEnvironment(name: string, own: Environment = {}, fallback?: string): string {
    const value = own[name] ?? process.env[name];
    if (!value && fallback !== undefined) return fallback;
    if (value === undefined) this.problems.add(`the environment variable ${name} is not set`);
    else this.filledIn.push([name, value]);
    return value ?? "";
  }

  pathTo(given: string): string {
    return resolve(this.#workspace, this.fill(given).replace(/^~(?=$|[/\\])/, homedir));
  }

  read(path: string): string {
    const text = readText(this.pathTo(path), MAX_FILE_BYTES);
    if (typeof text === "string") return text;
    this.problems.add(text.message);
    return "";
  }

  #valueOf(inner: string, own: Environment): string | undefined {
    const place = this.#places.get(inner);
    if (place !== undefined) return place;
    const [, name, fallback] = /^(?:env:)?([A-Za-z_]\w*)(?::-(.*))?$/s.exec(inner) ?? [];
    if (name !== undefined) return this.fromEnvironment(name, own, fallback);
    const [, kind, rest = ""] = /^(input|file|config|command):(.+)$/s.exec(inner) ?? [];
    if (kind === "input") return this.#input(rest);
    if (kind === "file") {
      const value = this.read(rest).trim();
      this.filledIn.push(["secret", value]);
      return value;
    }
    if (kind !== undefined) this.problems.add(`only the editor can fill in \${${kind}:...}`);
    return undefined;
  }

  get #places(): Map<string, string> {
    const folder = this.#workspace;
    return new Map(
      Object.entries({
        ...{ workspaceFolder: folder, workspaceRoot: folder, CLAUDE_PROJECT_DIR: folder },
        ...{ workspaceFolderBasename: basename(folder), userHome: homedir() },
        ...{ pathSeparator: sep, "/": sep },
      }),
    );
  }

  /** VS Code asks for these, and keeps the answers where we cannot read them. */
  #input(id: string): string {
    const name = `MCP_SOAK_INPUT_${id.toUpperCase().replace(/\W/g, "_")}`;
    const { inputs, mcp } = this.#config.content;
    const declared = [inputs ?? (isObject(mcp) && mcp.inputs)].flat().filter(isObject);
    const fallback = declared.find((one) => one.id === id)?.default;
    if (process.env[name] !== undefined) return this.fromEnvironment(name);
    if (typeof fallback === "string") return fallback;
    this.problems.add(`VS Code would ask for \${input:${id}}. Set ${name} to the answer`);
    return "";
  }
}
