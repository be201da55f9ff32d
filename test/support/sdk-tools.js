// The same tools on both generations of the official SDK. `seen` counts what the server did.
import { setTimeout as sleep } from "node:timers/promises";
import { McpServer as V1 } from "@modelcontextprotocol/sdk/server/mcp.js";
import { fromJsonSchema, inputRequired, McpServer as V2 } from "@modelcontextprotocol/server";
import { z } from "zod";

export const text = (words) => ({ content: [{ type: "text", text: words }] });

export const newSeen = () => ({
  calls: 0,
  cancelled: 0,
  tokens: [],
  messages: [],
  gate: undefined,
});

function sharedTools(seen, register) {
  register("echo", { message: z.string().optional() }, async ({ message = "" }, { meta }) => {
    seen.calls++;
    seen.tokens.push(meta?.progressToken);
    seen.messages.push(message);
    await seen.gate;
    return text(message);
  });
  register(
    "slow",
    { progressAtMs: z.array(z.number()).optional(), endMs: z.number() },
    async (args, call) => {
      seen.calls++;
      const startMs = performance.now();
      const until = (ms) =>
        sleep(Math.max(0, startMs + ms - performance.now()), 0, { signal: call.signal });
      try {
        for (const [progress, atMs] of (args.progressAtMs ?? []).entries()) {
          await until(atMs);
          const params = { progressToken: call.meta?.progressToken, progress };
          if (params.progressToken !== undefined)
            await call.notify({ method: "notifications/progress", params });
        }
        await until(args.endMs);
      } catch {
        seen.cancelled++;
      }
      return text("done");
    },
  );
  register("fail", {}, () => ({ ...text("it broke"), isError: true }));
}

export function v1Server(seen) {
  const server = new V1({ name: "v1", version: "1" });
  const register = (name, inputSchema, handle) =>
    server.registerTool(name, { inputSchema }, (args, extra) =>
      handle(args, { ...extra, meta: extra._meta, notify: extra.sendNotification }),
    );
  sharedTools(seen, register);
  register("ask", {}, async (_args, { sendRequest }) => {
    const ask = (method, params) => sendRequest({ method, params }, z.looseObject({}));
    const requestedSchema = { type: "object", properties: {} };
    seen.answers = [
      await ask("ping"),
      await ask("roots/list"),
      await ask("elicitation/create", { message: "Sure?", requestedSchema }),
      await ask("unheard/of").catch((error) => error.code),
    ];
    return text("answered");
  });
  register("poll", {}, async (_args, { closeSSEStream }) => {
    seen.calls++;
    await sleep(20);
    closeSSEStream();
    await sleep(150);
    return text("late");
  });
  return server;
}

const ROUTED = fromJsonSchema({
  type: "object",
  properties: {
    region: { type: "string", "x-mcp-header": "Region" },
    limits: { type: "object", properties: { rows: { type: "integer", "x-mcp-header": "Rows" } } },
  },
});

export function v2Server(seen) {
  const server = new V2({ name: "v2", version: "1" });
  const register = (name, shape, handle) =>
    server.registerTool(name, { inputSchema: z.object(shape) }, (args, { mcpReq }) =>
      handle(args, { ...mcpReq, meta: mcpReq._meta }),
    );
  sharedTools(seen, register);
  register("confirm", {}, (_args, { inputResponses }) => {
    seen.calls++;
    seen.answers = inputResponses;
    if (inputResponses) return text("confirmed");
    const sure = inputRequired.elicit({
      message: "Sure?",
      requestedSchema: { type: "object", properties: {} },
    });
    return inputRequired({ inputRequests: { sure }, requestState: "round-1" });
  });
  const order = {
    inputSchema: z.object({
      zip: z.string(),
      price: z.number(),
      count: z.int().optional(),
      gift: z.boolean().optional(),
    }),
    outputSchema: z.object({ id: z.number() }),
  };
  server.registerTool("order", order, (args) => {
    const id = seen.messages.push(args);
    return { ...text(JSON.stringify({ order: { zip: args.zip } })), structuredContent: { id } };
  });
  server.registerPrompt("greet", { argsSchema: z.object({ name: z.string() }) }, ({ name }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Hello ${name}` } }],
  }));
  server.registerResource("notes", "memo://notes", {}, ({ href }) => ({
    contents: [{ uri: href, text: "remember" }],
  }));
  server.registerTool("routed", { inputSchema: ROUTED }, () => text("routed"));
  return server;
}
