// Servers on the official SDKs with one tool, `job {ms, ending}`, that runs as a task.
import { randomUUID } from "node:crypto";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  InMemoryTaskStore as FirstStore,
  InMemoryTaskMessageQueue,
} from "@modelcontextprotocol/sdk/experimental/tasks";
import { McpServer as FirstServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { ElicitResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import {
  declaresTasksExtension,
  InMemoryTaskStore,
  TasksExtension,
} from "@modelcontextprotocol/server/ext/tasks";
import { z } from "zod";
import { onTestFinished, serveHttp } from "../support/context.js";
import { text } from "../support/sdk-tools.js";

export const POLL_MS = 100;
const INPUT = { ms: z.number().default(0), ending: z.string().default("done") };
const QUESTION = {
  method: "elicitation/create",
  params: {
    message: "Who?",
    requestedSchema: { type: "object", properties: { name: { type: "string" } } },
  },
};
const resultOf = (ending) => ({ ...text(ending), ...(ending === "isError" && { isError: true }) });

function modern({ store, support }) {
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: POLL_MS });
  const work = async (task, { ms, ending }) => {
    await sleep(ms, undefined, { signal: task.signal });
    if (ending === "fail") return task.fail({ code: -32000, message: "out of paper" });
    if (ending !== "ask") return task.complete(resultOf(ending));
    const { who } = await task.requireInput({ who: QUESTION });
    return task.complete(text(`hello ${who.content?.name}`));
  };
  const newServer = () => {
    const server = new McpServer({ name: "tasks", version: "1" }, { extensions: [tasks] });
    server.registerTool("plain", {}, () => text("plain"));
    server.registerTool("job", { inputSchema: z.object(INPUT) }, async (args, context) => {
      if (support === "optional" && !declaresTasksExtension(context)) return text("done");
      const created = await tasks.create(context);
      work(store.handle(created.taskId), args).catch(() => {});
      return created;
    });
    return server;
  };
  return toNodeHandler(createMcpHandler(newServer));
}

function first({ store, support, isStateless }) {
  const work = async ({ taskId }, { ms, ending }, { sendRequest }) => {
    await sleep(ms, undefined, { ref: false });
    if (ending === "fail") return store.updateTaskStatus(taskId, "failed", "out of paper");
    if (ending !== "ask")
      return store.storeTaskResult(
        taskId,
        ending === "isError" ? "failed" : "completed",
        resultOf(ending),
      );
    await store.updateTaskStatus(taskId, "input_required");
    const { content } = await sendRequest(QUESTION, ElicitResultSchema, {
      relatedTask: { taskId },
    });
    return store.storeTaskResult(taskId, "completed", text(`hello ${content?.name}`));
  };
  const transports = new Map();
  const open = async () => {
    const server = new FirstServer(
      { name: "tasks", version: "1" },
      {
        capabilities: { tasks: { cancel: {}, requests: { tools: { call: {} } } } },
        taskStore: store,
        taskMessageQueue: new InMemoryTaskMessageQueue(),
      },
    );
    server.registerTool("plain", {}, () => text("plain"));
    server.experimental.tasks.registerToolTask(
      "job",
      { inputSchema: INPUT, execution: { taskSupport: support } },
      {
        async createTask(args, extra) {
          const settings = { ttl: extra.taskRequestedTtl, pollInterval: POLL_MS };
          const task = await extra.taskStore.createTask(settings);
          work(task, args, extra).catch(() => {});
          return { task };
        },
        getTask: (_, { taskId }) => store.getTask(taskId),
        getTaskResult: (_, { taskId }) => store.getTaskResult(taskId),
      },
    );
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: isStateless ? undefined : randomUUID,
      onsessioninitialized: (id) => void transports.set(id, transport),
    });
    await server.connect(transport);
    return transport;
  };
  return async (request, response, body) => {
    const transport = transports.get(request.headers["mcp-session-id"]) ?? (await open());
    await transport.handleRequest(request, response, body);
  };
}

export const REVISIONS = ["2025-11-25", "2026-07-28"];

export function newStore(protocol) {
  const store = protocol === "2026-07-28" ? new InMemoryTaskStore() : new FirstStore();
  onTestFinished(() => (store.close ?? store.cleanup).call(store));
  return store;
}

/** `heard` holds each message that reached it, with its time. */
export async function startTaskServer(protocol, given = {}) {
  const settings = { store: newStore(protocol), support: "required", ...given };
  const handle = (protocol === "2026-07-28" ? modern : first)(settings);
  const heard = [];
  const { origin, port } = await serveHttp(async (request, response) => {
    const body = request.method === "POST" ? await json(request).catch(() => ({})) : undefined;
    if (body) heard.push({ ...body, atMs: performance.now() });
    await handle(request, response, body).catch(() => response.destroy());
  });
  const url = `${origin}/mcp`;
  const got = (method) => heard.filter((one) => one.method === method);
  return { url, port, target: { url, protocol }, heard, got };
}
