// The official client's own schemas. The build bundles them into this file.
import { type BaseContext, Protocol, parseJSONRPCMessage } from "@modelcontextprotocol/client";
import type { core } from "zod";
import { type JsonObject, parseJson, valueAt } from "../../core/json.ts";

const ISSUES_SHOWN = 3;

/** The SDK gives the schemas of a revision to its subclasses. This one never connects. */
class Revision extends Protocol<BaseContext> {
  codecFor(version: string) {
    this._negotiatedProtocolVersion = version;
    return this._wireCodec();
  }
  protected buildContext(context: BaseContext): BaseContext {
    return context;
  }
  protected assertCapabilityForMethod(): void {}
  protected assertNotificationCapability(): void {}
  protected assertRequestHandlerCapability(): void {}
}

const revision = new Revision();

/** A schema throws where it is asked to parse, or where a value is too deep for it. So does the client. */
function attempt(validate: () => string | undefined, value: unknown): string | undefined {
  try {
    return validate();
  } catch (error) {
    return describe(String(error), value);
  }
}

/** Why this is no JSON-RPC message as MCP defines them, if it is not. The words may quote it. */
export const envelopeProblem = (message: unknown): string | undefined =>
  attempt(() => void parseJSONRPCMessage(message), message);

/** Why the client would throw on this result. It has no opinion on a method that it does not know. */
export const resultProblem = (version: string, method: string, raw: unknown): string | undefined =>
  attempt(() => {
    const codec = revision.codecFor(version);
    const decoded = codec.decodeResult(method, raw);
    if (decoded.kind === "invalid") return describe(decoded.error.message, raw);
    if (decoded.kind === "complete")
      return problemIn(codec.validateResult(method, decoded.result), raw);
    return Object.values(decoded.inputRequests)
      .map((asked) =>
        problemIn(codec.validateInputRequest(String(valueAt(asked, ["method"])), asked), asked),
      )
      .find(Boolean);
  }, raw);

/** Why the client would drop this notification or request of the server's. */
export const paramsProblem = (version: string, message: JsonObject): string | undefined =>
  attempt(() => {
    const codec = revision.codecFor(version);
    const validate = "id" in message ? codec.validateRequest : codec.validateNotification;
    return problemIn(validate(String(message.method), message), message);
  }, message);

const problemIn = (outcome: { ok: boolean; message?: string }, value: unknown) =>
  outcome.message === undefined ? undefined : describe(outcome.message, value);

/** The SDK's words are a sentence, or zod's issues as indented JSON, which it may have cut short. */
function describe(words: string, value: unknown): string {
  const wholeIssues = words.slice(words.indexOf("[\n"), words.lastIndexOf("\n  }"));
  const issues = parseJson(`${wholeIssues}}]`) as core.$ZodIssue[] | undefined;
  if (issues === undefined) return words.replace(/^Invalid result for \S+ | — .*/gs, "");
  return innermost(issues, [])
    .slice(0, ISSUES_SHOWN)
    .map(({ path, message }) => {
      const place = path.join(".");
      if (valueAt(value, path) === undefined) return `${place} is missing`;
      return [place, message.replace(/^Invalid (input|option): /, "")].filter(Boolean).join(": ");
    })
    .join("; ");
}

/** Of the alternatives in a union, the one that was meant is taken to be the one that came nearest. */
function innermost(issues: core.$ZodIssue[], above: PropertyKey[]): core.$ZodIssue[] {
  return issues.flatMap((issue) => {
    const path = [...above, ...issue.path];
    const branches = issue.code === "invalid_union" ? issue.errors : [];
    const [nearest] = branches.toSorted((a, b) => distance(a) - distance(b));
    return nearest === undefined ? { ...issue, path } : innermost(nearest, path);
  });
}

/** A branch with another `type`, or with fields that it does not allow, is further off. */
const distance = (issues: core.$ZodIssue[]): number =>
  issues.length +
  issues.filter(({ code, path }) => code === "unrecognized_keys" || path[0] === "type").length;
