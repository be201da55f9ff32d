import { isObject, type JsonObject, valueAt } from "../core/json.ts";
import { HEADER_NAME } from "../http/headers.ts";
import { POST_HEADERS } from "../transport/streamable-http.ts";
import { MODERN_VERSION } from "./protocol.ts";

/** A tool argument that travels as `Mcp-Param-<name>` as well as in the body. */
export interface HeaderParam {
  name: string;
  path: string[];
}

const NAMED_BY = new Map([
  ["tools/call", "name"],
  ["prompts/get", "name"],
  ["resources/read", "uri"],
  ["tasks/get", "taskId"],
  ["tasks/update", "taskId"],
  ["tasks/cancel", "taskId"],
]);

/** The headers of a 2026-07-28 request, which let a gateway route it without reading the body. */
export function routingHeaders(method: string, params: JsonObject, mirrored: HeaderParam[]) {
  const headers = [...POST_HEADERS, "mcp-protocol-version", MODERN_VERSION, "mcp-method", method];
  const name = params[NAMED_BY.get(method) ?? ""];
  if (typeof name === "string") headers.push("mcp-name", encodeValue(name));
  for (const { name, path } of mirrored) {
    const value = valueAt(params.arguments, path);
    if (value !== undefined && typeof value !== "object") {
      headers.push(`mcp-param-${name.toLowerCase()}`, encodeValue(String(value)));
    }
  }
  return headers;
}

export function encodeValue(value: string): string {
  const isPlain = /^[!-~](?:[ -~]*[!-~])?$/.test(value) && !/^=\?base64\?.*\?=$/.test(value);
  return isPlain ? value : `=?base64?${Buffer.from(value).toString("base64")}?=`;
}

const ANNOTATION = "x-mcp-header";
const WRONG_TYPE = "is not on a plain string, integer or boolean";
const HEADER_TYPES = new Set<unknown>(["string", "integer", "boolean"]);
/** These hold example values, not schemas. */
const DATA_KEYWORDS = new Set(["const", "default", "enum", "examples"]);
/** The keys of these are names, not keywords. */
const MAP_KEYWORDS = new Set([
  "properties",
  "patternProperties",
  "dependentSchemas",
  "$defs",
  "definitions",
]);

/** A tool's `x-mcp-header` annotations. Clients must drop a tool that has any problem. */
export function headerParams(inputSchema: unknown): { params: HeaderParam[]; problems: string[] } {
  const params: HeaderParam[] = [];
  const problems: string[] = [];
  const taken = new Set<string>();

  // `path` is undefined once the walk has left the chain of `properties`.
  const visit = (schema: unknown, path: string[] | undefined): void => {
    if (Array.isArray(schema)) for (const item of schema) visit(item, undefined);
    if (!isObject(schema)) return;
    if (ANNOTATION in schema) {
      const problem = problemWith(schema, path, taken);
      if (problem !== undefined) problems.push(`an ${ANNOTATION} ${problem}`);
      // `check` goes on to call such a tool, whose server may still want the header.
      if (problem === undefined || problem === WRONG_TYPE)
        params.push({ name: String(schema[ANNOTATION]), path: path ?? [] });
    }
    for (const [keyword, inner] of Object.entries(schema)) {
      if (MAP_KEYWORDS.has(keyword) && isObject(inner)) {
        for (const [key, named] of Object.entries(inner))
          visit(named, path && keyword === "properties" ? [...path, key] : undefined);
      } else if (!DATA_KEYWORDS.has(keyword)) visit(inner, undefined);
    }
  };
  visit(inputSchema, []);
  return { params, problems };
}

function problemWith(schema: JsonObject, path: string[] | undefined, taken: Set<string>) {
  const name = schema[ANNOTATION];
  if (typeof name !== "string" || !HEADER_NAME.test(name)) return "is not a header name";
  if (!path?.length) return "is not on a plain property";
  // The official client takes one type and no list of them, not even with "null".
  if (!HEADER_TYPES.has(schema.type)) return WRONG_TYPE;
  if (taken.has(name.toLowerCase())) return "is used twice";
  taken.add(name.toLowerCase());
  return undefined;
}
