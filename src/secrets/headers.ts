// A header's value is a secret unless the header is known to be harmless.
import { isCredentialSetting, MASK, type Named } from "./credentials.ts";
import { withoutScheme } from "./in-text.ts";
import type { Secrets } from "./secrets.ts";

/** They say what kind of message it is, and a server's complaint about one must be legible. */
const FORMAT_HEADERS = "accept accept-encoding content-type";
const HARMLESS_HEADERS = `${FORMAT_HEADERS}
  host origin user-agent connection keep-alive transfer-encoding content-length content-encoding
  content-language date age expires cache-control pragma vary allow retry-after www-authenticate
  server via x-powered-by x-cache x-accel-buffering alt-svc strict-transport-security
  x-content-type-options x-frame-options access-control-.* (x-)?ratelimit.*
  traceparent (x-)?request-id x-correlation-id x-amzn-(requestid|trace-id) cf-ray server-timing
  mcp-protocol-version mcp-method mcp-name mcp-param-.* x-mcp-soak-.*`;

const anyOf = (names: string) => new RegExp(`^(${names.split(/\s+/).join("|")})$`, "i");
const [FORMAT, HARMLESS] = [anyOf(FORMAT_HEADERS), anyOf(HARMLESS_HEADERS)];

/** We cannot know what a user has put into a header, whatever its name. */
export const isSecretWhenGiven = (name: string): boolean => !FORMAT.test(name);

/** What a target has to do with headers: those that the user gave, and one that names a backend. */
interface HeaderSettings {
  headers: Record<string, string>;
  instanceHeader?: string | undefined;
}

/** Whether the value of a header on the wire may be shown, once it has been scrubbed. */
export function isHarmlessHeader(
  name: string,
  { headers, instanceHeader }: HeaderSettings,
): boolean {
  const isGiven = Object.keys(headers).some((given) => given.toLowerCase() === name.toLowerCase());
  return !isGiven && (HARMLESS.test(name) || name === instanceHeader);
}

export const maskHeaders = (headers: Named[], target: HeaderSettings): string[] =>
  headers.map(([name, value]) => `${name}: ${isHarmlessHeader(name, target) ? value : MASK}`);

/** The values of a user's headers, and the password inside a Basic login. */
export const secretsInHeaders = (headers: Record<string, string>): Named[] =>
  Object.entries(headers)
    .filter(([name]) => isSecretWhenGiven(name))
    .flatMap(([name, value]): Named[] => {
      const login = Buffer.from(/^basic (\S+)$/i.exec(value)?.[1] ?? "", "base64").toString();
      return [
        [name, value],
        [name, login.slice(login.indexOf(":") + 1)],
      ];
    });

/** Enough for the handshakes and the first calls, in which a server shows the headers that it uses. */
const SURVEYED_RESPONSES = 200;
/** Each name costs a look at every response, so a server may not add them without end. */
const MAX_WATCHED_NAMES = 8;

/**
 * Hides the cookies and tokens that a server hands out in headers, since it may quote them later.
 * Reading every header of every response would slow the load, so it learns which ones to look for.
 */
export class HandedOutSecrets {
  readonly #secrets: Secrets;
  readonly #watched = ["set-cookie"];
  #responses = 0;

  constructor(secrets: Secrets) {
    this.#secrets = secrets;
  }

  note(
    status: number,
    headers: { get(name: string): string | undefined; entries(): Named[] },
  ): void {
    let isWorthReading = this.#responses++ < SURVEYED_RESPONSES || status >= 400;
    for (const name of this.#watched) isWorthReading ||= headers.get(name) !== undefined;
    if (isWorthReading) for (const [name, value] of headers.entries()) this.#read(name, value);
  }

  #read(name: string, value: string): void {
    if (name === "set-cookie") {
      const [, cookie = "", text = ""] = /^([^=;]*)=\s*"?([^;"]*)/.exec(value) ?? [];
      this.#secrets.holdBriefly(cookie, text.trim());
      return;
    }
    // A transport holds a session's id for as long as the session lasts.
    if (name === "mcp-session-id" || HARMLESS.test(name)) return;
    if (!this.#watched.includes(name)) {
      if (!isCredentialSetting(name, value)) return;
      if (this.#watched.length < MAX_WATCHED_NAMES) this.#watched.push(name);
    }
    this.#secrets.holdBriefly(name, withoutScheme(value));
  }
}
