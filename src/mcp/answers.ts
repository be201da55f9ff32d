import type { JsonObject } from "../core/json.ts";

/** What we say when a server asks. Nothing is ever approved on the user's behalf. */
export const ANSWERS = new Map<unknown, JsonObject>([
  ["ping", {}],
  ["roots/list", { roots: [] }],
  ["elicitation/create", { action: "decline" }],
  [
    "sampling/createMessage",
    {
      role: "assistant",
      content: { type: "text", text: "This is a load test." },
      model: "mcp-soak",
      stopReason: "endTurn",
    },
  ],
]);

/** Answers that send a tool down another path than a person or a model would. */
export const changesTheWork = (method: unknown): method is string =>
  method === "elicitation/create" || method === "sampling/createMessage";
