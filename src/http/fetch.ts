import { Secrets } from "../core/secrets.ts";
import { maskUrl } from "../core/urls.ts";
import { within } from "../core/waiting.ts";
import { HttpAgent } from "./agent.ts";
import { createRoute, pathOf } from "./route.ts";
import type { HttpTarget } from "./types.ts";

const FETCH_MS = 30_000;
const MAX_BODY_BYTES = 32 * 2 ** 20;

export interface Fetched {
  status: number;
  headers: [string, string][];
  body: string;
}

/** One whole exchange beside the load. It takes the target's TLS and proxy settings, and none of its credentials. */
export async function fetchVia(
  via: HttpTarget,
  url: string,
  { headers = {} as Record<string, string>, body = undefined as string | undefined } = {},
): Promise<Fetched> {
  const target = { ...via, url, headers, cookies: false, http2: false, auth: undefined };
  const agent = new HttpAgent(await createRoute(target, { secrets: new Secrets(), notify() {} }));
  const fetched = new Promise<Fetched>((resolve, reject) => {
    const fail = (why: string) => reject(new Error(`${maskUrl(url)}: ${why}`));
    const head = { status: 0, headers: [] as Fetched["headers"] };
    const chunks: Buffer[] = [];
    let bytes = 0;
    agent.send(
      {
        method: body === undefined ? "GET" : "POST",
        path: pathOf(agent.route.url),
        headers: [],
        body,
      },
      {
        onSent() {},
        onHeaders: (status, headers) =>
          void Object.assign(head, { status, headers: headers.entries() }),
        onData(chunk) {
          bytes += chunk.length;
          if (bytes > MAX_BODY_BYTES) fail("the response is too large");
          else chunks.push(chunk);
        },
        onEnd: () => resolve({ ...head, body: Buffer.concat(chunks).toString() }),
        onError: ({ reason, detail }) => fail([reason, detail].filter(Boolean).join(": ")),
      },
    );
  });
  const whole = await within(FETCH_MS, fetched).finally(() => agent.close());
  if (whole === undefined) throw new Error(`${maskUrl(url)} did not answer`);
  return whole;
}
