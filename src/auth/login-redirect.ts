import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

/** The loopback server that a browser comes back to. */
export interface Redirect {
  uri: string;
  /** An address of ours that leads to this one, so that no text of a server's reaches the program that opens it. */
  leadTo(address: URL): string;
  /** The query of the first request that carries the state. */
  answer: Promise<URLSearchParams>;
  /** Shows the waiting browser how it ended. */
  close(words: string): void;
}

const PAGE = {
  "content-type": "text/plain; charset=utf-8",
  "cache-control": "no-store",
  connection: "close",
};
/** Time for the last page to leave, before a browser's spare connections are cut. */
const LAST_PAGE_MS = 200;

/** Port 0 takes any that is free. */
export async function listenForRedirect(
  state: string,
  onStranger: () => void,
  given?: string,
): Promise<Redirect> {
  const url = new URL(given ?? "http://127.0.0.1:0/callback");
  const server = createServer();
  await once(
    server.listen(Number(url.port || 80), url.hostname.replace(/[[\]]/g, "")),
    "listening",
  );
  url.port = String((server.address() as AddressInfo).port);

  const start = new URL(`/${randomUUID()}`, url);
  let location = "";
  const waiting: ServerResponse[] = [];
  const answer = new Promise<URLSearchParams>((resolve) =>
    server.on("request", (request, response) => {
      const asked = URL.parse(url.origin + request.url);
      if (asked?.href === start.href) return response.writeHead(302, { ...PAGE, location }).end();
      if (asked?.pathname !== url.pathname) return response.writeHead(404, PAGE).end();
      // Any page can send a browser here, and an old tab may, so neither ends the login.
      if (asked.searchParams.get("state") !== state) {
        onStranger();
        return response.writeHead(400, PAGE).end("This is not the login that mcp-soak waits for.");
      }
      waiting.push(response);
      return resolve(asked.searchParams);
    }),
  );
  return {
    // Issuers compare it as text.
    uri: given ?? url.href,
    leadTo(address) {
      location = address.href;
      return start.href;
    },
    answer,
    close(words) {
      for (const response of waiting) response.writeHead(200, PAGE).end(words);
      server.close();
      setTimeout(() => server.closeAllConnections(), LAST_PAGE_MS).unref();
    },
  };
}
