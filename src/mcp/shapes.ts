import { isObject, type JsonObject } from "../core/json.ts";

/** Reaches the fields of a content block's annotations, and stops short of a tool's arguments. */
const MAX_DEPTH = 6;
/** These bound the memory and the time spent on a server whose replies are never alike. */
const MAX_ALTERNATIVES = 8;
const MAX_FIELDS = 32;
/** Matching a small item costs a tenth of parsing it, so a longer list is sampled. */
const MAX_ITEMS = 32;
/** The protocol gives these a few values, which decide what else must be there. */
const TAGS = new Set(["type", "resultType", "role", "cacheScope"]);
/** What lies inside these is the tool's business. */
const OPAQUE = new Set(["structuredContent", "inputSchema", "outputSchema"]);

type Fits = (value: unknown) => boolean;

/** Remembers the keys and types of some JSON values. Matching them is far cheaper than validating. */
export class Shapes {
  readonly #known: Fits[] = [];
  readonly #depth: number;

  constructor(depth = MAX_DEPTH) {
    this.#depth = depth;
  }

  has(value: unknown): boolean {
    for (const fits of this.#known) if (fits(value)) return true;
    return false;
  }

  add(value: unknown): void {
    if (this.#known.length < MAX_ALTERNATIVES && !this.has(value))
      this.#known.push(shapeOf(value, this.#depth));
  }
}

const kindOf = (value: unknown) =>
  value === null ? "null" : Array.isArray(value) ? "array" : typeof value;

const ofKind =
  (kind: string): Fits =>
  (value) =>
    kindOf(value) === kind;

const equalTo =
  (tag: string): Fits =>
  (value) =>
    value === tag;

function shapeOf(model: unknown, depth: number): Fits {
  if (depth > 0 && Array.isArray(model)) return listOf(model, depth - 1);
  return depth > 0 && isObject(model) ? objectOf(model, depth - 1) : ofKind(kindOf(model));
}

function listOf(models: unknown[], depth: number): Fits {
  const items = new Shapes(depth);
  for (const model of models) items.add(model);
  return (value) => {
    if (!Array.isArray(value)) return false;
    const stride = Math.ceil(value.length / MAX_ITEMS);
    for (let at = value.length - 1; at >= 0; at -= stride) if (!items.has(value[at])) return false;
    return true;
  };
}

function objectOf(model: JsonObject, depth: number): Fits {
  const keys = Object.keys(model).slice(0, MAX_FIELDS);
  const fields = Object.entries(model)
    .slice(0, MAX_FIELDS)
    .map(([key, inner]) =>
      TAGS.has(key) && typeof inner === "string"
        ? equalTo(inner)
        : shapeOf(inner, OPAQUE.has(key) ? 0 : depth),
    );
  return matching(keys, fields);
}

/** Apart from `objectOf`, so that it does not keep the model alive. */
const matching =
  (keys: string[], fields: Fits[]): Fits =>
  (value) => {
    if (!isObject(value)) return false;
    let at = 0;
    for (const key in value) if (key !== keys[at] || !fields[at++]?.(value[key])) return false;
    return at === keys.length;
  };
