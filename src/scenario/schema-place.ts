import { isObject, valueAt } from "../core/json.ts";

/** A server's schema can multiply its alternatives at each level, or refer to itself. */
const MAX_ALTERNATIVES = 256;

/** A place in a tool's input schema, with references and alternatives followed. */
export class SchemaPlace {
  readonly isRequired: boolean;
  readonly #root: unknown;
  readonly #options: unknown[];

  constructor(root: unknown, schemas: unknown[] = [root], isRequired = true) {
    this.#root = root;
    this.isRequired = isRequired;
    const options = new Set(schemas);
    for (const schema of options) {
      if (!isObject(schema) || options.size > MAX_ALTERNATIVES) continue;
      const referred =
        typeof schema.$ref === "string" ? [valueAt(root, schema.$ref.split("/").slice(1))] : [];
      for (const inner of [referred, schema.anyOf, schema.oneOf, schema.allOf].flat())
        options.add(inner);
    }
    this.#options = [...options].filter(isObject);
  }

  at(key: string | number): SchemaPlace {
    const paths =
      typeof key === "number"
        ? [["prefixItems", key], ["items"]]
        : [["properties", key], ["additionalProperties"]];
    const inner = this.#options.map((one) =>
      paths.map((path) => valueAt(one, path)).find(isObject),
    );
    const isRequired = typeof key === "number" || this.keyword("required").flat().includes(key);
    return new SchemaPlace(this.#root, inner, isRequired);
  }

  /** What each alternative says under this keyword. */
  keyword(name: string): unknown[] {
    return this.#options.map((one) => valueAt(one, [name])).filter((value) => value !== undefined);
  }

  get types(): unknown[] {
    return this.#options.flatMap((one) => {
      const listed = [valueAt(one, ["enum"]), valueAt(one, ["const"])]
        .flat()
        .filter((value) => value !== undefined);
      return valueAt(one, ["type"]) ?? listed.map((value) => typeof value);
    });
  }
}
