import { isObject } from "../core/json.ts";
import { didYouMean } from "../core/suggest.ts";
import { GENERATORS, type Generate } from "./generators.ts";
import type { Path } from "./problems.ts";
import { Mistake } from "./values.ts";

export type Placeholder =
  | { kind: "env"; name: string }
  | { kind: "generated"; generate: Generate }
  /** A table and its column, or a captured value and a path into it. */
  | { kind: "named"; name: string; rest: string };

export type Piece = string | Placeholder;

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

function placeholderOf(inner: string): Placeholder | Mistake {
  const [, called = inner, list] = /^(\w+)\s*\((.*)\)$/s.exec(inner) ?? [];
  const make = GENERATORS.get(called);
  if (make !== undefined) {
    const generate = make(list?.trim() ? list.split(",").map((one) => one.trim()) : []);
    return typeof generate === "string"
      ? new Mistake(`\${${inner}} ${generate}`)
      : { kind: "generated", generate };
  }
  if (list !== undefined)
    return new Mistake(
      `there is no function "${called}".${didYouMean(called, [...GENERATORS.keys()])}`,
    );
  const [name = "", ...path] = inner.split(".");
  return name === "env"
    ? { kind: "env", name: path.join(".") }
    : { kind: "named", name, rest: path.join(".") };
}

/** A copy of a value in which `change` has replaced each string. */
export function mapStrings(
  value: unknown,
  change: (text: string, path: Path) => unknown,
  path: Path = [],
): unknown {
  if (typeof value === "string") return change(value, path);
  if (Array.isArray(value))
    return value.map((item, index) => mapStrings(item, change, [...path, index]));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [key, mapStrings(inner, change, [...path, key])]),
  );
}

/** Every placeholder in a value, and every mistake in writing one. */
export function placeholdersIn(
  value: unknown,
  base: Path = [],
): { path: Path; found: Placeholder | Mistake }[] {
  const all: { path: Path; found: Placeholder | Mistake }[] = [];
  mapStrings(
    value,
    (text, path) => {
      for (const found of [piecesOf(text)].flat())
        if (typeof found !== "string") all.push({ path, found });
    },
    base,
  );
  return all;
}

/** Makes text stand for itself in a scenario. */
export const literally = (value: unknown): unknown =>
  mapStrings(value, (text) => text.replaceAll("${", () => "$${"));

export const asText = (value: unknown): string =>
  typeof value === "string" ? value : (JSON.stringify(value) ?? "");

/** The placeholders that read a data file or a capture. */
export const namedIn = (value: unknown) =>
  placeholdersIn(value).flatMap(({ found }) =>
    found instanceof Mistake || found.kind !== "named" ? [] : [found],
  );
