// A stdio server with the one fault named by its first argument.
import { once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";

const [fault] = process.argv.slice(2);
const reply = (id, result) => console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
const DONE = { content: [] };

if (fault === "chatty") console.log("Server listening \u001b[31mnow");

if (fault === "lingers") setTimeout(() => {}, 30_000);
if (fault === "takes-a-port")
  await once(createServer().listen(Number(process.argv[3]), "127.0.0.1").unref(), "listening");

let calls = 0;
for await (const line of createInterface(process.stdin)) {
  const { id, method } = JSON.parse(line);
  if (method === "server/discover") {
    if (fault === "exits-on-probe") process.exit(1);
    if (fault !== "ignores-probe")
      console.log(JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32601, message: "?" } }));
  } else if (method === "initialize")
    reply(id, { protocolVersion: "2025-06-18", capabilities: {} });
  else if (method === "ping") reply(id, {});
  else if (method === "tools/list") reply(id, { tools: [{ name: "work" }] });
  else if (method === "tools/call") {
    calls++;
    if (fault === "logs-json") console.log(JSON.stringify({ level: "info", id }));
    if (fault === "crashes" && calls === 3) throw new Error("out of cheese");
    if (fault === "tells")
      reply(id, {
        isError: true,
        content: [
          { type: "text", text: `${process.argv.slice(3).join(" ")} ${process.env.SERVICE_LOGIN}` },
        ],
      });
    else reply(id, DONE);
  }
}
