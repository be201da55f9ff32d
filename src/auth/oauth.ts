import { createPrivateKey, subtle } from "node:crypto";
import * as oauth from "oauth4webapi";
import type { JsonObject } from "../core/json.ts";
import { readPem } from "../http/certificates.ts";
import type { HttpTarget, OAuth } from "../http/target.ts";
import { maskUrl } from "../secrets/urls.ts";
import { requestOptions } from "./oauth-http.ts";
import { findTokenEndpoint, type TokenEndpoint } from "./token-endpoint.ts";
import { type FetchToken, tokenIn } from "./tokens.ts";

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
    const prove = hiding(await clientProof(auth, server), hide);
    const options = requestOptions(target, signal, new URL(server.token_endpoint));
    const response = await (refreshToken === undefined
      ? oauth.clientCredentialsGrantRequest(server, client, prove, parameters, options)
      : oauth.refreshTokenGrantRequest(server, client, prove, refreshToken, {
          ...options,
          additionalParameters: parameters,
        }));

    const answer = await grantIn(response, server.token_endpoint);
    if (refreshToken !== undefined && typeof answer.refresh_token === "string") {
      refreshToken = answer.refresh_token || refreshToken;
      hide(refreshToken);
    }
    if (typeof answer.token_type === "string" && answer.token_type.toLowerCase() !== "bearer")
      throw new Error(`the token is of type ${answer.token_type}, not Bearer`);
    return tokenIn(answer);
  };
}

/**
 * The library's own reader refuses answers that work, such as one with no `token_type` or with an ID
 * token that we never use, and a rotated refresh token would be lost with them.
 */
async function grantIn(response: Response, tokenUrl: string): Promise<JsonObject> {
  const answer = (response.body === null ? {} : await response.json()) as JsonObject;
  if (response.status === 200 && answer.access_token !== undefined) return answer;
  const words = [answer.error, answer.error_description].filter((one) => typeof one === "string");
  throw new Error(
    `${maskUrl(tokenUrl)} answered HTTP ${response.status} ${words.join(": ") || "with no token"}`,
  );
}

/** A server may quote the request that it refuses. */
const hiding =
  (prove: oauth.ClientAuth, hide: (secret: string) => void): oauth.ClientAuth =>
  async (server, client, form, headers) => {
    await prove(server, client, form, headers);
    hide(
      form.get("client_assertion") ?? headers.get("authorization")?.slice("Basic ".length) ?? "",
    );
  };

async function clientProof(
  { clientSecret, privateKey }: OAuth,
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
