import { isObject, type JsonObject } from "../core/json.ts";
import { bearerParameters } from "../http/challenge.ts";
import { fetchVia } from "../http/fetch.ts";
import type { HttpTarget } from "../http/target.ts";
import { parseReceived } from "../io/nesting.ts";
import { maskUrl } from "../secrets/urls.ts";

/** Where to ask for a token, and for what. */
export interface Discovered {
  issuer: string;
  tokenUrl: string;
  /** Whether a client's secret goes in a header, and not in the form. */
  takesBasic: boolean;
  resource: string;
  scope?: string | undefined;
}

const undiscoverable = (why: string) => new Error(`${why}. Give tokenUrl`);
const withoutSlash = (text: string): string => text.replace(/\/$/, "");
const textsIn = (list: unknown): string[] => [list].flat().filter((one) => typeof one === "string");
const wellKnown = ({ origin, pathname }: URL, name: string): string =>
  `${origin}/.well-known/${name}${withoutSlash(pathname)}`;

/** Where a server that names no place for its OAuth metadata may keep it, in the order to try. */
export const metadataPlaces = (url: URL): string[] =>
  [url, new URL(url.origin)].map((base) => wellKnown(base, "oauth-protected-resource"));

/** From the server's 401 to its resource metadata, and from there to the authorization server's. */
export async function discover(
  target: HttpTarget,
  tokenUrl: string | undefined,
  signal: AbortSignal,
): Promise<Discovered> {
  const url = new URL(target.url);
  const canonical = url.origin + (url.pathname === "/" ? "" : url.pathname);
  if (tokenUrl !== undefined)
    return { issuer: new URL(tokenUrl).origin, tokenUrl, takesBasic: true, resource: canonical };

  /** Each of these addresses decides where the secret goes, so none may be less safe than the target. */
  const checked = (what: string, address: unknown): URL => {
    const place = typeof address === "string" && URL.canParse(address) && new URL(address);
    if (place && (place.protocol === "https:" || place.protocol === url.protocol)) return place;
    throw undiscoverable(`${what} is not an ${url.protocol === "https:" ? "HTTPS" : "HTTP"} URL`);
  };
  const firstFound = async (places: string[]): Promise<JsonObject | undefined> => {
    for (const place of new Set(places)) {
      const request = { headers: { accept: "application/json" }, signal };
      const { status, body } = await fetchVia(target, place, request);
      const json = status === 200 && parseReceived(body);
      if (isObject(json)) return json;
    }
    return undefined;
  };

  const challenge = await challengeFrom(target, signal);
  const named = challenge.get("resource_metadata");
  const metadata = await firstFound(
    named ? [checked("resource_metadata", named).href] : metadataPlaces(url),
  );
  // Before 2025-06-18 there was no such document, and the server was its own issuer.
  const { authorization_servers = url.origin, resource = canonical } = metadata ?? {};
  if (typeof resource !== "string" || !`${canonical}/`.startsWith(`${withoutSlash(resource)}/`))
    throw undiscoverable("the server's OAuth metadata describes another resource");

  const issuer = checked("the authorization server", textsIn(authorization_servers)[0]);
  const server = await firstFound([
    wellKnown(issuer, "oauth-authorization-server"),
    wellKnown(issuer, "openid-configuration"),
    `${withoutSlash(issuer.href)}/.well-known/openid-configuration`,
  ]);
  if (server === undefined) throw undiscoverable(`${maskUrl(issuer)} has no OAuth metadata`);
  if (checked("the issuer", server.issuer).href !== issuer.href)
    throw undiscoverable(`the OAuth metadata of ${maskUrl(issuer)} names another issuer`);
  const methods = server.token_endpoint_auth_methods_supported;
  return {
    issuer: `${server.issuer}`,
    tokenUrl: checked("the token endpoint", server.token_endpoint).href,
    takesBasic: methods === undefined || textsIn(methods).includes("client_secret_basic"),
    resource,
    scope: challenge.get("scope") ?? textsIn(metadata?.scopes_supported).join(" "),
  };
}

async function challengeFrom(target: HttpTarget, signal: AbortSignal) {
  const headers = {
    ...target.headers,
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  };
  const body = '{"jsonrpc":"2.0","id":0,"method":"ping"}';
  const { challenge } = await fetchVia(target, target.url, { headers, body, signal });
  return bearerParameters(challenge);
}
