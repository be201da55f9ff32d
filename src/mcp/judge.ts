import type { Failure } from "../core/failure.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { rpcFailure } from "../transport/failures.ts";

/** The list that each method's result cannot be without. */
const REQUIRED_LIST = new Map([
  ["tools/call", "content"],
  ["tools/list", "tools"],
  ["prompts/get", "messages"],
  ["prompts/list", "prompts"],
  ["resources/read", "contents"],
  ["resources/list", "resources"],
  ["resources/templates/list", "resourceTemplates"],
  ["server/discover", "supportedVersions"],
]);

export const malformed = (reason: string, text?: string): Failure => ({
  kind: "protocol",
  reason,
  detail: text,
});

/** What is wrong with a response that has the right id, if anything. */
export function judge(method: string, { result, error }: JsonObject, text: string) {
  if (isObject(error)) return rpcFailure(error);
  if (!text.isWellFormed()) return malformed("the reply is not valid UTF-8");
  if (error !== undefined && error !== null) return malformed("the error is not an object", text);
  if (!isObject(result)) return malformed("the response has no result", text);
  if (result.isError) return toolFailure(result);
  if (result.resultType !== undefined && result.resultType !== "complete") {
    return malformed("the result has an unknown resultType", text);
  }
  const list = REQUIRED_LIST.get(method);
  if (list === undefined || Array.isArray(result[list])) return undefined;
  // The official client accepts structured content on its own.
  if (list === "content" && result.content === undefined && "structuredContent" in result) {
    return undefined;
  }
  return malformed(`the result has no "${list}" list`, text);
}

function toolFailure({ content }: JsonObject): Failure {
  const blocks: unknown[] = Array.isArray(content) ? content : [];
  const texts = blocks.map((block) => (isObject(block) ? block.text : undefined));
  const detail = texts.find((text) => typeof text === "string");
  return { kind: "tool-error", reason: "the tool failed", detail };
}
