import * as oauth from "oauth4webapi";
import type { HttpTarget } from "../http/target.ts";
import { maskUrl } from "../secrets/urls.ts";
import { answerIn } from "./oauth.ts";
import { safeUrl, textsIn } from "./oauth-discovery.ts";
import { requestOptions } from "./oauth-http.ts";

/** Best first. A secret is of no use on a user's machine, and the Python SDK lists Basic but refuses it. */
const PROOFS = ["none", "client_secret_post", "client_secret_basic"];
const GRANTS = ["authorization_code", "refresh_token"];

/** Those of ours that an issuer lists, or all if it has no list. */
const supported = (ours: string[], listed: unknown): string[] =>
  listed === undefined ? ours : ours.filter((one) => textsIn(listed).includes(one));

/** Registers mcp-soak with an issuer. `proofs` are the ways in which the new client may identify itself. */
export async function registerClient(
  target: HttpTarget,
  server: oauth.AuthorizationServer,
  { redirectUri, scopes }: { redirectUri: string; scopes: string[] },
  signal: AbortSignal,
) {
  const issuer = new URL(server.issuer);
  const byHand = "Register one there, and give it with --client-id";
  if (server.registration_endpoint === undefined)
    throw new Error(`${maskUrl(issuer)} does not let a client register itself. ${byHand}`);
  const endpoint = safeUrl("the registration endpoint", server.registration_endpoint, issuer);
  const [proof = "none"] = supported(PROOFS, server.token_endpoint_auth_methods_supported);
  // Some issuers grant only the scopes that were registered. Others refuse any that they do not list.
  const namesScopes =
    scopes.length > 0 && supported(scopes, server.scopes_supported).length === scopes.length;
  const response = await oauth.dynamicClientRegistrationRequest(
    server,
    {
      client_name: "mcp-soak",
      application_type: "native",
      redirect_uris: [redirectUri],
      response_types: ["code"],
      grant_types: supported(GRANTS, server.grant_types_supported),
      token_endpoint_auth_method: proof,
      ...(namesScopes && { scope: scopes.join(" ") }),
    },
    requestOptions(target, signal, endpoint),
  );
  const answer = await answerIn(response, endpoint.href, "client_id").catch(({ message }) => {
    throw new Error(`no client could be registered. ${byHand}. ${message}`);
  });
  const [method = proof] = textsIn(answer.token_endpoint_auth_method);
  const [clientSecret] = method === "none" ? [] : textsIn(answer.client_secret).filter(Boolean);
  return {
    client: { clientId: textsIn(answer.client_id)[0] ?? "", clientSecret, isGiven: false },
    proofs: [method],
  };
}
