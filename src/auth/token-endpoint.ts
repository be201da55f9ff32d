// Decides where a client's secret, assertion or refresh token may go. The target never has the last word.
import type { AuthorizationServer } from "oauth4webapi";
import type { HttpTarget, OAuth } from "../http/target.ts";
import { maskUrl } from "../secrets/urls.ts";
import { canonicalUrl, isLoopback, selfAndParents, withoutSlash } from "./addresses.ts";
import { discoverIssuer, discoverResource, safeUrl } from "./oauth-discovery.ts";

/** Where to ask for a token, and for what. */
export interface TokenEndpoint {
  server: AuthorizationServer & { token_endpoint: string };
  resource: string;
  scope?: string | undefined;
}

export const findTokenEndpoint = (target: HttpTarget, auth: OAuth, signal: AbortSignal) =>
  auth.tokenUrl === undefined
    ? findIssuer(target, auth, signal)
    : givenEndpoint(target, auth, auth.tokenUrl, signal);

/** By the target's metadata. A login that brings no secret has nothing to lose, and takes the first issuer named. */
export async function findIssuer(
  target: HttpTarget,
  auth: Omit<OAuth, "kind" | "clientId">,
  signal: AbortSignal,
): Promise<TokenEndpoint> {
  const url = new URL(target.url);
  const { origin } = url;
  const hasSecret = (auth.clientSecret ?? auth.privateKey ?? auth.refreshToken) !== undefined;
  const isUnbound = hasSecret && auth.issuer === undefined;
  const { resource, issuers, scope, status } = await discoverResource(
    target,
    signal,
    auth.resource,
  );
  const named = issuers?.map((one) => safeUrl("the authorization server", one, url));
  const offered = named ?? [new URL(origin)];
  const issuer =
    auth.issuer === undefined
      ? isUnbound
        ? localIssuer(target, offered)
        : offered[0]
      : givenIssuer(new URL(auth.issuer), named);
  if (issuer === undefined) throw new Error("the server's OAuth metadata names no issuer");

  let server = await discoverIssuer(target, issuer, signal);
  if (server === undefined && issuers === undefined && issuer.href === `${origin}/`) {
    if (!hasSecret && status !== 401)
      throw new Error(`it asks for no login: it has no OAuth metadata, and answers HTTP ${status}`);
    server = defaultEndpoints(origin);
  }
  if (server === undefined)
    throw new Error(
      `${maskUrl(issuer)} has no OAuth metadata${hasSecret ? ". Set auth.tokenUrl" : ""}`,
    );
  const endpoint = safeUrl("the token endpoint", server.token_endpoint, issuer);
  if (isUnbound && !isLoopback(endpoint)) throw unnamedIssuer([issuer]);
  return { server: { ...server, token_endpoint: endpoint.href }, resource, scope };
}

/** 2025-03-26 lets a server that is its own issuer have no metadata. */
const defaultEndpoints = (origin: string): AuthorizationServer => ({
  issuer: origin,
  authorization_endpoint: `${origin}/authorize`,
  token_endpoint: `${origin}/token`,
  registration_endpoint: `${origin}/register`,
  code_challenge_methods_supported: ["S256"],
});

const listed = (issuers: URL[]): string => issuers.map(maskUrl).join(" and ") || "no issuer";

const unnamedIssuer = (named: URL[]) =>
  new Error(
    `set auth.issuer or --issuer to the authorization server that gave you these credentials, so that they go nowhere else. The target names ${listed(named)}`,
  );

/** A server could name any issuer and so collect the secret. Its word is taken only where nothing leaves this machine. */
function localIssuer({ url, proxy }: HttpTarget, named: URL[]): URL {
  const [only, another] = named;
  if (only && !another && proxy === undefined && [new URL(url), only].every(isLoopback))
    return only;
  throw unnamedIssuer(named);
}

/** People leave out a last slash or add one, so the server's spelling is taken. */
function givenIssuer(given: URL, named: URL[] | undefined): URL {
  if (named === undefined) return given;
  const same = named.filter(({ href }) => withoutSlash(href) === withoutSlash(given.href));
  const issuer = same.find(({ href }) => href === given.href) ?? same[0];
  if (issuer) return issuer;
  throw new Error(
    `the credentials belong to ${maskUrl(given)}, but the target names ${listed(named)}. They were not sent`,
  );
}

/** People give `tokenUrl` where discovery is broken, so here a failure of it is no error. */
async function givenEndpoint(
  target: HttpTarget,
  auth: OAuth,
  tokenUrl: string,
  signal: AbortSignal,
): Promise<TokenEndpoint> {
  const resource =
    auth.resource ??
    (await discoverResource(target, signal).catch(() => undefined))?.resource ??
    canonicalUrl(new URL(target.url));
  // Only an assertion names the issuer. RFC 7523 lets it name the endpoint in its place.
  const issuer =
    auth.issuer ?? (auth.privateKey && (await issuerOf(target, tokenUrl, signal))) ?? tokenUrl;
  return { server: { issuer, token_endpoint: tokenUrl }, resource };
}

/** An issuer's token endpoint nearly always lies below it. */
async function issuerOf(target: HttpTarget, tokenUrl: string, signal: AbortSignal) {
  for (const candidate of selfAndParents(new URL(".", tokenUrl))) {
    const server = await discoverIssuer(target, candidate, signal).catch(() => undefined);
    if (server?.token_endpoint === tokenUrl) return server.issuer;
  }
  return undefined;
}
