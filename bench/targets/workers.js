// A server whose capacity is known: /WORKERS/SERVICE_MS answers WORKERS * 1000 / SERVICE_MS calls a second.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { answer } from "./replies.js";

/** For each path, when each of its workers is next free. Booking ahead keeps late timers from adding up. */
const pools = new Map();

function waitMs(path) {
  const [workers, serviceMs] = path.split("/").slice(1).map(Number);
  if (!pools.has(path)) pools.set(path, Array(workers).fill(0));
  const pool = pools.get(path);
  const nowMs = performance.now();
  pool.push(Math.max(nowMs, pool.shift()) + serviceMs);
  return pool.at(-1) - nowMs;
}

const server = createServer(async (request, response) => {
  const body = await text(request).catch(() => "");
  const [reply] = answer(body);
  const send = () => response.writeHead(200, { "content-type": "application/json" }).end(reply);
  if (reply === undefined) response.writeHead(202).end();
  else if (body.includes('"tools/call"')) setTimeout(send, waitMs(request.url));
  else send();
});
server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }, () => {
  console.log(`http://127.0.0.1:${server.address().port}`);
});
process.stdin.resume().on("end", () => process.exit());
