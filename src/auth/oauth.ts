import { createPrivateKey, subtle } from "node:crypto";
import * as oauth from "oauth4webapi";
import { isObject } from "../core/json.ts";
import { readPem } from "../http/certificates.ts";
import { fetchVia } from "../http/fetch.ts";
import type { HttpTarget, OAuth } from "../http/target.ts";
import { parseReceived } from "../io/nesting.ts";
import { maskUrl } from "../secrets/urls.ts";
import { type Discovered, discover } from "./oauth-discovery.ts";
import { type Issuer, tokenIn } from "./tokens.ts";

/** Client credentials or, where one is given, a refresh token. */
export function oauthIssuer(target: HttpTarget, auth: OAuth): Issuer {
  let discovered: Discovered | undefined;
  let { refreshToken } = auth;

  return async (hide, signal) => {
    discovered ??= await discover(target, auth.tokenUrl, signal);
    const { tokenUrl, resource } = discovered;
    const scope = auth.scope ?? (refreshToken === undefined ? discovered.scope : undefined);
    const form = new URLSearchParams({
      ...(refreshToken === undefined
        ? { grant_type: "client_credentials" }
        : { grant_type: "refresh_token", refresh_token: refreshToken }),
      resource,
      ...(scope && { scope }),
      ...(auth.audience && { audience: auth.audience }),
    });
    const headers = new Headers({
      accept: "application/json",
      "content-type": "application/x-www-form-urlencoded",
    });
    const prove = await clientProof(auth, discovered);
    await prove({ issuer: discovered.issuer }, { client_id: auth.clientId }, form, headers);
    // A server may quote the request that it refuses.
    hide(
      form.get("client_assertion") ?? headers.get("authorization")?.slice("Basic ".length) ?? "",
    );

    const request = { headers: Object.fromEntries(headers), body: `${form}`, signal };
    const { status, body } = await fetchVia(target, tokenUrl, request);
    const json = parseReceived(body);
    const answer = isObject(json) ? json : {};
    if (status !== 200 || answer.access_token === undefined) {
      const words = [answer.error, answer.error_description].filter(
        (one) => typeof one === "string",
      );
      throw new Error(
        `${maskUrl(tokenUrl)} answered HTTP ${status} ${words.join(": ") || "with no token"}`,
      );
    }
    if (refreshToken !== undefined && typeof answer.refresh_token === "string") {
      refreshToken = answer.refresh_token || refreshToken;
      hide(refreshToken);
    }
    if (typeof answer.token_type === "string" && answer.token_type.toLowerCase() !== "bearer")
      throw new Error(`the token is of type ${answer.token_type}, not Bearer`);
    return tokenIn(answer);
  };
}

async function clientProof(
  { clientSecret, privateKey }: OAuth,
  { takesBasic }: Discovered,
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
  if (!takesBasic) return oauth.ClientSecretPost(clientSecret);
  // The library also escapes "-" and "_", which many servers do not undo.
  return (_server, { client_id }, _body, headers) =>
    headers.set(
      "authorization",
      `Basic ${btoa(`${encodeURIComponent(client_id)}:${encodeURIComponent(clientSecret)}`)}`,
    );
}
