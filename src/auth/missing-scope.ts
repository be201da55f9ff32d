import { bearerParameters } from "../http/challenge.ts";

/** The scope that a refusal says the token lacks. It is the server's text. */
export function missingScope(status: number, challenge: string | undefined): string | undefined {
  const parameters = bearerParameters(status === 403 ? challenge : undefined);
  return parameters.get("error") === "insufficient_scope" ? parameters.get("scope") : undefined;
}
