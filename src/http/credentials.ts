import { Child } from "../core/child.ts";
import { isObject, parseJson } from "../core/json.ts";
import { within } from "../core/waiting.ts";
import { expiryOf, type Issuer, type Token, TokenSource } from "./tokens.ts";
import type { Auth, HttpTarget } from "./types.ts";

const COMMAND_MS = 60_000;
const MAX_OUTPUT_CHARS = 64 * 1024;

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

export const lendToken: Borrow = (target, stale) =>
  tokenSourceFor(target, target.auth as Auth).lend(stale);

export function tokenSourceFor(target: HttpTarget, auth: Auth): TokenSource {
  // A client's token is bound to the endpoint that it was asked for.
  const { origin, pathname } = new URL(target.url);
  const isPerEndpoint = !("command" in auth || auth.refreshToken);
  const key = JSON.stringify([auth, origin, isPerEndpoint && pathname]);
  const lender = borrow;
  const newIssuer = (): Issuer => {
    if (lender) return () => lender(target, source.header);
    return "command" in auth ? fromCommand(auth.command) : fromOAuth(target, auth);
  };
  const source: TokenSource = sources.get(key) ?? new TokenSource(newIssuer());
  sources.set(key, source);
  return source;
}

function fromOAuth(target: HttpTarget, auth: Exclude<Auth, { command: string[] }>): Issuer {
  const issuer = import("./oauth.ts").then(({ oauthIssuer }) => oauthIssuer(target, auth));
  return async (hide) => (await issuer)(hide);
}

/** The command prints a token, or a token endpoint's JSON. */
const fromCommand =
  (command: string[]): Issuer =>
  async () => {
    const child = new Child(command);
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const) {
      child.process[name]?.setEncoding("utf8").on("data", (text: string) => {
        output[name] = (output[name] + text).slice(0, MAX_OUTPUT_CHARS);
      });
    }
    child.process.stdin?.end();
    const closed = new Promise<number | null>((resolve, reject) =>
      child.process.once("close", resolve).once("error", reject),
    );
    const code = await within(COMMAND_MS, closed).finally(() => child.signal("SIGKILL"));
    if (code !== 0)
      throw new Error(
        `the token command ${code === undefined ? "did not end" : `exited with code ${code}`}. ${output.stderr}`,
      );

    const json = parseJson(output.stdout);
    const value = isObject(json)
      ? String(json.access_token ?? "")
      : output.stdout.trim().replace(/^Bearer /i, "");
    if (value === "") throw new Error("the token command printed no token");
    const expiresMs = expiryOf(value);
    const statedMs = isObject(json) ? Number(json.expires_in) * 1000 || undefined : undefined;
    const lifetimeMs = statedMs ?? (expiresMs ?? 0) - Date.now();
    // One that reads as expired, perhaps by a wrong clock, is renewed when the server refuses it.
    return { value, lifetimeMs: lifetimeMs > 0 ? lifetimeMs : undefined };
  };
