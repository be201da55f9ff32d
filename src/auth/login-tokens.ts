// A saved login's tokens. Commands that run at once share them through the file.
import type { HttpTarget } from "../http/target.ts";
import { loginEnded, requireLogin, type SavedLogin } from "./login-file.ts";
import { renewer } from "./renewer.ts";
import { type FetchToken, renewalDelayMs } from "./tokens.ts";

/** A token that is due this soon leaves no time to start the renewer then. */
const SOON_MS = 10_000;

const isLive = ({ expiresAt = Infinity }: SavedLogin): boolean => Date.now() < expiresAt;

const dueInMs = ({ issuedAt, expiresAt }: SavedLogin): number =>
  issuedAt + renewalDelayMs(expiresAt && expiresAt - issuedAt) - Date.now();

export function tokensFromLogin(target: HttpTarget): FetchToken {
  /** The token that this process has had, and so is done with when it asks again. */
  let had: string | undefined;

  return async (hide, unwanted) => {
    let login = await requireLogin(target.url);
    const { accessToken, refreshToken } = login;
    if (refreshToken !== undefined && dueInMs(login) < SOON_MS) await renewer();
    if (refreshToken !== undefined && (accessToken === had || dueInMs(login) <= 0)) {
      const { secrets, problem } = await (await renewer()).replace(target, accessToken, unwanted);
      for (const secret of secrets) hide(secret);
      // An issuer that is down need not keep a command from starting.
      if (problem !== undefined && (had !== undefined || !isLive(login))) throw new Error(problem);
      login = await requireLogin(target.url);
    }
    if (!isLive(login)) throw loginEnded("the login has expired");
    had = login.accessToken;
    return { value: had, lifetimeMs: login.expiresAt && login.expiresAt - Date.now() };
  };
}
