import type { Auth, HttpTarget } from "../http/target.ts";
import { hasLogin } from "./login-folder.ts";
import { tokensFromCommand } from "./token-command.ts";
import { type FetchToken, type Token, TokenSource } from "./tokens.ts";

/**
 * One for each credential, for the life of the process. Every client that shares a credential then
 * shares its renewals, and a refresh token that rotates is never used twice.
 */
const sources = new Map<string, TokenSource>();

type Borrow = (target: HttpTarget, stale: string) => Promise<Token>;
let borrow: Borrow | undefined;

/** Makes this thread ask another for its tokens, where `lendToken` answers. */
export function borrowTokens(from: Borrow): void {
  borrow = from;
}

export const lendToken = async (target: HttpTarget, stale: string, gone: Promise<unknown>) =>
  sourceOf(target, target.auth as Auth).lend(stale, gone);

/** A login is found by the URL that is about to be contacted, so a changed target never takes another's along. */
export const tokenSourceFor = (target: HttpTarget, auth: Auth): TokenSource | undefined =>
  auth.kind === "login" && !hasLogin(target.url) ? undefined : sourceOf(target, auth);

function sourceOf(target: HttpTarget, auth: Auth): TokenSource {
  // A login, or a client's token, is bound to the endpoint that it was asked for.
  const { origin, pathname } = new URL(target.url);
  const isPerEndpoint = auth.kind === "login" || (auth.kind === "oauth" && !auth.refreshToken);
  const key = JSON.stringify([auth, origin, isPerEndpoint && pathname]);
  const lender = borrow;
  const newFetch = (): FetchToken => {
    if (lender) return () => lender(target, source.header);
    if (auth.kind === "command") return tokensFromCommand(auth.command);
    // OAuth's library is loaded only when needed.
    const loaded =
      auth.kind === "login"
        ? import("./login-tokens.ts").then(({ tokensFromLogin }) => tokensFromLogin(target))
        : import("./oauth.ts").then(({ tokensFromOAuth }) => tokensFromOAuth(target, auth));
    return async (...request) => (await loaded)(...request);
  };
  const source: TokenSource = sources.get(key) ?? new TokenSource(newFetch());
  sources.set(key, source);
  return source;
}
