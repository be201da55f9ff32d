// An official SDK server in a process of its own, with metrics. Usage: PORT KIND [TRAIT]
import { createServer } from "node:http";
import { collectDefaultMetrics, Gauge, register } from "prom-client";
import { HANDLERS } from "./sdk-handlers.js";
import { newSeen } from "./sdk-tools.js";

const [port, kind, trait] = process.argv.slice(2);
const SESSION_BYTES = 3 * 2 ** 20;
const IDLE_MS = 1000;

const seen = newSeen();
const handle = HANDLERS[kind](seen);
const sessions = new Map();
/** Used again, so that the mended twin's memory does not depend on when garbage is collected. */
const spare = [];
collectDefaultMetrics();
new Gauge({
  name: "mcp_sessions",
  help: "Sessions held",
  collect() {
    this.set(seen.sessions?.size ?? 0);
  },
});

// Each session has some state, as a real one has. Only the mended twin lets go of an idle one.
setInterval(() => {
  for (const [id, { usedMs, state }] of sessions) {
    if (trait === "mended" && performance.now() - usedMs > IDLE_MS) seen.sessions.delete(id);
    if (!seen.sessions.has(id) && sessions.delete(id)) spare.push(state);
  }
}, 200);

createServer(async (request, response) => {
  if (request.url === "/metrics") {
    if (request.headers.authorization !== "Bearer metrics-secret")
      return response.writeHead(401).end();
    return response.end(await register.metrics());
  }
  const id = request.headers["mcp-session-id"];
  if (id && trait)
    sessions.set(id, {
      state: sessions.get(id)?.state ?? spare.pop() ?? Buffer.alloc(SESSION_BYTES, 1),
      usedMs: performance.now(),
    });
  await handle(request, response);
}).listen(Number(port), "127.0.0.1");
