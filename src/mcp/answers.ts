import { isObject, type JsonObject, valueAt } from "../core/json.ts";

/** What the user wants said when a server asks. */
export interface Answers {
  elicitation?: { action: string; content?: JsonObject | undefined } | undefined;
  sampling?: string | undefined;
  roots?: string[] | undefined;
}

/** The result for a server's request, if it is of a known kind. Unless told, we approve nothing. */
export function answerTo(
  { method, params }: JsonObject,
  { elicitation, sampling, roots = [] }: Answers,
): JsonObject | undefined {
  switch (method) {
    case "ping":
      return {};
    case "roots/list":
      return { roots: roots.map((uri) => ({ uri })) };
    case "elicitation/create":
      if (elicitation?.action !== "accept") return { action: elicitation?.action ?? "decline" };
      return { action: "accept", content: { ...defaultsOf(params), ...elicitation.content } };
    case "sampling/createMessage":
      return {
        role: "assistant",
        content: { type: "text", text: sampling ?? "This is a load test." },
        model: "mcp-soak",
        stopReason: "endTurn",
      };
    default:
      return undefined;
  }
}

function defaultsOf(params: unknown): JsonObject {
  const fields = valueAt(params, ["requestedSchema", "properties"]);
  const defaults = Object.entries(isObject(fields) ? fields : {}).map(([name, field]) => [
    name,
    valueAt(field, ["default"]),
  ]);
  return Object.fromEntries(
    defaults.filter(
      ([, value]) =>
        typeof value !== "object" ||
        (Array.isArray(value) && !value.some((item) => typeof item === "object")),
    ),
  );
}

/** Our own answer would send a tool down another path than a person's or a model's. */
export const isMakeshift = (
  method: unknown,
  { elicitation, sampling }: Answers,
): method is string =>
  (method === "elicitation/create" && elicitation === undefined) ||
  (method === "sampling/createMessage" && sampling === undefined);
