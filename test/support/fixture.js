// An SDK server for checks. Unless asked, it leaves out the headers and keep-alives that hide a bad proxy.
import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { createMcpHandler, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { serveHttp } from "./context.js";
import { text } from "./sdk-tools.js";

export const STYLES = ["modern", "sessions", "legacy"];
export const XAB = { "x-accel-buffering": "no" };
export const NO_TRANSFORM = { "cache-control": "no-cache, no-transform" };
export const newBus = () => new EventEmitter().setMaxListeners(0);

const count = (usually) => z.number().default(usually);
const SLOW = {
  inputSchema: z.object({ steps: count(4), gapMs: count(500), padBytes: count(0) }),
};
const ECHO = { inputSchema: z.object({ message: z.string() }) };
const NO_ARGUMENTS = { inputSchema: z.object({}) };

function newServer({ version = "1", bus, stateKey = "shared", extend }) {
  const server = new McpServer({ name: "fixture", version });
  server.registerTool("echo", ECHO, ({ message }) => sleep(20, text(message)));
  server.registerTool("slow", SLOW, async ({ steps, gapMs, padBytes }, { mcpReq }) => {
    const progressToken = mcpReq._meta?.progressToken;
    for (let progress = 0; progress < steps; progress++) {
      await sleep(progress === 0 ? gapMs / 2 : gapMs);
      if (progressToken === undefined) continue;
      const params = { progressToken, progress, message: "x".repeat(padBytes) };
      await mcpReq.notify({ method: "notifications/progress", params }).catch(() => {});
    }
    return sleep(gapMs / 2, text("done"));
  });
  server.registerTool("notify", NO_ARGUMENTS, () => text(`${bus.emit("change")}`));
  server.registerTool("confirm", NO_ARGUMENTS, (_args, { mcpReq }) => {
    const state = mcpReq.requestState();
    if (state === undefined) return inputRequired({ requestState: stateKey });
    if (state !== stateKey) throw new Error("unknown requestState");
    return text("confirmed");
  });
  extend?.(server);
  return server;
}

function connectLasting(settings, transport) {
  const server = newServer(settings);
  settings.bus.on("change", () => server.server.sendToolListChanged().catch(() => {}));
  return server.connect(transport);
}

const HANDLERS = {
  modern(settings) {
    // Otherwise the SDK begins no stream for a call until it has something to say.
    const responseMode = settings.keepAliveMs ? "sse" : "auto";
    const handler = createMcpHandler(() => newServer(settings), { keepAliveMs: 0, responseMode });
    settings.bus.on("change", () => handler.notify.toolsChanged());
    return toNodeHandler(handler);
  },
  sessions: (settings) => async (request, response) => {
    const { sessions, transportOptions, unknownStatus = 404 } = settings;
    const id = request.headers["mcp-session-id"];
    let transport = sessions.get(id);
    if (id === undefined) {
      transport = new NodeStreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (opened) => void sessions.set(opened, transport),
        onsessionclosed: (closed) => void sessions.delete(closed),
        keepAliveMs: 0,
        ...transportOptions,
      });
      await connectLasting(settings, transport);
    }
    if (transport) await transport.handleRequest(request, response);
    else response.writeHead(unknownStatus).end("No such session");
  },
  legacy: (settings) => async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://localhost");
    if (request.method === "GET" && pathname === "/mcp") {
      const transport = new SSEServerTransport("/messages", response);
      settings.sessions.set(transport.sessionId, transport);
      return connectLasting(settings, transport);
    }
    const transport = settings.sessions.get(searchParams.get("sessionId"));
    if (transport) await transport.handlePostMessage(request, response);
    else response.writeHead(404).end("No such session");
  },
};

/** Gives each event stream only the wanted protection, whatever the SDK would send. */
function dressStreams(response, { streamHeaders, keepAliveMs, onStream }) {
  const writeHead = response.writeHead.bind(response);
  response.writeHead = (status, given = {}) => {
    if (!Object.values(given).some((value) => /event-stream/.test(value)))
      return writeHead(status, given);
    const kept = Object.entries(given).filter(([name]) => !/^(x-accel|cache-control)/i.test(name));
    if (keepAliveMs) {
      const beat = () => response.writableEnded || response.write(": keep-alive\n\n");
      const timer = setInterval(beat, keepAliveMs);
      response.once("close", () => clearInterval(timer));
    }
    onStream?.(response);
    return writeHead(status, { ...Object.fromEntries(kept), ...streamHeaders });
  };
}

/** `middleware(request, response, next)` comes before the SDK, as in Express. */
export async function startFixture(style, { middleware, tls, port, ...given } = {}) {
  const settings = { bus: newBus(), sessions: new Map(), ...given };
  const handle = HANDLERS[style](settings);
  const listening = await serveHttp(
    (request, response) => {
      const next = () => {
        dressStreams(response, settings);
        handle(request, response).catch(() => response.destroy());
      };
      if (middleware) middleware(request, response, next);
      else next();
    },
    tls,
    port,
  );
  return { ...listening, url: `${listening.origin}/mcp`, sessions: settings.sessions };
}
