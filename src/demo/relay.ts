import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream/promises";

export interface Faults {
  /** Keeps each response until it is whole. */
  buffers?: boolean;
  /** Cuts a response that has been silent for this long. */
  idleMs?: number;
}

/** A reverse proxy on loopback that misbehaves on request. Several backends take turns. */
export async function startRelay(backends: string[], { buffers, idleMs }: Faults = {}) {
  let turn = 0;
  const server = createServer((request, response) => {
    const { method, headers, url } = request;
    const upstream = forward(`${backends[turn++ % backends.length]}${url}`, {
      method,
      headers,
      agent: false,
    });
    const cut = () => {
      upstream.destroy();
      response.destroy();
    };
    if (idleMs !== undefined) upstream.setTimeout(idleMs, cut);
    response.once("close", () => upstream.destroy());
    upstream.on("error", cut).on("response", (reply) => {
      const pass = async () => {
        const held = buffers ? await reply.toArray() : undefined;
        response.writeHead(reply.statusCode ?? 502, reply.headers).flushHeaders();
        await pipeline(held ?? reply, response);
      };
      pass().catch(cut);
    });
    request.pipe(upstream);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    stop: () => server.close().closeAllConnections(),
  };
}
