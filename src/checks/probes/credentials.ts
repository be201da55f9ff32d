import type { HttpTarget } from "../../http/target.ts";
import { mayNameCredential } from "../../secrets/credentials.ts";

const SCHEME = /^(Bearer|Basic|Token|ApiKey) /i;
const WRONG = "mcp-soak-wrong-token";

/** Undefined where nothing looks like a credential. */
export function withoutCredentials(target: HttpTarget): HttpTarget | undefined {
  const url = Object.assign(new URL(target.url), { username: "", password: "" });
  for (const name of [...url.searchParams.keys()])
    if (mayNameCredential(name)) url.searchParams.delete(name);
  const kept = Object.entries(target.headers).filter(([name]) => !mayNameCredential(name));
  const isSame = url.href === target.url && kept.length === Object.keys(target.headers).length;
  return isSame && !target.auth
    ? undefined
    : { ...target, url: url.href, headers: Object.fromEntries(kept), auth: undefined };
}

/** A made-up value in the place of each credential, or as a bearer token where none was given. */
export function withWrongCredentials(target: HttpTarget): HttpTarget {
  const url = Object.assign(new URL(target.url), { username: "", password: "" });
  const names = [...url.searchParams.keys()].filter(mayNameCredential);
  for (const name of names) url.searchParams.set(name, WRONG);
  const wrong = Object.entries(target.headers)
    .filter(([name]) => mayNameCredential(name))
    .map(([name, value]) => [name, (SCHEME.exec(value)?.[0] ?? "") + WRONG]);
  const needsBearer = target.auth !== undefined || names.length + wrong.length === 0;
  const headers = {
    ...target.headers,
    ...Object.fromEntries(wrong),
    ...(needsBearer && { authorization: `Bearer ${WRONG}` }),
  };
  return { ...target, url: url.href, headers, auth: undefined };
}
