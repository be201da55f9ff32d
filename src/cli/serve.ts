import type { Command } from "commander";
import { StartError } from "../core/start-error.ts";
import { withExample } from "./flags.ts";
import type { Terminal } from "./terminal.ts";

export function addServe(program: Command, terminal: Terminal): void {
  withExample(program.command("serve"), "mcp-soak serve --port 3000")
    .description("run the built-in server, to try mcp-soak or to test a proxy")
    .option("--port <n>", "the port; 0 picks a free one", "3000")
    .option("--host <address>", "the address to listen on", "127.0.0.1")
    .option("--stdio", "speak on stdin and stdout in place of HTTP")
    .action(async ({ port, host, stdio }: { port: string; host: string; stdio?: true }) => {
      const { serveHttp, serveStdio } = await import("../demo/server.ts");
      if (stdio) return serveStdio();
      // Node takes an empty host, as from an unset variable, for every interface.
      if (host.trim() === "") throw new StartError("--host: it is empty");
      if (!/^\d+$/.test(port) || Number(port) > 65535)
        throw new StartError(`--port: "${port}" must be a number from 0 to 65535`);
      const { origin } = await serveHttp(host, Number(port)).catch(({ message }: Error) => {
        throw new StartError(`Cannot listen: ${message}. Choose another --port or --host.`);
      });
      await terminal.print(`Streamable HTTP  ${origin}/mcp\nLegacy SSE       ${origin}/sse\n`);
      // Under `demo`, the server must not outlive its parent.
      process.on("disconnect", () => process.exit());
    });
}
