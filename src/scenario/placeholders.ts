import { GENERATORS, type Generate } from "../core/generators.ts";
import { isObject } from "../core/json.ts";
import { didYouMean } from "../core/suggest.ts";
import { mapNamed } from "../secrets/in-json.ts";
import { nameAt, type Path } from "./problems.ts";
import { Mistake } from "./values.ts";

export type Placeholder =
  | { kind: "env"; name: string }
  | { kind: "generated"; name: string; args: string[]; generate: Generate }
  /** A table and its column, or a captured value and a path into it. */
  | { kind: "named"; name: string; rest: string };

type Piece = string | Placeholder;

/** Splits text at its `${...}`. A value put in later is never read again, so it stays data. */
export function piecesOf(text: string): Piece[] | Mistake {
  const pieces: Piece[] = [];
  for (const [part, inner] of text.matchAll(/\$\$\{|\$\{([^{}]*)\}|\$\{|\$|[^$]+/g)) {
    if (part === "${")
      return new Mistake('has "${" with no "}". Write "$${" for the characters themselves');
    const piece =
      inner === undefined ? part.replace("$${", () => "${") : placeholderOf(inner.trim());
    if (piece instanceof Mistake) return piece;
    const last = pieces.at(-1);
    if (typeof piece === "string" && typeof last === "string")
      pieces[pieces.length - 1] = last + piece;
    else pieces.push(piece);
  }
  return pieces;
}

/** Up to the next comma that is not inside quotes. */
const ARGUMENT = /\s*("[^"]*"|'[^']*')\s*(?=,|$)|[^,]+/g;

function placeholderOf(inner: string): Placeholder | Mistake {
  const [, called = inner, list] = /^(\w+)\s*\((.*)\)$/s.exec(inner) ?? [];
  const make = GENERATORS.get(called);
  if (make !== undefined) {
    const args = list?.trim() ? (list.match(ARGUMENT) ?? []).map((one) => one.trim()) : [];
    const generate = make(args);
    return typeof generate === "string"
      ? new Mistake(`\${${inner}} ${generate}`)
      : { kind: "generated", name: called, args, generate };
  }
  if (list !== undefined)
    return new Mistake(
      `there is no function "${called}".${didYouMean(called, [...GENERATORS.keys()])}`,
    );
  const [, name = "", rest = ""] = /^([^.[]*)\.?(.*)$/s.exec(inner) ?? [];
  if (name !== "env") return { kind: "named", name, rest };
  return /^[A-Za-z_]\w*$/.test(rest)
    ? { kind: "env", name: rest }
    : new Mistake(`needs a variable's name in letters, digits and _, as in \${env.API_KEY}`);
}

/** A copy of a value in which `change` has replaced each string and number. */
export function mapLeaves(
  value: unknown,
  change: (leaf: string | number, path: Path) => unknown,
  path: Path = [],
): unknown {
  if (typeof value === "string" || typeof value === "number") return change(value, path);
  if (Array.isArray(value))
    return value.map((item, index) => mapLeaves(item, change, [...path, index]));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [key, mapLeaves(inner, change, [...path, key])]),
  );
}

export const mapStrings = (value: unknown, change: (text: string, path: Path) => unknown) =>
  mapLeaves(value, (leaf, path) => (typeof leaf === "string" ? change(leaf, path) : leaf));

/** Every placeholder in a value, and every mistake in writing one. */
export function placeholdersIn(value: unknown): { path: Path; found: Placeholder | Mistake }[] {
  const all: { path: Path; found: Placeholder | Mistake }[] = [];
  mapStrings(value, (text, path) => {
    for (const found of [piecesOf(text)].flat())
      if (typeof found !== "string") all.push({ path, found });
  });
  return all;
}

/** Whether it names a generator or a variable. Any other `${` in a flag may be part of a secret. */
export const asksForValues = (text: string): boolean =>
  new RegExp(`\\$\\{\\s*(env\\.|(${[...GENERATORS.keys()].join("|")})\\s*[(}])`).test(text);

/** Makes text stand for itself in a scenario. */
export const literally = (value: unknown): unknown =>
  mapStrings(value, (text) => text.replaceAll("${", () => "$${"));

/** The placeholders that read a data file or a capture. */
export const namedIn = (value: unknown) =>
  placeholdersIn(value).flatMap(({ found }) => ("rest" in found ? [found] : []));

/** Each placeholder that reads a data file or a capture, and the name of the argument that it fills. */
export function readsIn(templates: unknown) {
  const reads: { name: string; rest: string; argument: string }[] = [];
  mapNamed(templates, "", (leaf, argument) => {
    for (const { name, rest } of namedIn(leaf)) reads.push({ name, rest, argument });
  });
  return reads;
}

/** The environment variables that a value reads, each once. */
export const variablesIn = (value: unknown): string[] => [
  ...new Set(
    placeholdersIn(value).flatMap(({ found }) =>
      "kind" in found && found.kind === "env" ? found.name : [],
    ),
  ),
];

/** Fills a setting's placeholders. Their mistakes have been reported already, so any such is left as it is. */
export function expand(
  value: unknown,
  fill: (placeholder: Placeholder) => string | undefined = fromEnvironment,
): unknown {
  return mapStrings(value, (text, path) => {
    const pieces = piecesOf(text);
    if (pieces instanceof Mistake) return text;
    const isUrl = /^(|url|tokenUrl|proxy|serverMetrics)$/.test(nameAt(path));
    const [loginEnd, queryStart] = isUrl ? urlBounds(pieces) : [0, Infinity];
    const filled = pieces.map((piece, at) => {
      if (typeof piece === "string") return piece;
      const value = fill(piece) ?? "";
      // Elsewhere in a URL, a value may be a whole origin or path.
      return at < loginEnd || at > queryStart ? encodeURIComponent(value) : value;
    });
    return filled.join("");
  });
}

/** The piece of a URL that ends its login, and the one that starts its query. */
function urlBounds(pieces: Piece[]): [number, number] {
  const texts = pieces.map((piece) => (typeof piece === "string" ? piece : ""));
  const hasLogin = /^https?:\/\/[^/?]*@/i.test(texts.join(""));
  const query = texts.findIndex((text) => /[?&]/.test(text));
  return [
    hasLogin ? texts.findIndex((text) => text.includes("@")) : 0,
    query < 0 ? Infinity : query,
  ];
}

export const fromEnvironment = (placeholder: Placeholder) =>
  placeholder.kind === "env" ? process.env[placeholder.name] : undefined;
