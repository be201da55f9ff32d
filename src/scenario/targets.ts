import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { asText, type JsonObject, valueAt } from "../core/json.ts";
import { range } from "../core/numbers.ts";
import type { FreshHeader } from "../http/target.ts";
import type { Target } from "../mcp/target.ts";
import type { Named } from "../secrets/credentials.ts";
import {
  expand,
  fromEnvironment,
  mapStrings,
  namedIn,
  type Placeholder,
  piecesOf,
  placeholdersIn,
} from "./placeholders.ts";
import type { DataTable } from "./plan.ts";
import { dotted, type Path, type Problems } from "./problems.ts";
import { listAt } from "./references.ts";
import { targetSchema } from "./target-schema.ts";
import { beside } from "./text-file.ts";
import { Mistake } from "./values.ts";

interface Context {
  problems: Problems;
  /** Where the scenario's relative paths start. */
  folder: string;
  tables: Record<string, DataTable>;
  clients: number;
}

/** Whether a target's setting names a file. PEM may be given whole, and a module may be a package. */
export function namesFile(text: string, path: Path): boolean {
  const setting = dotted(path);
  if (setting === "module") return text.startsWith(".");
  return /^(cacert|cert|key|auth\.privateKey)$/.test(setting) && !text.includes("-----BEGIN");
}

/** The scenario's target, and each flow's where that is another. */
export function resolveTargets(scenario: JsonObject, context: Context) {
  const given = listAt(scenario, "flows").map((flow) => valueAt(flow, ["target"]));
  const needsMain =
    scenario.target !== undefined || given.length === 0 || given.includes(undefined);
  const main = needsMain ? resolveTarget(scenario.target ?? {}, ["target"], context) : undefined;
  const own = given.map((one, index) =>
    one === undefined ? undefined : resolveTarget(one, ["flows", index, "target"], context, main),
  );
  // Flows that name the same server share their clients.
  const shared = own.map((one) => [main, ...own].find((other) => isDeepStrictEqual(other, one)));
  return {
    target: main ?? own[0],
    flowTargets: shared.map((one) => (one === main ? undefined : one)),
  };
}

/** A target, with a variant for each client where it reads a data file. `base` is what a flow's URL is relative to. */
function resolveTarget(
  given: unknown,
  path: Path,
  { problems, folder, tables, clients }: Context,
  base?: Target,
): Target | undefined {
  const used = namedIn(given).map(({ name }) => name);
  if (!used.every((name) => Object.hasOwn(tables, name))) return undefined;
  const countsClients = placeholdersIn(given).some(({ found }) => isClientNumber(found));
  const rows = Math.max(
    countsClients ? clients : 1,
    base?.perClient?.length ?? 1,
    ...used.map((name) => tables[name]?.lines.length ?? 1),
  );

  const variants = range(Math.min(rows, clients)).map((client) => {
    const filledIn: Named[] = [];
    const fill = (placeholder: Placeholder) => {
      if (placeholder.kind === "generated")
        return asText(placeholder.generate({ flowNumber: 0, clientNumber: client }, () => 0));
      const column =
        placeholder.kind === "named"
          ? tables[placeholder.name]?.columns[placeholder.rest]
          : undefined;
      const value = column ? asText(column[client % column.length]) : fromEnvironment(placeholder);
      filledIn.push(["rest" in placeholder ? placeholder.rest : placeholder.name, value ?? ""]);
      return value;
    };
    const filled = expand(given, fill);
    const inherited = base?.perClient?.[client % base.perClient.length] ?? base;
    const target =
      typeof filled === "string"
        ? fromUrl(filled, inherited, path, problems)
        : problems.parse(targetSchema, withFiles(filled, folder), path);
    const freshHeaders = target?.kind === "http" ? freshIn(given, target.headers, fill) : [];
    return (
      target && {
        ...target,
        ...(freshHeaders.length > 0 && { freshHeaders }),
        filledIn: [...(target.filledIn ?? []), ...filledIn],
      }
    );
  });
  const [first] = variants;
  return first && (countsClients || used.length > 0 || base?.perClient)
    ? { ...first, perClient: variants.filter((one) => one !== undefined) }
    : first;
}

const isClientNumber = (found: Placeholder | Mistake) => "args" in found && found.name === "client";

/** The headers whose placeholders change from one request to the next. */
function freshIn(
  given: unknown,
  samples: Record<string, string>,
  fill: (placeholder: Placeholder) => string | undefined,
): FreshHeader[] {
  return Object.entries(samples).flatMap(([name, sample]) => {
    const written = piecesOf(asText(valueAt(given, ["headers", name])).trim());
    const pieces = (written instanceof Mistake ? [] : written).map((piece) => {
      if (typeof piece === "string") return piece;
      const isFresh = piece.kind === "generated" && !isClientNumber(piece);
      return isFresh ? { name: piece.name, args: piece.args } : (fill(piece) ?? "");
    });
    return pieces.every((piece) => typeof piece === "string") ? [] : { name, sample, pieces };
  });
}

/** A bare URL keeps the main target's settings, but only on its origin: credentials go nowhere else. */
function fromUrl(
  address: string,
  base: Target | undefined,
  path: Path,
  problems: Problems,
): Target | undefined {
  const baseUrl = base?.kind === "http" ? base.url : undefined;
  const url = address.startsWith("/") && baseUrl ? new URL(address, baseUrl).href : address;
  const own = problems.parse(targetSchema, { url }, path);
  if (
    !(own?.kind === "http" && base?.kind === "http") ||
    new URL(own.url).origin !== new URL(base.url).origin
  )
    return own;
  return { ...base, url: own.url, transport: undefined, protocol: undefined, perClient: undefined };
}

const withFiles = (target: unknown, folder: string): unknown =>
  mapStrings(target, (text, path) => {
    if (dotted(path) === "cwd") return resolve(folder, text);
    if (!namesFile(text, path)) return text;
    return path[0] === "module" ? resolve(folder, text) : beside(folder, text);
  });
