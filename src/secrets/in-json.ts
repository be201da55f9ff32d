// Finds the credentials in a JSON value, such as a tool's arguments or its result.
import { isObject, type JsonObject } from "../core/json.ts";
import { isCredential, namesCredential, PLAIN_CHARS } from "./credentials.ts";
import {
  credentialSpans,
  GAP,
  maskSpans,
  type Span,
  withGaps,
  withoutScheme,
  writtenParts,
} from "./in-text.ts";

/** In `{ name: "Authorization", value: "x" }`, one field gives the name of another. */
const LABEL_KEYS = ["name", "key", "header"];

const labelKeyOf = (entry: JsonObject): string | undefined =>
  Object.keys(entry).some((key) => /^values?$/i.test(key))
    ? Object.keys(entry).find(
        (key) => LABEL_KEYS.includes(key.toLowerCase()) && typeof entry[key] === "string",
      )
    : undefined;

/**
 * A copy of a value in which `change` has replaced each string and number. It is told the name that
 * a reader would give to each: its key, its label in a list of names and values, or its flag.
 */
export function mapNamed(
  value: unknown,
  name: string,
  change: (leaf: string | number, name: string) => unknown,
): unknown {
  if (typeof value === "string" || typeof value === "number") return change(value, name);
  // Whatever lies inside `credentials` is suspect too.
  const within = (inner: string) => (namesCredential(name) ? `${name} ${inner}` : inner);
  if (Array.isArray(value))
    return value.map((item, at) => {
      const before = value[at - 1];
      if (Array.isArray(item) && item.length === 2 && typeof item[0] === "string")
        return [mapNamed(item[0], name, change), mapNamed(item[1], within(item[0]), change)];
      const isFlagged =
        typeof before === "string" && /^--[\w-]+$/.test(before) && item?.[0] !== "-";
      return mapNamed(item, isFlagged ? before : name, change);
    });
  if (!isObject(value)) return value;
  const labelKey = labelKeyOf(value);
  const nameOf = (key: string): string => {
    if (key === labelKey) return "";
    if (!/^values?$/i.test(key)) return within(key);
    return labelKey === undefined ? name : within(`${value[labelKey]}`);
  };
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [key, mapNamed(inner, nameOf(key), change)]),
  );
}

function spansIn(text: string, name: string): Span[] {
  const gapped = withGaps(text);
  const value = withoutScheme(gapped);
  const isWhole = isCredential(name, value.replaceAll(GAP, ""));
  const parts = isWhole ? writtenParts(gapped, [text.length - value.length, text.length]) : [];
  if (isWhole && !value.includes(GAP)) return parts;
  // Beside a placeholder, a few characters are a prefix, as in `user-${client}`.
  return [...parts.filter(([start, end]) => end - start >= PLAIN_CHARS), ...credentialSpans(text)];
}

/** The credentials that are written into a value. `name` is what the whole of it goes by. */
export function credentialsIn(value: unknown, name = ""): string[] {
  const found: string[] = [];
  mapNamed(value, name, (leaf, inner) => {
    for (const span of spansIn(`${leaf}`, inner)) found.push(`${leaf}`.slice(...span));
  });
  return found;
}

/** A copy of a value without those credentials. */
export const maskCredentials = (value: unknown, name = ""): unknown =>
  mapNamed(value, name, (leaf, inner) => {
    const spans = spansIn(`${leaf}`, inner);
    return spans.length > 0 ? maskSpans(`${leaf}`, spans) : leaf;
  });
