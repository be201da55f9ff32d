import * as oauth from "oauth4webapi";
import type { JsonObject } from "../core/json.ts";
import type { HttpTarget } from "../http/target.ts";
import {
  loginEnded,
  requireLogin,
  type SavedLogin,
  whileLocked,
  writeLogin,
} from "./login-file.ts";
import { answerIn, bearerIn, clientProof, Refused, refreshTokenIn } from "./oauth.ts";
import { requestOptions } from "./oauth-http.ts";
import type { Hide } from "./tokens.ts";

/** A refresh that is given up on may still spend its token, so it is always seen through. */
const NEVER = new AbortController().signal;

/** What a login keeps of a token endpoint's answer. */
export function accessIn(answer: JsonObject, issuedAt: number) {
  const { value, lifetimeMs } = bearerIn(answer);
  return { accessToken: value, issuedAt, expiresAt: lifetimeMs && issuedAt + lifetimeMs };
}

/** Replaces an access token, unless another command has done so while this one waited its turn. */
export const replaceToken = (
  target: HttpTarget,
  stale: string,
  hide: Hide,
  unwanted: AbortSignal,
) =>
  whileLocked(target.url, unwanted, async () => {
    const login = await requireLogin(target.url);
    if (login.accessToken === stale) await refresh(target, login, hide);
  });

async function refresh(target: HttpTarget, login: SavedLogin, hide: Hide): Promise<void> {
  const { issuer, client, resource, refreshToken } = login;
  if (refreshToken === undefined) return;
  for (const secret of [refreshToken, client.clientSecret]) if (secret) hide(secret);
  // A full disk must show before the token is spent.
  await writeLogin(login);
  const askedAt = Date.now();
  const response = await oauth.refreshTokenGrantRequest(
    issuer,
    { client_id: client.clientId },
    await clientProof(client, issuer, hide),
    refreshToken,
    {
      ...requestOptions(target, NEVER, new URL(issuer.token_endpoint)),
      additionalParameters: { resource },
    },
  );
  const answer = await answerIn(response, issuer.token_endpoint).catch(async (error) => {
    if (!(error instanceof Refused && /^invalid_(grant|client)$/.test(error.code))) throw error;
    await writeLogin({ ...login, refreshToken: undefined });
    throw loginEnded(`the login has ended, as ${error.message}`);
  });
  const renewed = { ...login, refreshToken: refreshTokenIn(answer, hide) ?? refreshToken };
  try {
    Object.assign(renewed, accessIn(answer, askedAt));
  } finally {
    // The new refresh token is the only one, even if the access token is of no use.
    await writeLogin(renewed);
  }
}
