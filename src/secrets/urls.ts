import { unescape as percentDecode } from "node:querystring";
import { isTokenLike, MASK, type Named } from "./credentials.ts";

function queryPairs(url: URL): Named[] {
  const pairs = url.search === "" ? [] : url.search.slice(1).split("&");
  return pairs.map((pair) => {
    const cut = pair.indexOf("=");
    return [pair.slice(0, Math.max(0, cut)), pair.slice(cut + 1)];
  });
}

/** The URL without its credentials, query values and token-like path segments. */
export function maskUrl(address: string | URL): string {
  const url = new URL(address);
  const login = url.username || url.password ? `${MASK}@` : "";
  const path = url.pathname.split("/").map((segment) => (isTokenLike(segment) ? MASK : segment));
  const query = queryPairs(url).map(([name]) => (name === "" ? MASK : `${name}=${MASK}`));
  return `${url.protocol}//${login}${url.host}${path.join("/")}${url.search && "?"}${query.join("&")}`;
}

/** What `maskUrl` leaves out, as typed and decoded, each with a name. */
export function secretsInUrl(url: URL): Named[] {
  const segments = url.pathname.split("/").filter(isTokenLike);
  const found: Named[] = [
    ["user", url.username],
    ["password", url.password],
    ["auth", basicCredentials(url) ?? ""],
    ...queryPairs(url),
    ...segments.map((segment): Named => ["token", segment]),
  ];
  return [
    ...found,
    ...found.map(([name, value]): Named => [name, percentDecode(value)]),
    ...url.searchParams,
  ];
}

/** The URL's user name and password, encoded for Basic authentication. */
export function basicCredentials({ username, password }: URL): string | undefined {
  if (username === "" && password === "") return undefined;
  return Buffer.from(`${percentDecode(username)}:${percentDecode(password)}`).toString("base64");
}
