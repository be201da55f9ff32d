import type { ClientName } from "../../clients/known.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import { envelopeProblem, paramsProblem } from "../../mcp/official/messages.ts";
import type { OutputSchema } from "../../mcp/output-schema.ts";
import { MODERN_VERSION } from "../../mcp/protocol.ts";
import { type Objection, objection, type ResultJudge } from "../../mcp/result-judge.ts";

/** A client that cannot read the replies to these cannot connect, list or call. */
const VITAL = /^(initialize|server\/discover|tools\/call|(tools|prompts|resources)\/list)$/;

/** One message from the server. */
export interface Received {
  message: JsonObject;
  /** Its own, or that of the request that it answers. */
  method: string;
  /** The TypeScript clients take a batch as a whole JSON body, and nowhere else. */
  batch: "body" | "elsewhere" | undefined;
  /** Of the tool that it answers for. */
  outputSchema: OutputSchema | undefined;
}

/** What is known of the server. */
export interface Rules {
  version: string;
  judgeResult: ResultJudge;
  /** A client that gives up on 2026-07-28 can still use `initialize`. */
  hasOlderEra: boolean;
}

/** The words may quote the server. */
export interface Problem {
  fault: "batch" | "envelope" | "schema" | "output-schema";
  words: string;
  clients: ClientName[];
}

const problem = (fault: Problem["fault"], found: Objection | undefined): Problem | undefined =>
  found && { fault, words: found.words, clients: [found.client] };

const byTypeScript = (fault: Problem["fault"], words: string | undefined) =>
  problem(fault, objection("typescript-sdk", words));

/** The first thing that is wrong with a message. It breaks no client that only drops it and goes on. */
export function problemIn(received: Received, rules: Rules): Problem | undefined {
  const { message, method } = received;
  const found =
    inBatch(received, rules) ??
    byTypeScript("envelope", envelopeProblem(message)) ??
    ("method" in message
      ? byTypeScript("schema", paramsProblem(rules.version, message))
      : inResult(received, rules));
  const isVital = "method" in message ? "id" in message : VITAL.test(method);
  return found && !isVital ? { ...found, clients: [] } : found;
}

function inBatch({ batch }: Received, { version }: Rules): Problem | undefined {
  if (batch === undefined) return undefined;
  const clients: ClientName[] = batch === "body" ? [] : ["typescript-sdk"];
  if (version !== MODERN_VERSION) clients.push("python-sdk");
  return { fault: "batch", words: "it came in a batch", clients };
}

function inResult({ message: { result }, method, outputSchema }: Received, rules: Rules) {
  if (!isObject(result)) return undefined;
  const found = problem("schema", rules.judgeResult(method, result));
  if (found && method === "server/discover") {
    const isRead = rules.judgeResult(method, { ...result, resultType: "complete" }) === undefined;
    return isRead || rules.hasOlderEra ? { ...found, clients: [] } : found;
  }
  if (found || outputSchema?.objection || result.resultType === "input_required") return found;
  // Only the 1.x client looks at the structured content of an error.
  const isExempt = rules.version === MODERN_VERSION || result.structuredContent === undefined;
  if (result.isError && isExempt) return undefined;
  return byTypeScript("output-schema", outputSchema?.misfit(result));
}
