import { nestsDeeperThan } from "../../core/json.ts";
import type { Call } from "../../mcp/call.ts";
import { type Judgement, notTested } from "../harness/judgement.ts";
import type { ToolUse } from "../harness/plan.ts";

/** Deeper than any echo, and shallow enough for `JSON.stringify`. */
const MAX_REPLY_DEPTH = 100;

/** A call of the echo tool with this text. */
export const saying = ({ name, args }: ToolUse, text: string): ToolUse => ({
  name,
  args: Object.fromEntries(Object.keys(args).map((key) => [key, text])),
});

/** A call's result, as text to search. */
export const replyOf = ({ result = {} }: Call): string =>
  nestsDeeperThan(MAX_REPLY_DEPTH, result) ? "" : JSON.stringify(result);

export const notAnEcho = ({ name }: ToolUse): Judgement =>
  notTested(`"${name}" does not return its argument.`, "Name a tool that does with --echo-tool.");
