import type { Failure } from "../core/failure.ts";
import { isObject, type JsonObject, valueAt } from "../core/json.ts";
import type { Notify } from "../core/notice.ts";
import { malformed } from "./judge.ts";
import { metaKey } from "./protocol.ts";

/** As the official client. */
const MAX_INPUT_ROUNDS = 10;
/** Far above any real use. It bounds the size of our answer. */
const MAX_INPUT_REQUESTS = 1000;
const MAY_NEED_INPUT = new Set(["tools/call", "prompts/get", "resources/read"]);
const RELATED_TASK = metaKey("related-task");
const NOT_FOUND = { error: { code: -32601, message: "Method not found" } };
const NOT_DECLARED = { error: { code: -32602, message: "The client did not declare that" } };

/** What the user wants said when a server asks. */
export interface Answers {
  elicitation?: { action: string; content?: JsonObject | undefined } | undefined;
  sampling?: string | undefined;
  roots?: string[] | undefined;
}

interface Answerer {
  answers?: Answers | undefined;
  notify: Notify;
}

type Answer = { result: JsonObject; error?: undefined } | { result?: undefined; error: JsonObject };

/** The answer to a server's request. Unless told, we approve nothing. */
export function answerTo(request: unknown, { answers = {}, notify }: Answerer): Answer {
  const { method, params } = isObject(request) ? request : {};
  const { elicitation, sampling, roots = [] } = answers;
  switch (method) {
    case "ping":
      return { result: {} };
    case "roots/list":
      return { result: { roots: roots.map((uri) => ({ uri })) } };
    case "elicitation/create":
      if ((valueAt(params, ["mode"]) ?? "form") !== "form") return NOT_DECLARED;
      // Our own answer may send a tool down another path than a person's or a model's would.
      if (elicitation === undefined) notify("canned-answer", method);
      if (elicitation?.action !== "accept")
        return { result: { action: elicitation?.action ?? "decline" } };
      return {
        result: { action: "accept", content: { ...defaultsOf(params), ...elicitation.content } },
      };
    case "sampling/createMessage": {
      if (valueAt(params, ["tools"]) ?? valueAt(params, ["toolChoice"])) return NOT_DECLARED;
      if (sampling === undefined) notify("canned-answer", method);
      const content = { type: "text", text: sampling ?? "This is a load test." };
      return { result: { role: "assistant", content, model: "mcp-soak", stopReason: "endTurn" } };
    }
    default:
      return NOT_FOUND;
  }
}

/** The answer to a task's question has to name that task. */
export function inItsTask(request: JsonObject, answer: Answer): Answer {
  const taskId = valueAt(request, ["params", "_meta", RELATED_TASK, "taskId"]);
  return answer.result && typeof taskId === "string"
    ? { result: { ...answer.result, _meta: { [RELATED_TASK]: { taskId } } } }
    : answer;
}

/** What a request gains in its next round after an `input_required` result, or why it gets none. */
export function inputFor(
  method: string,
  { inputRequests, requestState }: JsonObject,
  round: number,
  answerer: Answerer,
): { params: JsonObject; failure?: undefined } | { failure: Failure } {
  const refused = (reason: string) => ({ failure: malformed(reason, undefined, "MALFORMED") });
  const asked = Object.entries(isObject(inputRequests) ? inputRequests : {});
  if (!MAY_NEED_INPUT.has(method)) return refused(`${method} may not ask for input`);
  if (round > MAX_INPUT_ROUNDS)
    return refused(`the server asked for input over ${MAX_INPUT_ROUNDS} times`);
  if (asked.length > MAX_INPUT_REQUESTS)
    return refused(`the server asked for over ${MAX_INPUT_REQUESTS} inputs at once`);
  if (requestState === undefined ? asked.length === 0 : typeof requestState !== "string")
    return refused("input_required has no request and no usable state");
  const answers = asked.map(([key, request]) => [key, answerTo(request, answerer).result]);
  if (answers.some(([, result]) => result === undefined))
    return refused("the server asked for a kind of input that the client did not declare");
  return {
    params: {
      inputResponses: asked.length > 0 ? Object.fromEntries(answers) : undefined,
      requestState,
    },
  };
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
