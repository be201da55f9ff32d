import { request as forward } from "node:http";
import { text } from "node:stream/consumers";
import { serveHttp } from "../support/context.js";
import { startSdk } from "../support/sdk.js";

/**
 * An official server, behind a relay that counts each kind of request. At the second call, the
 * `mishap` "forgets" loses every session, "drops" resets its connection, and "refuses" gives 429.
 */
export async function startRecording(mishap, kind = "v1 sessions") {
  const server = await startSdk(kind);
  const requests = {};
  let calls = 0;
  const { origin } = await serveHttp(async (request, response) => {
    const body = await text(request).catch(() => "");
    const { method = request.method, params } = JSON.parse(body || "{}");
    const name = params?._meta?.progressToken === undefined ? method : `${method} with a token`;
    requests[name] = (requests[name] ?? 0) + 1;
    if (method === "tools/call" && ++calls === 2) {
      if (mishap === "forgets") server.seen().sessions.clear();
      if (mishap === "refuses") return response.writeHead(429).end();
      if (mishap === "drops") return request.socket.destroy();
    }
    forward(server.url, { method: request.method, headers: request.headers }, (reply) => {
      response.writeHead(reply.statusCode, reply.headers).flushHeaders();
      reply.on("error", () => {}).pipe(response);
    })
      .on("error", () => response.destroy())
      .end(body);
  });
  return { url: `${origin}/mcp`, requests };
}

/** What the look at a server before any load sends. */
const SURVEY = ["initialize", "notifications/initialized", "tools/list", "DELETE"];

/** Less the requests that only ask whether a server is there, and which revision it speaks. */
export const withoutProbes = ({ ping: _, "server/discover": __, ...requests }) => requests;

/** The requests of the load itself. */
export function ofTheLoad(requests) {
  const counts = Object.entries(withoutProbes(requests)).map(([name, count]) => [
    name,
    count - SURVEY.includes(name),
  ]);
  return Object.fromEntries(counts.filter(([, count]) => count > 0));
}
