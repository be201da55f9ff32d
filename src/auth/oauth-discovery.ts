// What a protected server and an authorization server say about themselves. Nothing here sends a credential of OAuth's.
import * as oauth from "oauth4webapi";
import { bearerParameters } from "../http/challenge.ts";
import { fetchVia } from "../http/fetch.ts";
import type { HttpTarget } from "../http/target.ts";
import { maskUrl } from "../secrets/urls.ts";
import { canonicalUrl, metadataPlaces, selfAndParents, wellKnown } from "./addresses.ts";
import { fetcherFor, requestOptions } from "./oauth-http.ts";

export interface ProtectedResource {
  /** What a token is asked for. */
  resource: string;
  /** Undefined where the server has no metadata, as before 2025-06-18. It was then its own issuer. */
  issuers: string[] | undefined;
  scope: string;
  /** Of a request with no token. */
  status: number;
}

const AS_JSON = { headers: { accept: "application/json" } };
export const textsIn = (list: unknown): string[] =>
  [list].flat().filter((one) => typeof one === "string");

/** An address from a document, which may not be less safe than the one that led to it. */
export function safeUrl(what: string, address: unknown, from: URL): URL {
  const url = typeof address === "string" && URL.canParse(address) && new URL(address);
  if (url && (url.protocol === "https:" || url.protocol === from.protocol)) return url;
  throw new Error(`${what} is not an ${from.protocol === "https:" ? "HTTPS" : "HTTP"} URL`);
}

async function firstDocument(requests: (() => Promise<Response>)[]): Promise<Response | undefined> {
  for (const request of requests) {
    const response = await request();
    if (response.status === 200 && response.body !== null) return response;
  }
  return undefined;
}

/**
 * From the server's 401 to its metadata. That must describe the target's URL, a parent of it, or the
 * resource that the user has named: otherwise a server could get a token that is meant for another.
 */
export async function discoverResource(
  target: HttpTarget,
  signal: AbortSignal,
  namedResource?: string,
): Promise<ProtectedResource> {
  const url = new URL(target.url);
  const { status, challenge } = await challengeFrom(target, signal);
  const named = challenge.get("resource_metadata");
  const places = named ? [safeUrl("resource_metadata", named, url).href] : metadataPlaces(url);
  const get = fetcherFor(target, signal);
  const response = await firstDocument(places.map((place) => () => get(place, AS_JSON)));
  const allowed = [...selfAndParents(url), ...(namedResource ? [new URL(namedResource)] : [])];
  const metadata =
    response &&
    (await Promise.any(
      allowed.map((one) => oauth.processResourceDiscoveryResponse(one, response.clone())),
    ).catch(() => {
      throw new Error(
        "the server's OAuth metadata describes another resource. If that is right, set auth.resource or --resource to it",
      );
    }));
  return {
    resource: namedResource ?? metadata?.resource ?? canonicalUrl(url),
    issuers: metadata?.authorization_servers && textsIn(metadata.authorization_servers),
    scope: challenge.get("scope") ?? textsIn(metadata?.scopes_supported).join(" "),
    status,
  };
}

/** An authorization server's metadata, from the places that MCP names, in its order. */
export async function discoverIssuer(
  target: HttpTarget,
  issuer: URL,
  signal: AbortSignal,
): Promise<oauth.AuthorizationServer | undefined> {
  const options = requestOptions(target, signal, issuer);
  const response = await firstDocument([
    () => oauth.discoveryRequest(issuer, { ...options, algorithm: "oauth2" }),
    // The library lacks this place. Without a path it is the same as the next.
    ...(issuer.pathname === "/"
      ? []
      : [() => fetcherFor(target, signal)(wellKnown(issuer, "openid-configuration"), AS_JSON)]),
    () => oauth.discoveryRequest(issuer, { ...options, algorithm: "oidc" }),
  ]);
  return (
    response &&
    oauth.processDiscoveryResponse(issuer, response).catch(() => {
      throw new Error(`the OAuth metadata of ${maskUrl(issuer)} names another issuer`);
    })
  );
}

async function challengeFrom(target: HttpTarget, signal: AbortSignal) {
  const headers = {
    ...target.headers,
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  };
  const body = '{"jsonrpc":"2.0","id":0,"method":"ping"}';
  const { status, challenge } = await fetchVia(target, target.url, { headers, body, signal });
  return { status, challenge: bearerParameters(challenge) };
}
