import { isObject, type JsonObject, valueAt } from "../core/json.ts";
import { REQUIRED_LIST } from "./judge.ts";
import { resultProblem } from "./official/messages.ts";
import { MODERN_VERSION } from "./protocol.ts";

/** An official client that would refuse something, and why. The words may quote the server. */
export interface Objection {
  client: "typescript-sdk" | "python-sdk";
  words: string;
}

export const objection = (client: Objection["client"], words: string | undefined) =>
  words === undefined ? undefined : { client, words };

export type ResultJudge = (method: string, result: unknown) => Objection | undefined;

/** Asks each official client that speaks the revision. `judgesToolLists` costs a little time to load. */
export async function loadResultJudge(
  version: string,
  judgesToolLists: boolean,
): Promise<ResultJudge> {
  const current: ResultJudge = (method, result) =>
    objection("typescript-sdk", resultProblem(version, method, result));
  if (version === MODERN_VERSION) return current;
  const first = judgesToolLists ? await import("./official/first-client.ts") : undefined;
  return (method, result) =>
    current(method, result) ??
    objection(
      "typescript-sdk",
      method === "tools/list" ? first?.toolListProblem(result) : undefined,
    ) ??
    objection("python-sdk", pythonProblem(method, result));
}

/** Where the Python client is stricter, about a result that fits the schemas. */
function pythonProblem(method: string, result: unknown): string | undefined {
  const list = REQUIRED_LIST.get(method);
  if (list === undefined || !isObject(result)) return undefined;
  const items = result[list] as JsonObject[] | undefined;
  if (items === undefined) return `${list} is missing`;
  if (list !== "content" && list !== "contents" && list !== "resources") return undefined;
  for (const [at, item] of items.entries()) {
    const isBlock = list === "content" && item.type !== "resource_link";
    const resource = !isBlock ? item : item.type === "resource" ? item.resource : undefined;
    const uri = valueAt(resource, ["uri"]);
    if (typeof uri === "string" && !URL.canParse(uri))
      return `${list}.${at}: the uri is not absolute`;
    if (!isBlock && typeof item.size === "number" && !Number.isInteger(item.size))
      return `${list}.${at}.size: expected an integer`;
  }
  return undefined;
}
