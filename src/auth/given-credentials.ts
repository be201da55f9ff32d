import type { HttpTarget } from "../http/target.ts";
import { mayNameCredential } from "../secrets/credentials.ts";
import { basicCredentials } from "../secrets/urls.ts";

/** The headers and query values in which the user has given a target a credential, by lower-case name. */
export function credentialNames({ url: address, headers, auth }: HttpTarget): string[] {
  const url = new URL(address);
  const names = [...Object.keys(headers), ...url.searchParams.keys()].filter(mayNameCredential);
  if (auth || basicCredentials(url)) names.push("authorization");
  return names.map((name) => name.toLowerCase());
}
