// Replies that look like successes, and must not pass a check.
import { text } from "node:stream/consumers";
import { expectFinding, finding, pinned } from "../support/checking.js";
import { waiting } from "../support/concurrent.js";
import { serveHttp } from "../support/context.js";
import { faultyHandler, properReply } from "../support/faults.js";

const target = pinned("modern");
const ECHO = {
  name: "echo",
  inputSchema: { type: "object", properties: { text: { type: "string" } } },
};

/** `answer` gets every argument so far. */
async function startEchoing(answer) {
  const heard = [];
  const { origin } = await serveHttp(async (request, out) => {
    const message = JSON.parse(await text(request));
    const reply = properReply(message);
    if (message.method === "tools/list") reply.result = { tools: [ECHO] };
    if (message.method === "tools/call") {
      heard.push(message.params.arguments.text);
      reply.result = { content: [{ type: "text", text: answer(heard) }] };
    }
    out.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(reply));
  });
  return { url: origin };
}

for (const [name, answer, status, summary] of [
  ["each argument", (heard) => heard.at(-1), "pass", /each reply reached its own/],
  ["its first reply, from a cache", (heard) => heard[0], "fail", /30 calls got another client's/],
  ["an excuse", (heard) => (heard.length > 1 ? "busy" : heard[0]), "not-tested", /its argument/],
]) {
  waiting(`isolation: a tool that returns ${name} gives ${status}`, async () => {
    const server = await startEchoing(answer);
    const found = await finding("isolation", server, { echoTool: "echo", target });
    expectFinding(found, status, {}, summary);
  });
}

waiting("framing: a result that is not UTF-8", async () => {
  const { origin: url } = await serveHttp(faultyHandler("JSON", ["invalid UTF-8"]));
  const found = await finding("framing", { url }, { tool: "work", target });
  expectFinding(found, "fail", { fault: "encoding" });
});
