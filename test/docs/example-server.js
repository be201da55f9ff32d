// The server that the docs' examples speak of: the built-in one, with their tools added.
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { vi } from "vitest";
import { WebSocketServer } from "ws";
import { z } from "zod";
import { serveHttp } from "../../src/demo/server.ts";
import { createServer as createMcpServer } from "../../src/demo/tools.ts";

vi.mock("../../src/demo/tools.ts", async (original) => {
  const builtIn = await original();
  return {
    ...builtIn,
    createServer: () => withExampleTools(builtIn.createServer(), builtIn.changes),
    createLastingServer: () => withExampleTools(builtIn.createLastingServer(), builtIn.changes),
  };
});

const text = (words) => ({ content: [{ type: "text", text: words }] });
const taking = (shape) => ({ inputSchema: z.strictObject(shape) });
const SEARCH = taking({ q: z.string().optional(), city: z.string().optional() });
const READ = taking({ id: z.number() });
const BUILD_REPORT = taking({ pages: z.number().default(3) });
const RELOAD = taking({});

function withExampleTools(server, changes) {
  server.registerTool("search", SEARCH, () => ({
    ...text("1 hit"),
    structuredContent: { hits: [{ id: 7 }] },
  }));
  server.registerTool("read", READ, ({ id }) => text(`document ${id}`));
  server.registerTool("reload", RELOAD, () => text(`${changes.emit("change")}`));
  server.registerTool("build_report", BUILD_REPORT, async (_args, { mcpReq }) => {
    const progressToken = mcpReq._meta?.progressToken;
    for (const progress of [1, 2, 3]) {
      if (progressToken !== undefined)
        await mcpReq.notify({
          method: "notifications/progress",
          params: { progressToken, progress },
        });
      await sleep(700);
    }
    return text("built");
  });
  return server;
}

function serveWebSocket(socket) {
  const transport = {
    start: async () => {},
    close: async () => {},
    send: async (message) => socket.send(JSON.stringify(message)),
  };
  socket.on("message", (data) => transport.onmessage(JSON.parse(data)));
  void createMcpServer().connect(transport);
}

/** Lasts as long as the test file. Returns the function that points every URL in a text at it. */
export async function startExampleServer() {
  const { origin } = await serveHttp("127.0.0.1", 0);
  const side = createServer((_request, response) =>
    response.end("process_resident_memory_bytes 50000000\nprocess_open_fds 20\n"),
  );
  new WebSocketServer({ server: side }).on("connection", serveWebSocket);
  await once(side.listen(0, "127.0.0.1"), "listening");
  const sideHost = `127.0.0.1:${side.address().port}`;

  return (example) =>
    example.replace(/\b(https?|wss?):\/\/[^\s/"']+(\/metrics)?/gi, (_url, scheme, metrics) => {
      if (metrics) return `http://${sideHost}/metrics`;
      return /^ws/i.test(scheme) ? `ws://${sideHost}` : origin;
    });
}
