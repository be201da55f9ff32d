import * as oauth from "oauth4webapi";
import { isObject } from "../core/json.ts";
import { fetchVia } from "../http/fetch.ts";
import type { HttpTarget } from "../http/target.ts";
import { parseReceived } from "../io/nesting.ts";

interface Sent {
  headers: Record<string, string>;
  body?: URLSearchParams | string | undefined;
}

/** A `fetch` with the target's TLS and proxy settings and our limits on size, time and nesting. */
export const fetcherFor =
  (target: HttpTarget, signal: AbortSignal) =>
  async (url: string, { headers, body }: Sent): Promise<Response> => {
    const fetched = await fetchVia(target, url, {
      headers,
      signal,
      ...(body && { body: `${body}` }),
    });
    // Every document of OAuth's is a JSON object, so anything else is as good as none.
    const json = isObject(parseReceived(fetched.body)) ? fetched.body : null;
    return new Response(json, { status: fetched.status });
  };

/** Makes oauth4webapi use that `fetch`. Plain HTTP is for an address that has itself been given so. */
export const requestOptions = (target: HttpTarget, signal: AbortSignal, trusted: URL) => ({
  [oauth.customFetch]: fetcherFor(target, signal),
  [oauth.allowInsecureRequests]: trusted.protocol === "http:",
});
