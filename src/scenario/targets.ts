import { isAbsolute, join, resolve } from "node:path";
import { isObject, type JsonObject, valueAt } from "../core/json.ts";
import { range } from "../core/numbers.ts";
import type { Target } from "../mcp/target.ts";
import { asText, mapStrings, namedIn, type Placeholder, piecesOf } from "./placeholders.ts";
import type { Table } from "./plan.ts";
import type { Path, Problems } from "./problems.ts";
import { targetSchema } from "./target-schema.ts";
import { Mistake } from "./values.ts";

export interface Context {
  problems: Problems;
  /** Where the scenario's relative paths start. */
  folder: string;
  tables: Record<string, Table>;
}

export const beside = (folder: string, file: string): string =>
  isAbsolute(file) ? file : join(folder, file);

/** Fills a setting's placeholders. Their mistakes have been reported already, so any such is left as it is. */
export function expand(
  value: unknown,
  fill: (placeholder: Placeholder) => string | undefined = fromEnvironment,
): unknown {
  return mapStrings(value, (text, path) => {
    const pieces = piecesOf(text);
    if (pieces instanceof Mistake) return text;
    const isUrl = path.length === 0 || path.at(-1) === "url";
    return pieces.reduce<string>((whole, piece) => {
      if (typeof piece === "string") return whole + piece;
      const filled = fill(piece) ?? "";
      return whole + (isUrl && /^http.*\?/.test(whole) ? encodeURIComponent(filled) : filled);
    }, "");
  });
}

const fromEnvironment = (placeholder: Placeholder) =>
  placeholder.kind === "env" ? process.env[placeholder.name] : undefined;

const FILES = [["cacert"], ["cert"], ["key"], ["module"], ["auth", "privateKey"]];

/** A target, with a variant for each client where it reads a data file. `base` is what a flow's URL is relative to. */
export function resolveTarget(
  given: unknown,
  path: Path,
  clients: number,
  context: Context,
  base?: Target,
): Target | undefined {
  const { problems, folder, tables } = context;
  const used = namedIn(given).map(({ name }) => name);
  if (!used.every((name) => Object.hasOwn(tables, name))) return undefined;
  const rows = Math.max(
    base?.perClient?.length ?? 1,
    ...used.map((name) => tables[name]?.lines.length ?? 1),
  );

  const variants = range(Math.min(rows, clients)).map((client) => {
    const hidden: [string, string][] = [];
    const filled = expand(given, (placeholder) => {
      if (placeholder.kind === "generated") return undefined;
      const column =
        placeholder.kind === "named"
          ? tables[placeholder.name]?.columns[placeholder.rest]
          : undefined;
      const value = column ? asText(column[client % column.length]) : fromEnvironment(placeholder);
      hidden.push(["rest" in placeholder ? placeholder.rest : placeholder.name, value ?? ""]);
      return value;
    });
    const inherited = base?.perClient?.[client % base.perClient.length] ?? base;
    const target =
      typeof filled === "string"
        ? fromUrl(filled, inherited, path, problems)
        : problems.parse(targetSchema, withFiles(filled, folder), path);
    return target && { ...target, hidden: [...(target.hidden ?? []), ...hidden] };
  });
  const [first] = variants;
  return first && used.length + (base?.perClient?.length ?? 0) > 0
    ? { ...first, perClient: variants.filter((one) => one !== undefined) }
    : first;
}

/** A bare URL keeps the main target's settings, but only on its origin: credentials go nowhere else. */
function fromUrl(
  address: string,
  base: Target | undefined,
  path: Path,
  problems: Problems,
): Target | undefined {
  const baseUrl = base && "url" in base ? base.url : undefined;
  const url = address.startsWith("/") && baseUrl ? new URL(address, baseUrl).href : address;
  const own = problems.parse(targetSchema, { url }, path);
  if (
    !(own && "url" in own && base && "url" in base) ||
    new URL(own.url).origin !== new URL(base.url).origin
  )
    return own;
  return { ...base, url: own.url, transport: undefined, protocol: undefined, perClient: undefined };
}

function withFiles(target: unknown, folder: string): unknown {
  for (const path of FILES) {
    const holder = valueAt(target, path.slice(0, -1));
    const key = path.at(-1) ?? "";
    const file = isObject(holder) ? holder[key] : undefined;
    // A module may be a package's name, and a key may be given whole.
    const isPath =
      typeof file === "string" &&
      (key === "module" ? file.startsWith(".") : !file.includes("-----BEGIN"));
    if (isPath)
      (holder as JsonObject)[key] = key === "module" ? resolve(folder, file) : beside(folder, file);
  }
  return target;
}
