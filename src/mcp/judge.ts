import type { Failure } from "../core/failure.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { rpcFailure } from "../transport/failures.ts";

/** The list that each method's result cannot be without. */
export const REQUIRED_LIST = new Map([
  ["tools/call", "content"],
  ["tools/list", "tools"],
  ["prompts/get", "messages"],
  ["prompts/list", "prompts"],
  ["resources/read", "contents"],
  ["resources/list", "resources"],
  ["resources/templates/list", "resourceTemplates"],
]);

/** `code` picks the advice, where the failure stops a start. */
export const malformed = (reason: string, text?: string, code?: string): Failure => ({
  kind: "protocol",
  reason,
  detail: text,
  code,
});

export const NOT_UTF8 = malformed("the reply is not valid UTF-8", undefined, "NOT_UTF8");

/** What is wrong with a response that has the right id, if anything. */
export function judge(method: string, { result, error }: JsonObject, text: string) {
  if (isObject(error)) return rpcFailure(error);
  if (!text.isWellFormed()) return NOT_UTF8;
  if (error !== undefined && error !== null) return malformed("the error is not an object", text);
  if (!isObject(result)) return malformed("the response has no result", text);
  if (result.isError) return toolFailure(result);
  // The official client does not look at the type of a discovery, and a poll's is given both ways.
  const { resultType = "complete" } = result;
  if (resultType !== "complete" && method !== "server/discover" && method !== "tasks/get") {
    return malformed("the result has an unknown resultType", text);
  }
  const list = REQUIRED_LIST.get(method);
  if (list === undefined) return undefined;
  const items = result[list];
  if (Array.isArray(items)) {
    if (!items.every(isObject))
      return malformed(`an item of "${list}" is not an object`, text, "MALFORMED");
    const { nextCursor = null } = result;
    if (!method.endsWith("/list") || nextCursor === null || typeof nextCursor === "string")
      return undefined;
    return malformed("nextCursor is not a string", text, "MALFORMED");
  }
  // The official client accepts structured content on its own.
  if (list === "content" && items === undefined && "structuredContent" in result) {
    return undefined;
  }
  return malformed(`the result has no "${list}" list`, text, "MALFORMED");
}

function toolFailure({ content }: JsonObject): Failure {
  const blocks: unknown[] = Array.isArray(content) ? content : [];
  const texts = blocks.map((block) => (isObject(block) ? block.text : undefined));
  const detail = texts.find((text) => typeof text === "string");
  return { kind: "tool-error", reason: "the tool failed", detail };
}
