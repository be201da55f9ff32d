import type { Command } from "commander";
import { withExample } from "./flags.ts";

export function addServe(program: Command): void {
  withExample(program.command("serve"), "mcp-soak serve --port 3000")
    .description("run the built-in server, to try mcp-soak or to test a proxy")
    .option("--port <n>", "the port; 0 picks a free one", "3000")
    .option("--host <address>", "the address to listen on", "127.0.0.1")
    .option("--stdio", "speak on stdin and stdout in place of HTTP")
    .action(async ({ port, host, stdio }: { port: string; host: string; stdio?: true }) => {
      if (stdio) return (await import("../demo/server.ts")).serveStdio();
      const { serve } = await import("../commands/serve.ts");
      const { url, sseUrl } = await serve({ host, port: Number(port) });
      console.log(`Streamable HTTP  ${url}\nLegacy SSE       ${sseUrl}`);
      // Under `demo`, the server must not outlive its parent.
      process.on("disconnect", () => process.exit());
    });
}
