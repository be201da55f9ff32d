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
  ["each argument", (heard) => heard.at(-1), "pass", /each reply reached the right client/],
  ["its first reply, from a cache", (heard) => heard[0], "fail", /30 calls got another client's/],
  ["an excuse", (heard) => (heard.length > 1 ? "busy" : heard[0]), "not-tested", /its argument/],
]) {
  waiting(`isolation: a tool that returns ${name} gives ${status}`, async () => {
    const server = await startEchoing(answer);
    const found = await finding("isolation", server, { echoTool: "echo", target });
    expectFinding(found, status, {}, summary);
  });
}

// biome-ignore format: a table
for (const [name, change, status] of [
  ["escapes it", (said) => said.replace(/[^ -~]/g, (one) => `\\u${one.charCodeAt(0).toString(16)}`), "pass"],
  ["decodes each 64 KB by itself", (said) => [0, 1].map((at) => Buffer.from(said).toString("utf8", at << 16, (at + 1) << 16)).join(""), "fail"],
]) {
  waiting(`framing: text that is not ASCII, on a server that ${name}`, async () => {
    const server = await startEchoing((heard) => change(heard.at(-1)));
    const found = await finding("framing", server, { echoTool: "echo", target });
    expectFinding(found, status, status === "fail" ? { fault: "garbled-text" } : {});
  });
}

waiting("framing: a result that is not UTF-8", async () => {
  const { origin: url } = await serveHttp(faultyHandler("JSON", ["invalid UTF-8"]));
  const found = await finding("framing", { url }, { tool: "work", target });
  expectFinding(found, "fail", { fault: "encoding" });
});
