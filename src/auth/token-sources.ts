import type { Auth, HttpTarget, OAuth } from "../http/target.ts";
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

export const lendToken = (target: HttpTarget, stale: string, borrowerGone: Promise<unknown>) =>
  tokenSourceFor(target, target.auth as Auth).lend(stale, borrowerGone);

export function tokenSourceFor(target: HttpTarget, auth: Auth): TokenSource {
  // A client's token is bound to the endpoint that it was asked for.
  const { origin, pathname } = new URL(target.url);
  const isPerEndpoint = auth.kind === "oauth" && !auth.refreshToken;
  const key = JSON.stringify([auth, origin, isPerEndpoint && pathname]);
  const lender = borrow;
  const newFetch = (): FetchToken => {
    if (lender) return () => lender(target, source.header);
    return auth.kind === "command" ? tokensFromCommand(auth.command) : fromOAuth(target, auth);
  };
  const source: TokenSource = sources.get(key) ?? new TokenSource(newFetch());
  sources.set(key, source);
  return source;
}

/** Its library is loaded only when needed. */
function fromOAuth(target: HttpTarget, auth: OAuth): FetchToken {
  const loaded = import("./oauth.ts").then(({ tokensFromOAuth }) => tokensFromOAuth(target, auth));
  return async (...request) => (await loaded)(...request);
}
