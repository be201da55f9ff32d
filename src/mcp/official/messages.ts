// The official client's own schemas. The build bundles them into this file.
import { type BaseContext, Protocol, parseJSONRPCMessage } from "@modelcontextprotocol/client";
import { type JsonObject, valueAt } from "../../core/json.ts";
import { describe } from "./issues.ts";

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
