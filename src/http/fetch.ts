import { formatBytes, formatMs } from "../core/units.ts";
import { unlessAborted, within } from "../core/waiting.ts";
import { ChunkBuffer } from "../io/chunk-buffer.ts";
import { Secrets } from "../secrets/secrets.ts";
import { maskUrl } from "../secrets/urls.ts";
import { HttpAgent } from "./agent.ts";
import { challengeOf } from "./challenge.ts";
import type { Exchange } from "./handler.ts";
import { createRoute, pathOf } from "./route.ts";
import type { HttpTarget } from "./target.ts";

/** A slow login service gets its time, and a dead one does not hold up a start for long. */
const FETCH_MS = 30_000;
/** Room for the metrics page of a large server. */
const MAX_BODY_BYTES = 32 * 2 ** 20;

interface Fetched {
  status: number;
  challenge: string | undefined;
  date: string | undefined;
  body: string;
}

interface FetchOptions {
  headers: Record<string, string>;
  /** Makes it a POST. */
  body?: string;
  signal?: AbortSignal | undefined;
}

/** One whole exchange beside the load. It takes the target's TLS and proxy settings, and none of its credentials. */
export async function fetchVia(
  via: HttpTarget,
  url: string,
  { headers, body, signal }: FetchOptions,
): Promise<Fetched> {
  const target = { ...via, url, headers, cookies: false, http2: false, auth: undefined };
  const agent = new HttpAgent(await createRoute(target, { secrets: new Secrets(), notify() {} }));
  const received = new ChunkBuffer();
  let exchange: Exchange | undefined;
  const fetched = new Promise<Fetched>((resolve, reject) => {
    const fail = (why: string) => reject(new Error(`${maskUrl(url)}: ${why}`));
    let head: Omit<Fetched, "body">;
    const method = body === undefined ? "GET" : "POST";
    exchange = agent.send(
      { method, path: pathOf(agent.route.url), headers: [], body },
      {
        onSent() {},
        onHeaders(status, headers) {
          head = { status, challenge: challengeOf(headers), date: headers.get("date") };
        },
        onData(chunk) {
          received.add(chunk);
          if (received.bytes > MAX_BODY_BYTES)
            fail(`the response is larger than ${formatBytes(MAX_BODY_BYTES)}`);
        },
        onEnd: () => resolve({ ...head, body: new TextDecoder().decode(received.take()) }),
        onError: ({ reason, detail }) => fail([reason, detail].filter(Boolean).join(": ")),
      },
    );
  });
  const whole = await within(FETCH_MS, unlessAborted(signal, fetched)).finally(() => {
    exchange?.abort();
    agent.close();
    received.clear();
  });
  if (whole !== undefined) return whole;
  throw new Error(`${maskUrl(url)} gave no whole answer within ${formatMs(FETCH_MS)}`);
}
