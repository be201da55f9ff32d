import { createPrivateKey, subtle } from "node:crypto";
import * as oauth from "oauth4webapi";
import type { JsonObject } from "../core/json.ts";
import { readPem } from "../http/certificates.ts";
import type { HttpTarget, OAuth } from "../http/target.ts";
import { maskUrl } from "../secrets/urls.ts";
import { textsIn } from "./oauth-discovery.ts";
import { requestOptions } from "./oauth-http.ts";
import { findTokenEndpoint, type TokenEndpoint } from "./token-endpoint.ts";
import { type FetchToken, type Hide, type Token, tokenIn } from "./tokens.ts";

/** Client credentials or, where one is given, a refresh token. */
export function tokensFromOAuth(target: HttpTarget, auth: OAuth): FetchToken {
  const client = { client_id: auth.clientId };
  // Found once, so that a target cannot move a renewal to another issuer.
  let endpoint: TokenEndpoint | undefined;
  let { refreshToken } = auth;

  return async (hide, signal) => {
    endpoint ??= await findTokenEndpoint(target, auth, signal);
    const { server, resource } = endpoint;
    const scope = auth.scope ?? (refreshToken === undefined ? endpoint.scope : undefined);
    const parameters = {
      resource,
      ...(scope && { scope }),
      ...(auth.audience && { audience: auth.audience }),
    };
    const prove = await clientProof(auth, server, hide);
    const options = requestOptions(target, signal, new URL(server.token_endpoint));
    const response = await (refreshToken === undefined
      ? oauth.clientCredentialsGrantRequest(server, client, prove, parameters, options)
      : oauth.refreshTokenGrantRequest(server, client, prove, refreshToken, {
          ...options,
          additionalParameters: parameters,
        }));

    const answer = await answerIn(response, server.token_endpoint);
    refreshToken &&= refreshTokenIn(answer, hide) ?? refreshToken;
    return bearerIn(answer);
  };
}

/** An issuer's answer that lacks what was asked for. */
export class Refused extends Error {
  /** OAuth's word for the reason, such as `invalid_grant`. */
  code = "";
}

/**
 * The library's own readers refuse answers that work: no `token_type`, a null `scope`, an ID token that
 * we never use, a registration with status 200. A rotated refresh token would be lost with them.
 */
export async function answerIn(
  response: Response,
  url: string,
  needed: "access_token" | "client_id" = "access_token",
): Promise<JsonObject> {
  const answer = (response.body === null ? {} : await response.json()) as JsonObject;
  if (response.ok && answer[needed] !== undefined) return answer;
  const words = textsIn([answer.error, answer.error_description]);
  const reason = words.join(": ") || `with no ${needed.replace("access_", "")}`;
  const message = `${maskUrl(url)} answered HTTP ${response.status} ${reason}`;
  throw Object.assign(new Refused(message), { code: words[0] ?? "" });
}

export function refreshTokenIn({ refresh_token: token }: JsonObject, hide: Hide) {
  if (typeof token !== "string" || token === "") return undefined;
  hide(token);
  return token;
}

export function bearerIn(answer: JsonObject): Token {
  if (typeof answer.token_type === "string" && answer.token_type.toLowerCase() !== "bearer")
    throw new Error(`the token is of type ${answer.token_type}, not Bearer`);
  return tokenIn(answer);
}

type ClientKeys = Pick<OAuth, "clientSecret" | "privateKey">;

/** How a client identifies itself. That is hidden, as a server may quote the request that it refuses. */
export async function clientProof(
  keys: ClientKeys,
  issuer: oauth.AuthorizationServer,
  hide: Hide,
): Promise<oauth.ClientAuth> {
  const prove = await proofBy(keys, issuer);
  return async (server, client, form, headers) => {
    await prove(server, client, form, headers);
    hide(
      form.get("client_assertion") ?? headers.get("authorization")?.slice("Basic ".length) ?? "",
    );
  };
}

async function proofBy(
  { clientSecret, privateKey }: ClientKeys,
  { token_endpoint_auth_methods_supported: methods }: oauth.AuthorizationServer,
): Promise<oauth.ClientAuth> {
  if (privateKey !== undefined) {
    const key = createPrivateKey(await readPem(privateKey, "private key"));
    const { kty, crv } = key.export({ format: "jwk" });
    const algorithm =
      kty === "RSA"
        ? { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" }
        : kty === "EC"
          ? { name: "ECDSA", namedCurve: crv ?? "" }
          : "Ed25519";
    return oauth.PrivateKeyJwt(
      await subtle.importKey(
        "pkcs8",
        key.export({ type: "pkcs8", format: "der" }),
        algorithm,
        false,
        ["sign"],
      ),
    );
  }
  if (clientSecret === undefined) return oauth.None();
  if (methods !== undefined && ![methods].flat().includes("client_secret_basic"))
    return oauth.ClientSecretPost(clientSecret);
  // The library also escapes "-" and "_", which many servers do not undo.
  return (_server, { client_id }, _body, headers) =>
    headers.set(
      "authorization",
      `Basic ${btoa(`${encodeURIComponent(client_id)}:${encodeURIComponent(clientSecret)}`)}`,
    );
}
