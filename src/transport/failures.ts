import { missingScope } from "../auth/missing-scope.ts";
import type { Failure, FailureKind } from "../core/failure.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { challengeOf } from "../http/challenge.ts";
import type { ResponseHeaders } from "../http/handler.ts";
import { parseReceived } from "../io/nesting.ts";

const REQUEST_ID_HEADERS = [
  ...["x-request-id", "request-id", "x-correlation-id"],
  ...["x-amzn-requestid", "x-amzn-trace-id", "cf-ray"],
];

/** The id under which the server or a proxy logs the request. */
export const requestIdIn = (headers: Pick<ResponseHeaders, "get"> | undefined) =>
  REQUEST_ID_HEADERS.map((name) => headers?.get(name)).find(Boolean);

export function rpcFailure({ code, message, data }: JsonObject): Failure {
  const known = typeof code === "number" ? code : undefined;
  const detail = typeof message === "string" ? message : undefined;
  return {
    kind: "rpc-error",
    reason: `JSON-RPC error ${known ?? ""}`.trim(),
    detail,
    code: known,
    data,
  };
}

/** The words of a body: a page loses its tags. */
export const wordsOf = (body: string): string =>
  body.trimStart().startsWith("<") ? body.replace(/<[^<>]*>/g, " ") : body;

/** What a response outside 2xx means. */
export function refusal(
  status: number,
  headers: ResponseHeaders,
  body: string,
  hadSession: boolean,
) {
  const parsed = parseReceived(body);
  const rpc = isObject(parsed) && isObject(parsed.error) ? rpcFailure(parsed.error) : undefined;
  const challenge = challengeOf(headers);
  const scope = missingScope(status, challenge);
  const detail = scope ? `the token lacks the scope ${scope}` : (rpc?.detail ?? wordsOf(body));
  return {
    kind: refusalKind(status, detail, rpc?.code !== undefined, hadSession),
    reason: rpc?.code === undefined ? `HTTP ${status}` : `HTTP ${status}, ${rpc.reason}`,
    detail,
    code: rpc?.code,
    data: rpc?.data,
    status,
    challenge,
    requestId: requestIdIn(headers),
  } satisfies Failure;
}

function refusalKind(
  status: number,
  text: string,
  isRpc: boolean,
  hadSession: boolean,
): FailureKind {
  if (status === 401 || status === 403) return "auth";
  if (status === 429) return "rate-limited";
  // The specification says 404, but many servers answer an unknown session with 400.
  const namesSession = status === 400 && /session|not initialized|no transport/i.test(text);
  if (hadSession && (status === 404 || namesSession)) return "session-lost";
  return isRpc && (status === 400 || status === 404) ? "rpc-error" : "http";
}
