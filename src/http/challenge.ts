import type { ResponseHeaders } from "./handler.ts";

/** A word and, unless it is a scheme, its value (RFC 9110, section 11.6.1). Many leave a URL unquoted. */
const ITEM = /([^\s,=]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"?|([^\s,]*)))?/gs;

/** `WWW-Authenticate`, of which a response may have one for each scheme. */
export function challengeOf(headers: ResponseHeaders): string | undefined {
  if (headers.get("www-authenticate") === undefined) return undefined;
  const all = headers.entries().filter(([name]) => name === "www-authenticate");
  return all.map(([, value]) => value).join(", ");
}

/** The parameters of the Bearer scheme in a challenge, by lower-case name. */
export function bearerParameters(challenge = ""): Map<string, string> {
  const parameters = new Map<string, string>();
  let isBearer = false;
  for (const [, word = "", quoted, bare] of challenge.matchAll(ITEM)) {
    const value = quoted?.replace(/\\(.)/gs, "$1") ?? bare;
    if (value === undefined) isBearer = word.toLowerCase() === "bearer";
    else if (isBearer) parameters.set(word.toLowerCase(), value);
  }
  return parameters;
}
