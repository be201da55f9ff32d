// The authorization-code flow, as MCP's specification has it.
import * as oauth from "oauth4webapi";
import { formatMs } from "../core/units.ts";
import { unlessAborted, within } from "../core/waiting.ts";
import type { HttpTarget } from "../http/target.ts";
import { maskUrl } from "../secrets/urls.ts";
import { credentialNames } from "./given-credentials.ts";
import { registerClient } from "./login-client.ts";
import { LOGIN_VERSION, type SavedLogin, whileLocked, writeLogin } from "./login-file.ts";
import { loginServer } from "./login-folder.ts";
import { listenForRedirect, type Redirect } from "./login-redirect.ts";
import { accessIn } from "./login-refresh.ts";
import { answerIn, clientProof, refreshTokenIn } from "./oauth.ts";
import { safeUrl, textsIn } from "./oauth-discovery.ts";
import { requestOptions } from "./oauth-http.ts";
import { findIssuer } from "./token-endpoint.ts";
import type { Hide } from "./tokens.ts";

export interface LoginRequest {
  clientId?: string | undefined;
  clientSecret?: string | undefined;
  redirectUri?: string | undefined;
  issuer?: string | undefined;
  resource?: string | undefined;
  scope?: string | undefined;
  /** The login that this one replaces. */
  earlier: SavedLogin | undefined;
  waitMs: number;
  signal: AbortSignal;
  hide: Hide;
  tell(line: string): void;
  /** Sends the user to the issuer's address. `ownAddress` leads there too, and is safe to hand to a program. */
  show(address: string, ownAddress: string): void;
}

/** OpenID's way to ask for a refresh token. It counts only with `prompt=consent`. */
const OFFLINE = "offline_access";

/** Has the user log in, and saves the login. */
export async function logIn(target: HttpTarget, request: LoginRequest): Promise<SavedLogin> {
  const { signal, hide, tell } = request;
  const { server, resource, scopes, given, redirectUri } = await prepare(target, request);
  const state = oauth.generateRandomState();
  const onStranger = () => tell("An answer with another `state` was ignored. Still waiting.");
  const redirect = await listenForRedirect(state, onStranger, redirectUri);
  let lastWords = "The login failed. The terminal says why.";
  try {
    const { client, proofs } = given
      ? { client: given, proofs: server.token_endpoint_auth_methods_supported }
      : await registerClient(target, server, { redirectUri: redirect.uri, scopes }, signal);
    if (client.clientSecret) hide(client.clientSecret);
    const issuer = {
      issuer: server.issuer,
      token_endpoint: server.token_endpoint,
      ...(proofs && { token_endpoint_auth_methods_supported: textsIn(proofs) }),
    };
    const verifier = oauth.generateRandomCodeVerifier();
    hide(verifier);
    const granted = await authorize(server, redirect, request, {
      response_type: "code",
      client_id: client.clientId,
      redirect_uri: redirect.uri,
      state,
      code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
      resource,
      ...(scopes.length > 0 && { scope: scopes.join(" ") }),
      ...(scopes.includes(OFFLINE) && { prompt: "consent" }),
    });

    const loggedInAt = Date.now();
    const response = await oauth.authorizationCodeGrantRequest(
      issuer,
      { client_id: client.clientId },
      await clientProof(client, issuer, hide),
      granted,
      redirect.uri,
      verifier,
      {
        ...requestOptions(target, signal, new URL(issuer.token_endpoint)),
        additionalParameters: { resource },
      },
    );
    const answer = await answerIn(response, issuer.token_endpoint);
    const login: SavedLogin = {
      version: LOGIN_VERSION,
      server: loginServer(target.url),
      loggedInAt,
      issuer,
      client: { ...client, redirectUri: given && redirectUri },
      resource,
      scopes,
      usedBeside: credentialNames(target),
      refreshToken: refreshTokenIn(answer, hide),
      ...accessIn(answer, loggedInAt),
    };
    await whileLocked(target.url, signal, () => writeLogin(login));
    lastWords = "You are logged in to mcp-soak, and can close this page.";
    return login;
  } finally {
    redirect.close(lastWords);
  }
}

/** Finds the issuer, and what to ask it for. Nothing of an earlier login is carried to another issuer. */
async function prepare(target: HttpTarget, request: LoginRequest) {
  const { clientId, clientSecret, earlier, signal } = request;
  const { server, resource, scope } = await findIssuer(target, request, signal);
  const name = maskUrl(server.issuer);
  if (!textsIn(server.code_challenge_methods_supported).includes("S256"))
    throw new Error(`${name} does not offer PKCE with S256, which MCP requires`);
  const kept = earlier?.issuer.issuer === server.issuer ? earlier : undefined;
  if (earlier && !kept)
    request.tell(`The server's issuer was ${maskUrl(earlier.issuer.issuer)}, and is now ${name}.`);
  const scopes = [
    ...(kept?.scopes ?? []),
    ...(request.scope ?? scope ?? "").split(/\s+/).filter(Boolean),
    ...textsIn(server.scopes_supported).filter((one) => one === OFFLINE),
  ];
  const keptClient = kept?.client.isGiven ? kept.client : undefined;
  const given = clientId ? { clientId, clientSecret, isGiven: true } : keptClient;
  const redirectUri = request.redirectUri ?? keptClient?.redirectUri;
  return { server, resource, scopes: [...new Set(scopes)], given, redirectUri };
}

/** The browser's part. Its answer is believed only once it is known to be this issuer's. */
async function authorize(
  server: oauth.AuthorizationServer,
  redirect: Redirect,
  { show, waitMs, signal, hide }: LoginRequest,
  query: Record<string, string> & { client_id: string; state: string },
): Promise<URLSearchParams> {
  const from = new URL(server.issuer);
  const address = safeUrl("the authorization endpoint", server.authorization_endpoint, from);
  for (const [name, value] of Object.entries(query)) address.searchParams.set(name, value);
  show(address.href, redirect.leadTo(address));
  const answer = await within(waitMs, unlessAborted(signal, redirect.answer));
  if (answer === undefined)
    throw new Error(`the browser did not come back within ${formatMs(waitMs)}`);
  hide(answer.get("code") ?? "");
  try {
    return oauth.validateAuthResponse(server, { client_id: query.client_id }, answer, query.state);
  } catch (error) {
    if (!(error instanceof oauth.AuthorizationResponseError))
      throw new Error(`the answer may not be from ${maskUrl(from)}: ${(error as Error).message}`);
    const words = [error.error, error.error_description].filter(Boolean).join(": ");
    throw new Error(`${maskUrl(from)} answered ${words}`);
  }
}
