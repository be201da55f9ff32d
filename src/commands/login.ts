import { z } from "zod";
import { isLoopback } from "../auth/addresses.ts";
import { credentialNames } from "../auth/given-credentials.ts";
import { type LoginRequest, logIn } from "../auth/login.ts";
import { readLogin, removeLogin, whileLocked } from "../auth/login-file.ts";
import { hasLogin } from "../auth/login-folder.ts";
import { StartError } from "../core/start-error.ts";
import { formatMs } from "../core/units.ts";
import type { HttpTarget } from "../http/target.ts";
import { secretsOf, type Target } from "../mcp/target.ts";
import { addressOf } from "../result/masking.ts";
import { check, type Locate } from "../scenario/problems.ts";
import { issuer, resource, text } from "../scenario/target-schema.ts";

/** Room for an issuer's reason beside our advice. */
const MAX_REASON_CHARS = 600;

function isOwnAddress(given: string): boolean {
  const url = URL.parse(given);
  return url?.protocol === "http:" && isLoopback(url) && url.port !== "0" && !given.includes("#");
}

const optionsSchema = z.object({
  clientId: text.optional(),
  clientSecret: text.optional(),
  redirectUri: text
    .refine(isOwnAddress, "must be on this machine, such as http://127.0.0.1:8400/callback")
    .optional(),
  scope: text.optional(),
  issuer: issuer.optional(),
  resource: resource.optional(),
});

function overHttp(target: Target): HttpTarget {
  if (target.kind === "http") return target;
  throw new StartError("Only a server with a URL has a login.");
}

/** Logs in through a browser, and says how it went. */
export async function login(
  given: Target,
  options: unknown,
  controls: Pick<LoginRequest, "waitMs" | "signal" | "tell" | "show">,
  locate: Locate,
): Promise<string> {
  const target = overHttp(given);
  if (credentialNames(target).includes("authorization"))
    throw new StartError("A login fills the Authorization header, so give no other token for it.");
  const settings = check(optionsSchema, options, locate);
  const secrets = secretsOf(target);
  const hide = (secret: string) => void secrets.hold("token", secret);
  // One that cannot be read is replaced.
  const earlier = await readLogin(target.url).catch(() => undefined);
  const { refreshToken, expiresAt } = await logIn(target, {
    ...settings,
    ...controls,
    earlier,
    hide,
  }).catch(({ message }: Error) => {
    controls.signal.throwIfAborted();
    const reason = secrets.excerpt(message, MAX_REASON_CHARS);
    throw new StartError(`Cannot log in to ${addressOf(target)}: ${reason}`);
  });
  const end = expiresAt ? `in ${formatMs(expiresAt - Date.now())}` : "when its token does";
  const life = refreshToken
    ? "Every command now uses this login, and renews it."
    : `The issuer gave no refresh token, so this login ends ${end}.`;
  return `Logged in to ${addressOf(target)}. ${life}`;
}

export async function logout(given: Target, signal: AbortSignal): Promise<string> {
  const target = overHttp(given);
  const { url } = target;
  if (!hasLogin(url)) return `There is no login for ${addressOf(target)}.`;
  // A renewal that is under way would bring it back.
  await whileLocked(url, signal, () => removeLogin(url)).catch(({ message }: Error) => {
    signal.throwIfAborted();
    throw new StartError(`Cannot log out: ${message}`);
  });
  return `Logged out of ${addressOf(target)}.`;
}
