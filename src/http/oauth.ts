import { createPrivateKey, subtle } from "node:crypto";
import * as oauth from "oauth4webapi";
import { isObject, parseJson } from "../core/json.ts";
import { maskUrl } from "../core/urls.ts";
import { type Fetched, fetchVia } from "./fetch.ts";
import { readPem } from "./route.ts";
import { expiryOf, type Issuer } from "./tokens.ts";
import type { HttpTarget, OAuth } from "./types.ts";

interface Discovered {
  server: oauth.AuthorizationServer;
  resource: string;
  scope?: string | undefined;
}

const toResponse = ({ status, headers, body }: Fetched) =>
  new Response(body || null, { status, headers });

/** Client credentials or, where one is given, a refresh token. */
export function oauthIssuer(target: HttpTarget, auth: OAuth): Issuer {
  const client = { client_id: auth.clientId };
  const options: oauth.TokenEndpointRequestOptions = {
    // `discover` has already decided whether plain HTTP is acceptable.
    [oauth.allowInsecureRequests]: true,
    [oauth.customFetch]: async (url, { headers, body }) =>
      toResponse(await fetchVia(target, url, { headers, body: String(body) })),
  };
  let discovered: Discovered | undefined;
  let { refreshToken } = auth;

  return async (hide) => {
    discovered ??= await discover(target, auth);
    const { server, resource } = discovered;
    const proof = await clientProof(auth, server);
    const scope = auth.scope ?? (refreshToken === undefined ? discovered.scope : undefined);
    const parameters = {
      resource,
      ...(scope && { scope }),
      ...(auth.audience && { audience: auth.audience }),
    };
    const response = await (refreshToken === undefined
      ? oauth.clientCredentialsGrantRequest(server, client, proof, parameters, options)
      : oauth.refreshTokenGrantRequest(server, client, proof, refreshToken, {
          ...options,
          additionalParameters: parameters,
        }));

    // An ID token is of no use here, and could not be checked against an issuer that we were not told.
    const text = await response.text();
    const json = parseJson(text);
    if (!response.ok || !isObject(json)) {
      const words = isObject(json)
        ? [json.error, json.error_description].filter(Boolean).join(": ")
        : "";
      throw new Error(
        `${maskUrl(server.token_endpoint ?? "")} answered HTTP ${response.status} ${words}`,
      );
    }
    const granted = await oauth.processClientCredentialsResponse(
      server,
      client,
      Response.json({ ...json, id_token: undefined }),
    );
    if (refreshToken !== undefined && granted.refresh_token) {
      refreshToken = granted.refresh_token;
      hide(refreshToken);
    }
    const expiresMs = expiryOf(granted.access_token);
    const lifetimeMs = granted.expires_in
      ? granted.expires_in * 1000
      : expiresMs && expiresMs - Date.now();
    return { value: granted.access_token, lifetimeMs };
  };
}

async function clientProof(
  { clientSecret, privateKey }: OAuth,
  server: oauth.AuthorizationServer,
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
  if (server.token_endpoint_auth_methods_supported?.includes("client_secret_basic") === false)
    return oauth.ClientSecretPost(clientSecret);
  // The library also escapes "-" and "_", which many servers do not undo.
  return (_server, { client_id }, _body, headers) =>
    headers.set(
      "authorization",
      `Basic ${btoa(`${encodeURIComponent(client_id)}:${encodeURIComponent(clientSecret)}`)}`,
    );
}

/** From the server's 401 to its resource metadata, and from there to the authorization server's. */
async function discover(target: HttpTarget, { tokenUrl }: OAuth): Promise<Discovered> {
  const url = new URL(target.url);
  const canonical = url.origin + url.pathname;
  if (tokenUrl !== undefined)
    return {
      server: { issuer: new URL(tokenUrl).origin, token_endpoint: tokenUrl },
      resource: canonical,
    };

  const headers = {
    ...target.headers,
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  };
  const refusal = await fetchVia(target, target.url, {
    headers,
    body: '{"jsonrpc":"2.0","id":0,"method":"ping"}',
  });
  const challenge = refusal.headers.find(([name]) => name === "www-authenticate")?.[1] ?? "";
  const challenged = (name: string) => new RegExp(`\\b${name}="([^"]*)"`).exec(challenge)?.[1];
  const wellKnown = (base: URL, name: string) =>
    `${base.origin}/.well-known/${name}${base.pathname.replace(/\/$/, "")}`;
  const named = challenged("resource_metadata");
  const places = named
    ? [named]
    : [url, new URL(url.origin)].map((base) => wellKnown(base, "oauth-protected-resource"));
  const metadata = parseJson((await firstFound(target, places))?.body ?? "");

  // Before 2025-06-18 there was no such document, and the server was its own issuer.
  const { authorization_servers: issuers = [url.origin], resource = canonical } = isObject(metadata)
    ? metadata
    : {};
  if (!`${canonical}/`.startsWith(String(resource).replace(/\/?$/, "/"))) {
    throw new Error("the server's OAuth metadata describes another resource. Give tokenUrl");
  }
  const issuer = new URL(String([issuers].flat()[0]));
  const found = await firstFound(target, [
    wellKnown(issuer, "oauth-authorization-server"),
    wellKnown(issuer, "openid-configuration"),
    `${issuer.href.replace(/\/$/, "")}/.well-known/openid-configuration`,
  ]);
  if (found === undefined)
    throw new Error("the server names no authorization server that we can find. Give tokenUrl");
  const server = await oauth.processDiscoveryResponse(issuer, toResponse(found));
  if (url.protocol === "https:" && !server.token_endpoint?.startsWith("https:")) {
    throw new Error("the token endpoint is not HTTPS. If that is meant, give it as tokenUrl");
  }
  return { server, resource: String(resource), scope: challenged("scope") };
}

async function firstFound(target: HttpTarget, urls: string[]): Promise<Fetched | undefined> {
  for (const url of new Set(urls)) {
    const fetched = await fetchVia(target, url, { headers: { accept: "application/json" } });
    if (fetched.status === 200 && isObject(parseJson(fetched.body))) return fetched;
  }
  return undefined;
}
