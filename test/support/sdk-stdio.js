import { appendFileSync } from "node:fs";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { newSeen, v1Server, v2Server } from "./sdk-tools.js";

const [generation, log] = process.argv.slice(2);
const seen = newSeen();
process.on("exit", () => appendFileSync(log, `${JSON.stringify(seen)}\n`));
if (generation === "v2") serveStdio(() => v2Server(seen));
else await v1Server(seen).connect(new StdioServerTransport());
