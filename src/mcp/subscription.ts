import { valueAt } from "../core/json.ts";
import type { RequestSpec } from "./request.ts";

/** Asks for every change that the server advertises: one that grants nothing ends the stream at once. */
export function subscription(capabilities: unknown): RequestSpec {
  const offered = ["tools", "prompts", "resources"].filter((kind) =>
    valueAt(capabilities, [kind, "listChanged"]),
  );
  return {
    method: "subscriptions/listen",
    params: {
      notifications: Object.fromEntries(offered.map((kind) => [`${kind}ListChanged`, true])),
    },
  };
}
