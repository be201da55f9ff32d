// A saved login's tokens. Commands that run at once share them through the file.
import * as oauth from "oauth4webapi";
import type { JsonObject } from "../core/json.ts";
import type { HttpTarget } from "../http/target.ts";
import { readLogin, type SavedLogin, whileLocked, writeLogin } from "./login-file.ts";
import { answerIn, bearerIn, clientProof, Refused, refreshTokenIn } from "./oauth.ts";
import { requestOptions } from "./oauth-http.ts";
import { type FetchToken, type Hide, renewalDelayMs } from "./tokens.ts";

const ended = (why: string) => new Error(`${why}. Run \`mcp-soak login\` again`);

/** A refresh that is given up on may still spend its token, so it is always seen through. */
const NEVER = new AbortController().signal;

const isLive = ({ expiresAt = Infinity }: SavedLogin): boolean => Date.now() < expiresAt;

const isDue = ({ issuedAt, expiresAt }: SavedLogin): boolean =>
  Date.now() >= issuedAt + renewalDelayMs(expiresAt && expiresAt - issuedAt);

/** What a login keeps of a token endpoint's answer. */
export function accessIn(answer: JsonObject, issuedAt: number) {
  const { value, lifetimeMs } = bearerIn(answer);
  return { accessToken: value, issuedAt, expiresAt: lifetimeMs && issuedAt + lifetimeMs };
}

export function tokensFromLogin(target: HttpTarget): FetchToken {
  /** The token that this process has had, and so is done with when it asks again. */
  let had: string | undefined;
  const needsRefresh = (login: SavedLogin) => login.accessToken === had || isDue(login);

  return async (hide, unwanted) => {
    const read = async () => {
      const login = await readLogin(target.url);
      if (login === undefined) throw ended("you have logged out");
      return login;
    };
    // Another command may have renewed it while this one waited for the lock.
    const renewed = async () => {
      const latest = await read();
      return needsRefresh(latest) ? refresh(target, latest, hide) : latest;
    };
    const saved = await read();
    const login = needsRefresh(saved)
      ? await whileLocked(target.url, unwanted, renewed).catch((error) => {
          // An issuer that is down need not keep a command from starting.
          if (had === undefined && isLive(saved)) return saved;
          throw error;
        })
      : saved;
    if (!isLive(login)) throw ended("the login has expired");
    had = login.accessToken;
    return { value: had, lifetimeMs: login.expiresAt && login.expiresAt - Date.now() };
  };
}

async function refresh(target: HttpTarget, login: SavedLogin, hide: Hide): Promise<SavedLogin> {
  const { issuer, client, resource, refreshToken } = login;
  if (refreshToken === undefined) return login;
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
    throw ended(`the login has ended, as ${error.message}`);
  });
  const renewed = { ...login, refreshToken: refreshTokenIn(answer, hide) ?? refreshToken };
  try {
    return Object.assign(renewed, accessIn(answer, askedAt));
  } finally {
    // The new refresh token is the only one, even if the access token is of no use.
    await writeLogin(renewed);
  }
}
